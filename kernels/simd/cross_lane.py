"""Vector operations beyond `simd`: across lanes, and on memory of any type."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mfif.kernels.runtime.jit import formula
from mfif.kernels.simd.vectors import (
    _FLOATS,
    _INT,
    _INTS,
    LANES,
    Vector,
    _call,
    _Memory,
    _shuffle,
    _vector,
    split_power_of_two,
)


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
def registers(typing: Any) -> Any:
    """Return room for 16 vectors, to index. They stay in registers if the indices are constants."""
    return types.CPointer(_vector)(), lambda _, builder, *__: cgutils.alloca_once(builder, _FLOATS, LANES)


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


def _choose_values(builder: Any, sources: list[Any], wanted: Sequence[int]) -> Any:
    """Emit the vector of the 16 `wanted` values from `sources`, which are numbered through."""
    result = sources[0]
    places = [i % LANES for i in wanted]
    for number, source in enumerate(sources[1:], 1):
        order = [LANES + i % LANES if i // LANES == number else places[lane] for lane, i in enumerate(wanted)]
        result, places = _shuffle(builder, result, source, order), list(range(LANES))
    return result


def _picker(wanted: Sequence[int]) -> Any:
    """Make the operation that picks these 16 of the 32 values in two vectors."""

    @intrinsic
    def picked(typing: Any, first: Any, second: Any) -> Any:
        return _vector(_vector, _vector), lambda _, builder, __, args: _choose_values(builder, args, wanted)

    return picked


evens = _picker(range(0, 2 * LANES, 2))
odds = _picker(range(1, 2 * LANES, 2))
zip_low = _picker([i // 2 + i % 2 * LANES for i in range(LANES)])
zip_high = _picker([i // 2 + i % 2 * LANES for i in range(LANES, 2 * LANES)])


def _regrouping(source: Callable[[int, int], int]) -> Any:
    """Make the operation on `registers` of up to four channels that moves ``source(i, channels)`` to i."""

    @intrinsic
    def regroup(typing: Any, parts: Any, count: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
            for channels in 2, 3, 4:
                with builder.if_then(builder.icmp_signed("==", args[1], args[1].type(channels))):
                    slots = [builder.gep(args[0], [_INT(part)]) for part in range(channels)]
                    before = [builder.load(slot) for slot in slots]
                    for part, slot in enumerate(slots):
                        wanted = [source(part * LANES + lane, channels) for lane in range(LANES)]
                        builder.store(_choose_values(builder, before, wanted), slot)

        return types.void(parts, types.intp), emit

    return regroup


# Between 16 interleaved pixels and a vector for each channel.
deinterleave = _regrouping(lambda i, channels: i % LANES * channels + i // LANES)
interleave = _regrouping(lambda i, channels: i % channels * LANES + i // channels)


@intrinsic
def sums_before(typing: Any, value: Any) -> Any:
    """Return the sum of the lanes before each lane, and the sum of them all."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shifted(vector: Any, by: int) -> Any:
            return _shuffle(builder, _FLOATS(None), vector, range(LANES - by, 2 * LANES - by))

        sums = args[0]
        for by in 1, 2, 4, 8:
            sums = builder.fadd(sums, shifted(sums, by), flags=("nsz",))
        total = builder.extract_element(sums, _INT(LANES - 1))
        return context.make_tuple(builder, signature.return_type, [shifted(sums, 1), total])

    return types.Tuple((_vector, types.float32))(_vector), emit


def _pick_in_halves(builder: Any, value: Any, numbers: Any) -> Any:
    """Emit `pick` for AVX2, which permutes eight lanes at a time."""

    def halves(vector: Any) -> list[Any]:
        orders = (ir.VectorType(_INT, 8)(list(range(start, start + 8))) for start in (0, 8))
        return [builder.shuffle_vector(vector, vector, order) for order in orders]

    def picked(half: Any) -> Any:
        low, high = (
            _call(builder, "llvm.x86.avx2.permps", half.type, half, part) for part in halves(numbers)
        )
        return _shuffle(builder, low, high, range(LANES))

    return builder.select(builder.icmp_signed("<", numbers, _INTS([8] * LANES)), *map(picked, halves(value)))


@intrinsic
def pick(typing: Any, value: Any, lanes: Any) -> Any:
    """Return ``value[lanes]``, for whole numbers from 0 to 15."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        numbers, result = builder.fptosi(args[1], _INTS), args[0]
        # LLVM does not reliably turn the portable form into a permutation.
        features = context.codegen().magic_tuple()[2].split(",")
        if "+avx512f" in features:
            return _call(builder, "llvm.x86.avx512.permvar.sf.512", _FLOATS, args[0], numbers)
        if "+avx2" in features:
            return _pick_in_halves(builder, args[0], numbers)
        for lane in map(_INT, range(LANES)):
            picked = builder.extract_element(args[0], builder.extract_element(numbers, lane))
            result = builder.insert_element(result, picked, lane)
        return result

    return _vector(_vector, _vector), emit


@formula
def weight_exp2(x: Vector) -> Vector:
    """Return 2**x for x up to 0, within 3e-6 of itself, at half the cost of `exp`. It stays above 2**−60."""
    x = max(x, -60)
    n, power = split_power_of_two(x)
    r = x - n
    return power * (1 + r * (0.69312419 + r * (0.24024098 + r * (0.05590643 + r * 0.00958287))))
