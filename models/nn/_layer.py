"""The edge-aware filter as a differentiable function, and as a layer that chooses its own σs and σr."""

import math

import torch
from torch import Tensor, nn

from mfif.models.nn._recursive import Distance, check_images, recursive_filter

SAMPLES = 128  # Rows and columns on which the default σr is measured, as by `backend.sample_grid`
LEAST_SIGMA = 0.25  # Of a layer. Below it no neighbour counts, and so no gradient would flow.
LARGEST_SIGMA_R = 2  # Of a layer, whose learned guide can take any scale that suits it


def edge_aware(
    x: Tensor,
    sigma_s: float | Tensor | None = None,
    sigma_r: float | Tensor | None = None,
    *,
    guide: Tensor | None = None,
    iterations: int = 3,
    distance: Distance = "wang",
) -> Tensor:
    """Smooth images or feature maps as `mfif.filters.edge_aware` does, differentiably in all four tensors.

    Parameters
    ----------
    x : (N, C, H, W) tensor
        On the CPU or a CUDA GPU. It is filtered in float32, also under autocast, and keeps its dtype.
    sigma_s : float or tensor, optional
        The reach in pixels. A tensor is positive and broadcasts to (N, 1, H, W). By default
        ``sqrt(H * W) / 32``, and at least 2.
    sigma_r : float or tensor, optional
        The size of the edges to keep, likewise. By default each guide is divided by its range, and this is
        a fifth of the sum of its channels' standard deviations.
    guide : (N, G, H, W) tensor, optional
        The image whose edges are kept; by default `x`.
    iterations : int
        Passes over rows and columns.
    distance : {"wang", "gastal"}
        Equation 17 of Wang et al. (2023), or the distance of Gastal and Oliveira (2011).

    Examples
    --------
    >>> import torch
    >>> from mfif.models.nn import edge_aware
    >>> sigma_s = torch.tensor(4.0, requires_grad=True)
    >>> edge_aware(torch.rand(2, 5, 32, 48), sigma_s, 0.5).var().backward()
    >>> bool(sigma_s.grad < 0)
    True
    """
    guide = x if guide is None else guide
    check_images(x, guide)
    guide = guide.float()
    if sigma_s is None:
        sigma_s = (guide.new_full((), x.shape[2] * x.shape[3]).sqrt() / 32).clamp(min=2)
    if sigma_r is None:
        guide, sigma_r = _with_default_sigma_r(guide)
    sigmas = torch.cat([_map(sigma_s, "sigma_s", guide), _map(sigma_r, "sigma_r", guide)], 1)
    return recursive_filter(x, guide, sigmas, iterations, distance)


def _map(sigma: float | Tensor, name: str, guide: Tensor) -> Tensor:
    """Return σ for each pixel. A tensor's values go unchecked, since that would make a GPU wait."""
    if not isinstance(sigma, Tensor):
        if not 0 < sigma < math.inf:
            raise ValueError(f"{name} is {sigma}; pass a positive number")
        sigma = guide.new_full((), sigma)
    try:
        return sigma.to(guide).expand_as(guide[:, :1])
    except RuntimeError as error:
        raise ValueError(
            f"{name} has shape {tuple(sigma.shape)}; it must broadcast to (N, 1, H, W)"
        ) from error


def _with_default_sigma_r(guide: Tensor) -> tuple[Tensor, Tensor]:
    """Return each guide over its range, and its σr. No size is a Python number, so a file takes any size."""
    sample, counted = guide, guide.new_ones(())
    for axis, shape in (2, (-1, 1)), (3, (1, -1)):
        length = torch.full((), guide.shape[axis], dtype=torch.int64, device=guide.device)
        step = (length + SAMPLES - 1) // SAMPLES // 2 * 2 + 1
        places = step // 2 + step * torch.arange(SAMPLES, device=guide.device)
        sample = sample.index_select(axis, torch.where(places < length, places, step // 2))
        counted = counted * (places < length).view(shape)
    unit = sample.amax((1, 2, 3), keepdim=True) - sample.amin((1, 2, 3), keepdim=True)
    unit, share = torch.where(unit > 0, unit, 1), counted / counted.sum()
    sample = (sample - sample[..., :1, :1]) / unit
    deviation = sample - (sample * share).sum((2, 3), keepdim=True)
    # The root of zero has no finite slope.
    spread = ((deviation.square() * share).sum((2, 3), keepdim=True) + 1e-12).sqrt()
    return guide / unit, (spread.sum(1, keepdim=True) / 5).clamp(min=1e-3)


def bounded_sigmas(raw: Tensor, reach: float) -> Tensor:
    """Turn any (N, 2, H, W) values into σs up to `reach` pixels, and σr. The bound lets tiles agree."""
    high = torch.cat([raw.new_full((1, 1, 1), reach), raw.new_full((1, 1, 1), LARGEST_SIGMA_R)])
    return LEAST_SIGMA + raw.sigmoid() * (high - LEAST_SIGMA)


class EdgeAware(nn.Module):
    """The edge-aware layer of Wang et al. (2023), which smooths feature maps but not across their edges.

    One 1×1 convolution of the input gives σs and σr for each pixel, and the guide.

    Parameters
    ----------
    channels : int
        Of the (N, C, H, W) input, and so of the output.
    reach : float
        The largest σs, in pixels of the input. It starts near half of this.
    guide_channels : int
        Of the learned guide.
    iterations, distance
        As for `edge_aware`.

    Examples
    --------
    >>> import torch
    >>> from mfif.models.nn import EdgeAware
    >>> EdgeAware(8)(torch.rand(2, 8, 32, 48)).shape
    torch.Size([2, 8, 32, 48])
    """

    def __init__(
        self,
        channels: int,
        *,
        reach: float = 8,
        guide_channels: int = 2,
        iterations: int = 3,
        distance: Distance = "wang",
    ) -> None:
        super().__init__()
        if not LEAST_SIGMA < reach < math.inf:
            raise ValueError(f"reach is {reach}; pass more than {LEAST_SIGMA} pixels")
        self.projection = nn.Conv2d(channels, guide_channels + 2, 1)
        self.reach, self.iterations, self.distance = reach, iterations, distance

    def forward(self, x: Tensor) -> Tensor:
        return recursive_filter(x, *self.guide_and_sigmas(x), self.iterations, self.distance)

    def guide_and_sigmas(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (N, G, H, W) guide that the layer makes of `x`, and its (N, 2, H, W) σs and σr."""
        guide, raw = self.projection(x).float().split([self.projection.out_channels - 2, 2], 1)
        return guide, bounded_sigmas(raw, self.reach)

    def extra_repr(self) -> str:
        return f"reach={self.reach}, iterations={self.iterations}, distance={self.distance!r}"
