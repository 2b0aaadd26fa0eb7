"""Vector operations that the filters need beyond `simd`: across lanes, and on memory of any type."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mfif.kernels.simd import _FLOATS, LANES, _Memory, _shuffle, _vector


@intrinsic
def retyped(typing: Any, array: Any, dtype: Any) -> Any:
    """Return the memory of `array` as another dtype, for `load` and `store` alone: it has no shape."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        view = context.make_array(result)(context, builder)
        view.data = builder.bitcast(context.make_array(array)(context, builder, args[0]).data, view.data.type)
        return view._getvalue()

    return result(array, dtype), emit


@intrinsic
def vectors(typing: Any, array: Any) -> Any:
    """Return a float32 array that starts on a cache line as a flat sequence of vectors, to index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(
            context.make_array(array)(context, builder, args[0]).data, _FLOATS.as_pointer()
        )

    return types.CPointer(_vector)(array), emit


@intrinsic
def accumulate(typing: Any, sums: Any, index: Any, plus: Any, minus: Any) -> Any:
    """Add `plus` to 16 float64 `sums` and take `minus` away, both in float64. Return the new sums."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = _Memory(context, builder, sums, args[0])
        address = memory._address(args[1])
        change = builder.fsub(*(builder.fpext(value, memory.stored) for value in args[2:]))
        total = builder.fadd(builder.load(address, align=1), change)
        builder.store(total, address, align=1)
        return builder.fptrunc(total, _FLOATS)

    return _vector(sums, types.intp, _vector, _vector), emit


def _permutation(order: list[int]) -> Any:
    """Make the operation on three vectors that moves value ``order[i]`` of their 48 to place i."""

    @intrinsic
    def permute(typing: Any, first: Any, second: Any, third: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            results = []
            for start in range(0, 3 * LANES, LANES):
                wanted = order[start : start + LANES]
                two = _shuffle(builder, args[0], args[1], [i % (2 * LANES) for i in wanted])
                rest = [lane if i < 2 * LANES else i - LANES for lane, i in enumerate(wanted)]
                results.append(_shuffle(builder, two, args[2], rest))
            return cgutils.pack_array(builder, results)

        return types.UniTuple(_vector, 3)(_vector, _vector, _vector), emit

    return permute


# Between 16 interleaved RGB pixels and a vector for each channel.
deinterleave = _permutation([3 * (i % LANES) + i // LANES for i in range(3 * LANES)])
interleave = _permutation([LANES * (i % 3) + i // 3 for i in range(3 * LANES)])
