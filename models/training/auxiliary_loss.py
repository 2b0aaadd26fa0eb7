"""Extra losses that keep the decoder's coarse levels at work.

Left alone, the fine level learns first, takes the coarse ones for noise, and switches their units off.
"""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.models.training.layers import Conv
from mfif.models.training.network import YNet

PROBE_WEIGHT = 0.3
BALANCE_WEIGHT = 0.03


class AuxiliaryLoss(nn.Module):
    """Asks each coarse level for a decision of its own, and its rectifiers' inputs to stay near zero."""

    def __init__(self) -> None:
        super().__init__()
        self.probes = nn.ModuleList(Conv(width, 1, 1, mirror="odd", gain=0.1) for width in (64, 48))
        self._levels: list[Tensor] = []
        self._inputs: list[Tensor] = []

    @contextlib.contextmanager
    def watching(self, network: YNet) -> Iterator[None]:
        """Collect what `forward` needs from one pass of the network."""
        levels = network.decoder[1:]
        # Without a last filter to smooth its noise, the penalty on outlines switches the fine level off too.
        first = 0 if network.head.distance == "none" else 1
        balanced = nn.ModuleList([network.decoder[first:], network.merges[first:]])
        rectifiers = (module for module in balanced.modules() if isinstance(module, nn.ReLU))
        hooks = [m.register_forward_hook(lambda _, i, o: self._levels.append(o)) for m in levels]
        hooks += [m.register_forward_hook(lambda _, i, o: self._inputs.append(i[0])) for m in rectifiers]
        yield
        for hook in hooks:
            hook.remove()

    def forward(self, preference: Tensor) -> Tensor:
        """Return the extra loss, given `loss.preference` for the pass that was watched."""
        total = preference.new_zeros(())
        for probe, features in zip(self.probes, self._levels, strict=True):
            pooled = F.avg_pool2d(preference, preference.shape[2] // features.shape[2])
            total += PROBE_WEIGHT * F.binary_cross_entropy_with_logits(
                probe(features.float()), (1 + pooled) / 2
            )
        for x in self._inputs:
            variance, mean = torch.var_mean(x.float(), (0, 2, 3))
            spread = (variance + 1e-4).sqrt()
            total += (
                BALANCE_WEIGHT
                * ((-mean / spread - 0.7).relu().square() + (spread.log().abs() - 1).relu().square()).mean()
            )
        self._levels, self._inputs = [], []
        return total
