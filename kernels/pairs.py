"""Vector operations between 32 neighbouring values and their even and odd halves."""

from collections.abc import Iterable
from typing import Any

from numba.extending import intrinsic

from mfif.kernels.simd import LANES, _shuffle, _vector


def _picker(lanes: Iterable[int]) -> Any:
    """Make the operation that picks these 16 of the 32 values in two vectors."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], lanes)

    @intrinsic
    def pick(typing: Any, first: Any, second: Any) -> Any:
        return _vector(_vector, _vector), emit

    return pick


evens = _picker(range(0, 2 * LANES, 2))
odds = _picker(range(1, 2 * LANES, 2))
zip_low = _picker([i // 2 + i % 2 * LANES for i in range(LANES)])
zip_high = _picker([i // 2 + i % 2 * LANES for i in range(LANES, 2 * LANES)])
