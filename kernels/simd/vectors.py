"""Vectors of 16 float32 values for CPU kernels, where LLVM would not vectorise a loop by itself.

Vectors take ``+ - * / **``, `abs`, `min`, `max` and `math.sqrt`, also with scalars, so a `formula`
written for scalars works on them unchanged. LLVM maps them to whatever registers the processor has.
Arrays must be contiguous, and are indexed as if flat. Nothing checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mfif.kernels.runtime.jit import float32, formula

LANES = 16
Vector: TypeAlias = Annotated[float, "16 lanes"]
"""To the type checker a vector is a float, whose arithmetic it shares."""

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_FLAGS = ("afn", "contract", "ninf", "nsz")


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, list(lanes)))


def _broadcast(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _as_vector(context: Any, builder: Any, value: Any, type_: Any) -> Any:
    if type_ == _vector:
        return value
    return _broadcast(builder, context.cast(builder, value, type_, types.float32))


def _call(builder: Any, name: str, returns: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, **options)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, *args: _call(builder, f"llvm.{name}.v16f32", _FLOATS, *args, fastmath=_FLAGS)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *args: getattr(builder, name)(*args, flags=_FLAGS)


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.select(builder.fcmp_ordered(comparison, x, y), x, y)


def _define(function: Any, emit: Callable[..., Any], arity: int) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    if arity == 1:
        type_callable(function)(lambda context: lambda x: _vector if x == _vector else None)
        lower_builtin(function, _VectorType)(lower)
        return
    type_callable(function)(lambda context: lambda x, y: _vector if _vector in (x, y) else None)
    for operands in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
        lower_builtin(function, *operands)(lower)


for _function, _emit, _arity in (
    (operator.add, _arithmetic("fadd"), 2),
    (operator.iadd, _arithmetic("fadd"), 2),
    (operator.sub, _arithmetic("fsub"), 2),
    (operator.isub, _arithmetic("fsub"), 2),
    (operator.mul, _arithmetic("fmul"), 2),
    (operator.imul, _arithmetic("fmul"), 2),
    (operator.truediv, _arithmetic("fdiv"), 2),
    (operator.pow, _llvm("pow"), 2),
    (min, _choose("<"), 2),
    (max, _choose(">"), 2),
    (operator.neg, _arithmetic("fneg"), 1),
    (abs, _llvm("fabs"), 1),
    (math.sqrt, _llvm("sqrt"), 1),
):
    _define(_function, _emit, _arity)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    return _vector(value), lambda context, builder, _, args: _as_vector(context, builder, args[0], value)


@intrinsic
def where_less(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where ``x < y``, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y, *choices = (_as_vector(context, builder, *p) for p in zip(args, signature.args, strict=True))
        return builder.select(builder.fcmp_ordered("<", x, y), *choices)

    return _vector(x, y, then, otherwise), emit


class _Memory:
    """Emits reads and writes of vectors in an array of floats or unsigned integers."""

    def __init__(self, context: Any, builder: Any, type_: Any, array: Any) -> None:
        self.builder, self.dtype = builder, type_.dtype
        self.data = context.make_array(type_)(context, builder, array).data
        self.stored = ir.VectorType(context.get_data_type(self.dtype), LANES)
        self.integer = isinstance(self.dtype, types.Integer)
        self.suffix = f"v16{'i' if self.integer else 'f'}{self.dtype.bitwidth}.p0"

    def _address(self, index: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [index]), self.stored.as_pointer())

    def _mask(self, count: Any) -> Any:
        lanes = _broadcast(self.builder, self.builder.trunc(count, _INT))
        return self.builder.icmp_signed("<", ir.Constant(_INTS, list(range(LANES))), lanes)

    def _whole(self, count: Any) -> Any:
        # Masked access is slow on processors that must emulate it, so only a row's end pays for it.
        return self.builder.if_else(self.builder.icmp_signed(">=", count, count.type(LANES)), likely=True)

    def read(self, index: Any, count: Any) -> Any:
        builder, address = self.builder, self._address(index)
        slot = cgutils.alloca_once(builder, self.stored)
        with self._whole(count) as (whole, partial):
            with whole:
                builder.store(builder.load(address, align=1), slot)
            with partial:
                args = address, _INT(1), self._mask(count), self.stored(None)
                builder.store(_call(builder, f"llvm.masked.load.{self.suffix}", self.stored, *args), slot)
        value = builder.load(slot)
        if self.integer:
            return builder.uitofp(value, _FLOATS)
        return value if self.stored == _FLOATS else builder.fptrunc(value, _FLOATS)

    def write(self, index: Any, value: Any, count: Any) -> None:
        builder, address = self.builder, self._address(index)
        if self.integer:
            value = _choose(">")(builder, value, _FLOATS([0.0] * LANES))
            value = _choose("<")(builder, value, _FLOATS([float(self.dtype.maxval)] * LANES))
            value = builder.trunc(builder.fptosi(_llvm("rint")(builder, value), _INTS), self.stored)
        elif self.stored != _FLOATS:
            value = builder.fpext(value, self.stored)
        with self._whole(count) as (whole, partial):
            with whole:
                builder.store(value, address, align=1)
            with partial:
                args = value, address, _INT(1), self._mask(count)
                _call(builder, f"llvm.masked.store.{self.suffix}", ir.VoidType(), *args)


@intrinsic
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Read ``min(count, 16)`` values from `index` on, as float32. The other lanes are zero."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _Memory(context, builder, array, args[0]).read(*args[1:])

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any, count: Any) -> Any:
    """Write the first ``min(count, 16)`` lanes from `index` on, rounded and clipped for integers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        _Memory(context, builder, array, args[0]).write(*args[1:])

    return types.void(array, types.intp, _vector, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask the processor to fetch `index` into its second-level cache. Any index is harmless."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.gep(_Memory(context, builder, array, args[0]).data, [args[1]])
        address = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(array, types.intp), emit


@intrinsic
def transpose(typing: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, step: Any) -> Any:
    """Transpose the 16×16 block with rows at ``at + i*stride`` into the rows at ``to + i*step``."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def starts(first: Any, stride: Any) -> list[Any]:
            return [builder.add(first, builder.mul(stride, stride.type(i))) for i in range(LANES)]

        whole = args[1].type(LANES)
        reader = _Memory(context, builder, source, args[0])
        rows = [reader.read(index, whole) for index in starts(*args[1:3])]
        # Each round swaps one bit of the row number with the same bit of the lane number.
        for bit in 1, 2, 4, 8:
            low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
            high = [LANES + lane if lane & bit else lane + bit for lane in range(LANES)]
            rows = [
                _shuffle(builder, rows[i & ~bit], rows[i | bit], high if i & bit else low)
                for i in range(LANES)
            ]
        writer = _Memory(context, builder, target, args[3])
        for index, row in zip(starts(*args[4:]), rows, strict=True):
            writer.write(index, row, whole)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


@intrinsic
def repeat(typing: Any, value: Any, channels: Any, part: Any) -> Any:
    """Return lanes ``16*part`` onwards of `value` with each lane repeated ``len(channels)`` times.

    This spreads one value a pixel over interleaved channels. A tuple's length is known at compile time.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result = args[0]
        for candidate in range(len(channels)):
            lanes = [(LANES * candidate + lane) // len(channels) for lane in range(LANES)]
            wanted = builder.icmp_signed("==", args[2], args[2].type(candidate))
            result = builder.select(wanted, _shuffle(builder, args[0], args[0], lanes), result)
        return result

    return _vector(_vector, channels, types.intp), emit


@intrinsic
def split_power_of_two(typing: Any, x: Any) -> Any:
    """Return the whole number n nearest to `x`, and 2**n, without converting between types."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Adding this leaves n + 127 in the lowest bits, from where a shift makes it an exponent.
        magic = _FLOATS([1.5 * 2**23 + 127] * LANES)
        shifted = builder.fadd(args[0], magic, flags=("nsz",))
        power = builder.bitcast(builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES)), _FLOATS)
        nearest = builder.fsub(shifted, magic, flags=("nsz",))
        return context.make_tuple(builder, signature.return_type, [nearest, power])

    return types.UniTuple(_vector, 2)(_vector), emit


@formula
def exp(x: Vector) -> Vector:
    """Return e**x within float32 rounding, for x up to 88. Below −80 it stays at e**−80."""
    x = max(x, float32(-80))
    n, power = split_power_of_two(x * 1.4426950408889634)
    r = x - n * 0.693359375 + n * 2.1219444005469057e-4  # ln 2 in two parts, the first exact in float32
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return power * (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * tail))))
