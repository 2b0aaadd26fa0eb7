"""The LLVM instructions behind `vectors` and `cross_lane`. Writing a kernel needs nothing from here."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Annotated, NamedTuple, TypeAlias, cast, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import Constant, Function, Value
from mfif.kernels.runtime.numba_internals import Internal, array_data, cgutils, cpu_features

LANES = 16
"""The float32 values in a vector."""
Vector: TypeAlias = Annotated[float, "16 lanes"]
"""To the type checker a vector is a float, whose arithmetic it shares."""
Vectors: TypeAlias = Annotated[Array, "of vectors"]
"""Memory that holds vectors. It can only be indexed."""

_INT, _FLOAT = ir.IntType(32), ir.FloatType()
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(_FLOAT, LANES)
_FLAGS = ("afn", "contract", "ninf", "nsz")
_IN_ORDER = ("nsz",)  # Numba gives all of a kernel's fast-math flags to an instruction that has none.


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


class _Memory(NamedTuple):
    """An array of floats or unsigned integers."""

    data: ir.Value
    dtype: types.Number

    @property
    def stored(self) -> ir.VectorType:
        return ir.VectorType(self.data.type.pointee, LANES)

    @property
    def suffix(self) -> str:
        return f"v16{'i' if isinstance(self.dtype, types.Integer) else 'f'}{self.dtype.bitwidth}.p0"


class Emitter:
    """Writes each operation into the function that is being compiled. Its public form documents it."""

    def __init__(self, context: Internal, builder: ir.IRBuilder) -> None:
        self.context, self.builder = context, builder

    def argument(self, value: ir.Value, type_: types.Type, annotation: object) -> object:
        """Return an argument in the form that the methods take."""
        if annotation is Constant:
            return len(type_)
        if isinstance(type_, types.NumberClass):
            return type_.dtype
        if isinstance(type_, types.Array):
            return _Memory(array_data(self.context, self.builder, type_, value), type_.dtype)
        if annotation is Vector and type_ != _vector:
            return self._broadcast(self.context.cast(self.builder, value, type_, types.float32))
        return value

    def _call(self, name: str, returns: ir.Type, *args: ir.Value, fastmath: Sequence[str] = ()) -> ir.Value:
        signature = ir.FunctionType(returns, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, args, fastmath=fastmath)

    def _shuffle(self, first: ir.Value, second: ir.Value, lanes: Iterable[int]) -> ir.Value:
        order = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))

    def _broadcast(self, value: ir.Value) -> ir.Value:
        one = self.builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT(0))
        return self.builder.shuffle_vector(one, one, _INTS(None))

    # Arithmetic

    def arithmetic(self, instruction: str, *operands: ir.Value) -> ir.Value:
        if instruction in ("<", ">"):
            return self.builder.select(self.builder.fcmp_ordered(instruction, *operands), *operands)
        if hasattr(self.builder, instruction):
            return getattr(self.builder, instruction)(*operands, flags=_FLAGS)
        return self._call(f"{instruction}.v16f32", _FLOATS, *operands, fastmath=_FLAGS)

    def splat(self, value: ir.Value) -> ir.Value:
        return value

    def where_less(self, x: ir.Value, y: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered("<", x, y), then, otherwise)

    def split_power_of_two(self, x: ir.Value) -> tuple[ir.Value, ir.Value]:
        builder = self.builder
        integers, fraction, bias = (_INTS, 23, 127) if x.type == _FLOATS else (ir.IntType(64), 52, 1023)
        # Adding this leaves n + bias in the lowest bits, from where a shift makes it an exponent.
        magic = x.type(1.5 * 2**fraction + bias)
        shifted = builder.fadd(x, magic, flags=_IN_ORDER)
        power = builder.bitcast(builder.shl(builder.bitcast(shifted, integers), integers(fraction)), x.type)
        return builder.fsub(shifted, magic, flags=_IN_ORDER), power

    # Memory

    def _address(self, memory: _Memory, index: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(memory.data, [index]), memory.stored.as_pointer())

    def _mask(self, count: ir.Value) -> ir.Value:
        return self.builder.icmp_signed(
            "<", _INTS(list(range(LANES))), self._broadcast(self.builder.trunc(count, _INT))
        )

    def _if_whole(self, count: ir.Value) -> AbstractContextManager[tuple[AbstractContextManager[None], ...]]:
        # Masked access is slow on processors that must emulate it, so only a row's end pays for it.
        return self.builder.if_else(self.builder.icmp_signed(">=", count, count.type(LANES)), likely=True)

    def load(self, memory: _Memory, index: ir.Value, count: ir.Value) -> ir.Value:
        builder, address = self.builder, self._address(memory, index)
        if _is_whole(count):
            value = builder.load(address, align=1)
        else:
            slot = cgutils.alloca_once(builder, memory.stored)
            with self._if_whole(count) as (whole, partial):
                with whole:
                    builder.store(builder.load(address, align=1), slot)
                with partial:
                    args = address, _INT(1), self._mask(count), memory.stored(None)
                    builder.store(self._call(f"masked.load.{memory.suffix}", memory.stored, *args), slot)
            value = builder.load(slot)
        if isinstance(memory.dtype, types.Integer):
            return builder.uitofp(value, _FLOATS)
        return value if memory.stored == _FLOATS else builder.fptrunc(value, _FLOATS)

    def store(self, memory: _Memory, index: ir.Value, value: ir.Value, count: ir.Value) -> None:
        builder, address = self.builder, self._address(memory, index)
        if isinstance(memory.dtype, types.Integer):
            value = self.arithmetic(">", value, _FLOATS(0.0))
            value = self.arithmetic("<", value, _FLOATS(float(memory.dtype.maxval)))
            value = builder.trunc(builder.fptosi(self.arithmetic("rint", value), _INTS), memory.stored)
        elif memory.stored != _FLOATS:
            value = builder.fpext(value, memory.stored)
        if _is_whole(count):
            builder.store(value, address, align=1)
            return
        with self._if_whole(count) as (whole, partial):
            with whole:
                builder.store(value, address, align=1)
            with partial:
                args = value, address, _INT(1), self._mask(count)
                self._call(f"masked.store.{memory.suffix}", ir.VoidType(), *args)

    def _as(self, memory: _Memory, dtype: types.Number) -> _Memory:
        return _Memory(
            self.builder.bitcast(memory.data, self.context.get_data_type(dtype).as_pointer()), dtype
        )

    def load_as(self, memory: _Memory, dtype: types.Number, index: ir.Value, count: ir.Value) -> ir.Value:
        return self.load(self._as(memory, dtype), index, count)

    def store_as(
        self, memory: _Memory, dtype: types.Number, index: ir.Value, value: ir.Value, count: ir.Value
    ) -> None:
        self.store(self._as(memory, dtype), index, value, count)

    def prefetch(self, memory: _Memory, index: ir.Value) -> None:
        address = self.builder.bitcast(self.builder.gep(memory.data, [index]), cgutils.voidptr_t)
        self._call("prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    def vectors(self, memory: _Memory) -> ir.Value:
        return self.builder.bitcast(memory.data, _FLOATS.as_pointer())

    def registers(self) -> ir.Value:
        return cgutils.alloca_once(self.builder, _FLOATS, LANES)

    def accumulate(self, sums: _Memory, index: ir.Value, plus: ir.Value, minus: ir.Value) -> ir.Value:
        builder, address = self.builder, self._address(sums, index)
        change = builder.fsub(builder.fpext(plus, sums.stored), builder.fpext(minus, sums.stored))
        total = builder.fadd(builder.load(address, align=1), change)
        builder.store(total, address, align=1)
        return builder.fptrunc(total, _FLOATS)

    # Across lanes

    def transpose(
        self, source: _Memory, at: ir.Value, stride: ir.Value, target: _Memory, to: ir.Value, step: ir.Value
    ) -> None:
        def starts(first: ir.Value, stride: ir.Value) -> list[ir.Value]:
            return [self.builder.add(first, self.builder.mul(stride, stride.type(i))) for i in range(LANES)]

        rows = [self.load(source, index, _INT(LANES)) for index in starts(at, stride)]
        # Each round swaps one bit of the row number with the same bit of the lane number.
        for bit in 1, 2, 4, 8:
            low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
            high = [LANES + lane if lane & bit else lane + bit for lane in range(LANES)]
            rows = [
                self._shuffle(rows[i & ~bit], rows[i | bit], high if i & bit else low) for i in range(LANES)
            ]
        for index, row in zip(starts(to, step), rows, strict=True):
            self.store(target, index, row, _INT(LANES))

    def repeat(self, value: ir.Value, channels: int, part: ir.Value) -> ir.Value:
        result = value
        for candidate in range(channels):
            spread = self._shuffle(value, value, ((LANES * candidate + i) // channels for i in range(LANES)))
            result = self.builder.select(
                self.builder.icmp_signed("==", part, part.type(candidate)), spread, result
            )
        return result

    def evens(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self._shuffle(first, second, range(0, 2 * LANES, 2))

    def odds(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self._shuffle(first, second, range(1, 2 * LANES, 2))

    def zip_low(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self._shuffle(first, second, (i // 2 + i % 2 * LANES for i in range(LANES)))

    def zip_high(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self._shuffle(first, second, (i // 2 + i % 2 * LANES for i in range(LANES, 2 * LANES)))

    def deinterleave(self, parts: ir.Value, count: ir.Value) -> None:
        self._regroup(parts, count, lambda i, channels: i % LANES * channels + i // LANES)

    def interleave(self, parts: ir.Value, count: ir.Value) -> None:
        self._regroup(parts, count, lambda i, channels: i % channels * LANES + i // channels)

    def _regroup(self, parts: ir.Value, count: ir.Value, source: Callable[[int, int], int]) -> None:
        """Move value ``source(i, count)`` to i, in two to four vectors whose values are numbered through."""
        builder = self.builder
        for channels in [count.constant] if isinstance(count, ir.Constant) else (2, 3, 4):
            with builder.if_then(builder.icmp_signed("==", count, count.type(channels))):
                slots = [builder.gep(parts, [_INT(part)]) for part in range(channels)]
                before = [builder.load(slot) for slot in slots]
                for part, slot in enumerate(slots):
                    wanted = [source(part * LANES + lane, channels) for lane in range(LANES)]
                    builder.store(self._gather(before, wanted), slot)

    def _gather(self, sources: list[ir.Value], wanted: list[int]) -> ir.Value:
        result, places = sources[0], [i % LANES for i in wanted]
        for number, source in enumerate(sources[1:], 1):
            order = (LANES + i % LANES if i // LANES == number else places[k] for k, i in enumerate(wanted))
            result, places = self._shuffle(result, source, order), list(range(LANES))
        return result

    def sums_before(self, sums: ir.Value) -> tuple[ir.Value, ir.Value]:
        def shifted(vector: ir.Value, by: int) -> ir.Value:
            return self._shuffle(_FLOATS(None), vector, range(LANES - by, 2 * LANES - by))

        for by in 1, 2, 4, 8:
            sums = self.builder.fadd(sums, shifted(sums, by), flags=_IN_ORDER)
        return shifted(sums, 1), self.builder.extract_element(sums, _INT(LANES - 1))

    def pick(self, value: ir.Value, lanes: ir.Value) -> ir.Value:
        builder, numbers = self.builder, self.builder.fptosi(lanes, _INTS)
        # LLVM does not reliably turn the portable form into a permutation.
        features = cpu_features(self.context)
        if "+avx512f" in features:
            return self._call("x86.avx512.permvar.sf.512", _FLOATS, value, numbers)
        if "+avx2" in features:
            return self._pick_in_halves(value, numbers)
        result = value
        for lane in map(_INT, range(LANES)):
            picked = builder.extract_element(value, builder.extract_element(numbers, lane))
            result = builder.insert_element(result, picked, lane)
        return result

    def _pick_in_halves(self, value: ir.Value, numbers: ir.Value) -> ir.Value:
        """Emit `pick` for AVX2, which permutes eight lanes at a time."""

        def halves(vector: ir.Value) -> list[ir.Value]:
            return [self._shuffle(vector, vector, range(start, start + 8)) for start in (0, 8)]

        def picked(half: ir.Value) -> ir.Value:
            low, high = (self._call("x86.avx2.permps", half.type, half, part) for part in halves(numbers))
            return self._shuffle(low, high, range(LANES))

        return self.builder.select(
            self.builder.icmp_signed("<", numbers, _INTS(8)), *map(picked, halves(value))
        )


def _is_whole(count: ir.Value) -> bool:
    return isinstance(count, ir.Constant) and count.constant >= LANES


_OPERATORS: dict[Callable[..., object], tuple[str, int]] = {
    **dict.fromkeys((operator.add, operator.iadd), ("fadd", 2)),
    **dict.fromkeys((operator.sub, operator.isub), ("fsub", 2)),
    **dict.fromkeys((operator.mul, operator.imul), ("fmul", 2)),
    operator.truediv: ("fdiv", 2),
    operator.pow: ("pow", 2),
    min: ("<", 2),
    max: (">", 2),
    operator.neg: ("fneg", 1),
    abs: ("fabs", 1),
    math.sqrt: ("sqrt", 1),
}
"""Each operator on vectors, with its instruction and its number of operands."""


def _define_operator(function: Callable[..., object]) -> None:
    instruction, operands = _OPERATORS[function]

    def lower(
        context: Internal, builder: ir.IRBuilder, signature: Internal, args: list[ir.Value]
    ) -> ir.Value:
        emitter = Emitter(context, builder)
        values = (emitter.argument(*pair, Vector) for pair in zip(args, signature.args, strict=True))
        return emitter.arithmetic(instruction, *values)

    if operands == 1:
        type_callable(function)(lambda context: lambda x: _vector if x == _vector else None)
        lower_builtin(function, _VectorType)(lower)
        return
    type_callable(function)(lambda context: lambda x, y: _vector if _vector in (x, y) else None)
    for pair in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
        lower_builtin(function, *pair)(lower)


for _function in _OPERATORS:
    _define_operator(_function)


def operation(declaration: Function) -> Function:
    """Make a function that has only annotations and a docstring run the `Emitter` method of its name."""
    signature, name = inspect.signature(declaration), declaration.__name__
    annotations = [parameter.annotation for parameter in signature.parameters.values()]

    def lower(context: Internal, builder: ir.IRBuilder, call: Internal, args: list[ir.Value]) -> ir.Value:
        emitter = Emitter(context, builder)
        result = getattr(emitter, name)(*map(emitter.argument, args, call.args, annotations))
        return context.make_tuple(builder, call.return_type, result) if isinstance(result, tuple) else result

    @functools.wraps(declaration)
    def typed(_: Internal, *given: types.Type) -> tuple[Internal, object]:
        value = _vector if _vector in given else types.float64
        parameters = (_numba_type(*pair, value) for pair in zip(annotations, given, strict=True))
        return _numba_type(signature.return_annotation, None, value)(*parameters), lower

    first = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(typed).update(__signature__=signature.replace(parameters=[first, *signature.parameters.values()]))
    result = intrinsic(typed)
    result.options = _OPERATORS, _define_operator  # So that a kernel's cache key notices an edit to these
    return cast(Function, result)


def _numba_type(annotation: object, given: types.Type | None, value: types.Type) -> types.Type:
    """Return the type of a parameter that is `given` an argument, or else of a result."""
    if get_origin(annotation) is tuple and given is None:
        return types.Tuple([_numba_type(part, None, value) for part in get_args(annotation)])
    fixed = (int, types.intp), (float, types.float32), (Value, value), (None, types.void)
    results = (Vector, _vector), (Vectors, types.CPointer(_vector))
    for known, type_ in fixed + results if given is None else fixed:
        if annotation is known:
            return type_
    return given
