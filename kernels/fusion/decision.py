"""The formulas that make Y-Net's inputs and apply its output, shared by the CPU and CUDA."""

from mfif.kernels.domain_transform.formulas import HALF, ONE, ZERO, Value
from mfif.kernels.runtime.jit import float32, formula

PLANES = 4  # Red, green, blue, and the detail that reducing the frame removed
SPREADS = 2.0  # An input of 1 lies this many mean absolute deviations from the mean.
DETAIL_GAIN = float32(4)
THIRD = float32(1 / 3)

# Beyond this logit a pixel is never blended. A sigmoid's tails would let each frame of a long stack dim it.
CERTAIN = float32(1)


@formula
def compress(value: Value) -> Value:
    """Tame values far from the mean, such as a glint or a cell on a dark ground. Also used on tensors."""
    return value / (abs(value) * HALF + ONE) ** HALF


@formula
def detail(red: Value, green: Value, blue: Value, squares: Value) -> Value:
    """Return the fourth plane, given a block's mean colour and the mean of its summed squares."""
    variance = (squares - red * red - green * green - blue * blue) * THIRD
    return compress(max(variance, ZERO) ** HALF * DETAIL_GAIN)


@formula
def locate(position: int, step: float, length: int) -> tuple[int, int, float]:
    """Return the two k-fold reduced pixels around a full-size one, and the second's weight. `step` is 1/k."""
    place = max((float32(position) + HALF) * step - HALF, ZERO)
    first = min(int(place), length - 1)
    return first, min(first + 1, length - 1), place - float32(first)


@formula
def share(logit: float, contrast: float, slack: float) -> Value:
    """Return the new frame's share of a pixel at which the frames differ by `contrast`.

    Blending comes closest to the truth, but a copied pixel keeps the sensor's exact value. So the share
    moves towards the nearer source by as much as changes the pixel by `slack`.
    """
    lesser = HALF - HALF * abs(logit) / CERTAIN
    lesser = lesser - slack / contrast if lesser * contrast > slack else ZERO
    return ONE - lesser if logit > ZERO else lesser
