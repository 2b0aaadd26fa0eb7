"""The tasks on which filters are compared: what a filter is given for an image, and how it is scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import measure

from mfif.kernels.runtime.arrays import Array
from mfif.metrics import psnr, ssim

EDGE_SHARE = 0.1  # This share of the pixels, with the steepest structure, are the edges; half are texture.
BLANK = 1e-6  # The slope, in white per pixel, that rounding leaves in an area of one value
STRUCTURE_SIGMA = 2  # The blur in pixels that leaves structure, and takes texture away
REGION_SIGMA = 16  # The blur in pixels of the noise whose sign gives a decision map's regions
BURR_SIGMA, BURR_SIZE = 2, 3  # The width and the typical length, in pixels, of a rough boundary's errors
SPECK_SHARE = 0.02  # The share of a rough map that is flipped in small specks
DEFOCUS_SIGMA = 2  # The blur in pixels of the guide's region that is out of focus


class Trial(NamedTuple):
    """One image under one task. The arrays are float32 within 0..1."""

    given: Array
    guide: Array | None
    truth: Array
    scores: dict[str, Callable[[Array], float]]
    """The metrics of a result. Settings are chosen by the first."""
    smoothing: Callable[[Array], float] | None = None
    """The share of the texture that a result has lost, if that is to be matched. Linear in the result."""


def denoise(image: Array, noise: float, rng: np.random.Generator) -> Trial:
    """Add Gaussian noise to an image, and score a result against the clean one."""
    noisy = np.clip(image + rng.normal(0, noise, image.shape), 0, 1).astype(np.float32)
    scores = {
        "psnr": lambda result: psnr(image, result, colour="channels"),
        "ssim": lambda result: ssim(image, result, colour="channels"),
    }
    return Trial(noisy, None, image, scores)


def edges(image: Array, noise: float, rng: np.random.Generator) -> Trial:
    """Score the contrast that a result keeps at the strongest edges, and measure what texture it loses."""
    steepness = ndimage.gaussian_gradient_magnitude(np.atleast_3d(image).mean(2), STRUCTURE_SIGMA)[1:, 1:]
    shaped = steepness > BLANK  # A blank background is neither texture nor edge.
    low, high = np.quantile(steepness[shaped], [0.5, 1 - EDGE_SHARE]) if shaped.any() else (BLANK, BLANK)
    at_edges = _contrast_kept(image, steepness >= high)
    in_texture = _contrast_kept(image, shaped & (steepness <= low))
    scores = {"edge_kept": at_edges, "psnr": lambda result: psnr(image, result, colour="channels")}
    return Trial(image, None, image, scores, lambda result: 1 - in_texture(result))


def _contrast_kept(image: Array, where: Array) -> Callable[[Array], float]:
    """Return the function that regresses a result's gradients on the image's, at the marked pixels."""
    rows, columns = np.nonzero(where)

    def gradients(values: Array) -> Array:
        here = values[rows + 1, columns + 1].astype(float)
        return np.ravel([here - values[rows, columns + 1], here - values[rows + 1, columns]])

    own = gradients(image)
    if not (energy := own @ own):
        raise ValueError("the image has no texture to smooth away; use a photograph")
    return lambda result: float(gradients(result) @ own / energy)


def refine(image: Array, noise: float, rng: np.random.Generator) -> Trial:
    """Make a frame with two depths and a rough map of them, and score how far a result's boundary lies off.

    The frame shows the image in random regions, and elsewhere the image turned over and out of focus.
    """

    def field(sigma: float) -> Array:
        values = ndimage.gaussian_filter(rng.normal(size=image.shape[:2]), sigma)
        return (values - np.median(values)) / values.std()

    regions = field(REGION_SIGMA) > 0
    distance = ndimage.distance_transform_edt(regions) - ndimage.distance_transform_edt(~regions)
    specks = field(1)
    rough = (distance - np.sign(distance) / 2 > BURR_SIZE * field(BURR_SIGMA)) ^ (
        specks > np.quantile(specks, 1 - SPECK_SHARE)
    )
    behind = ndimage.gaussian_filter(image[::-1, ::-1], DEFOCUS_SIGMA, axes=(0, 1))
    frame = np.where(regions.reshape(regions.shape + (1,) * (image.ndim - 2)), image, behind)
    length = measure.perimeter_crofton(regions) + measure.perimeter_crofton(~regions)
    length = (
        length - measure.perimeter_crofton(np.ones_like(regions))
    ) / 2  # The image's rim is no boundary.
    scores = {"boundary_error": lambda result: np.count_nonzero((result > 0.5) != regions) / length}
    return Trial(rough.astype(np.float32), frame, regions.astype(np.float32), scores)


class Task(NamedTuple):
    """A way to compare filters."""

    trial: Callable[[Array, float, np.random.Generator], Trial]
    metrics: tuple[str, ...]
    summary: str
    """For the table's notes, with places for `noise` and `smoothing`."""


TASKS = {
    "denoise": Task(denoise, ("psnr", "ssim"), "Task: remove Gaussian noise of σ {noise:g}."),
    "edges": Task(
        edges, ("edge_kept", "psnr"), "Task: keep edges while removing {smoothing:.0%} of the texture."
    ),
    "refine": Task(
        refine, ("boundary_error",), "Task: refine a rough decision map, with its frame as guide."
    ),
}
