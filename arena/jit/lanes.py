"""Many numbers at once, in the processor's vector registers.

LLVM makes no such code of plain loops. Interpreted, lanes are NumPy arrays. Compiled, they take
the same operators, and become whatever vector instructions the processor has. A plain number
beside them counts in every lane, and a comparison gives a flag for each. So a kernel that is all
arithmetic serves both plain numbers and lanes.

`/` is only for floats, `//` for whole numbers that are not negative, and a shift must be of fewer
than 32 places.

The operators come first, then reading, writing and converting, where lanes are sixteen wide. Last
come points: there each lane holds a `ShortPoint`, as it lies in little-endian memory.
"""

import operator
from functools import partial
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from arena.jit.compiling import kernel
from arena.jit.instructions import (
    bits_as_flags,
    call,
    compiles_to,
    constant_lanes,
    item_as,
    name_of,
    shuffle,
    spread,
)
from arena.jit.structs import Int16, Row, Struct, as_array

Lanes: TypeAlias = Any  # or a plain number, so that one kernel can take either

_FLOATS = {numba.float32: ir.FloatType(), numba.float64: ir.DoubleType()}
LANES = 16  # of 32-bit numbers, which fill the widest registers
_LANE = ir.IntType(32)
_COORDINATES = ir.VectorType(ir.IntType(16), 2 * LANES)


class LanesType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, count: int) -> None:
        self.item, self.count = item, count
        element = _FLOATS.get(item) or ir.IntType(getattr(item, "bitwidth", 1))
        self.vector = ir.VectorType(element, count)
        super().__init__(f"Lanes({item} x {count})")


WHOLES, FLAGS = LanesType(numba.int32, LANES), LanesType(numba.boolean, LANES)
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def least(first: Lanes, second: Lanes) -> Lanes:
    return np.minimum(first, second)


def greatest(first: Lanes, second: Lanes) -> Lanes:
    return np.maximum(first, second)


def choose(flags: Lanes, if_so: Lanes, if_not: Lanes) -> Lanes:
    chosen: Lanes = np.where(flags, if_so, if_not)
    return chosen[()]  # a plain number, if they were


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(wanted, LanesType) and not isinstance(kind, LanesType):
        return spread(builder, context.cast(builder, value, kind, wanted.item), wanted.count)
    return context.cast(builder, value, kind, wanted)


def _lanewise(function: Any, of_wholes: Any, of_floats: Any = None, *, flags: bool = False) -> None:
    """Define an operation with one or two operands, by its instructions for each kind of item."""

    def result_of(first: Any, second: Any = None) -> Any:
        lanes = _lanes_among(first, second)
        if not lanes or (lanes.item not in _FLOATS and (first in _FLOATS or second in _FLOATS)):
            return None  # the float would be cut to a whole number, which NumPy would not do
        return LanesType(numba.boolean, lanes.count) if flags else lanes

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, pairs = _lanes_among(*signature.args), zip(arguments, signature.args, strict=True)
        vectors = [_convert(context, builder, value, kind, lanes) for value, kind in pairs]
        return (of_floats if lanes.item in _FLOATS else of_wholes)(builder, *vectors)

    type_callable(function)(lambda _: result_of)
    lower_builtin(function, LanesType)(lower)
    lower_builtin(function, LanesType, LanesType)(lower)
    lower_builtin(function, LanesType, numba.types.Number)(lower)
    lower_builtin(function, numba.types.Number, LanesType)(lower)


def _comparing(sign: str) -> list[Any]:
    return [
        lambda builder, first, second: builder.icmp_signed(sign, first, second),
        lambda builder, first, second: builder.fcmp_ordered(sign, first, second),
    ]


def _keeping(sign: str) -> list[Any]:
    return [
        lambda builder, a, b, compare=compare: builder.select(compare(builder, a, b), a, b)
        for compare in _comparing(sign)
    ]


def _absolute(builder: Any, wholes: Any) -> Any:
    keep_greater, _ = _keeping(">")
    return keep_greater(builder, wholes, builder.sub(wholes.type(None), wholes))


_lanewise(abs, _absolute)
_lanewise(operator.invert, ir.IRBuilder.not_)
_lanewise(least, *_keeping("<"))
_lanewise(greatest, *_keeping(">"))
_lanewise(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lanewise(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_lanewise(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, None, ir.IRBuilder.fdiv)
_lanewise(operator.floordiv, ir.IRBuilder.udiv)
_lanewise(operator.and_, ir.IRBuilder.and_)
_lanewise(operator.or_, ir.IRBuilder.or_)
_lanewise(operator.lshift, ir.IRBuilder.shl)
_lanewise(operator.rshift, ir.IRBuilder.ashr)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), *_comparing(_sign), flags=True)


@type_callable(choose)  # type: ignore[untyped-decorator]
def _type_choose(typing: Any) -> Any:
    def result_of(flags: Any, if_so: Any, if_not: Any) -> Any:
        result = _lanes_among(if_so, if_not) or typing.unify_pairs(if_so, if_not)
        if isinstance(flags, LanesType) and not isinstance(result, LanesType):
            return LanesType(result if result in _FLOATS else numba.int32, flags.count)
        return numba.types.unliteral(result)

    return result_of


@lower_builtin(choose, *[numba.types.Any] * 3)  # type: ignore[untyped-decorator]
def _lower_choose(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (flags, _), *choices = zip(arguments, signature.args, strict=True)
    wanted = signature.return_type
    chosen = builder.select(flags, *(_convert(context, builder, *way, wanted) for way in choices))
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@compiles_to(lambda _: constant_lanes(range(LANES)), WHOLES)
def lane_numbers() -> Lanes:
    return np.arange(LANES)


@compiles_to(lambda builder, bits: bits_as_flags(builder, bits, LANES), FLAGS)
def flags_of(bits: int) -> Lanes:
    return bits >> np.arange(LANES) & 1 != 0


def _load(builder: Any, row: Any, first: Any) -> Any:
    is_float = isinstance(row.type.pointee, ir.DoubleType)
    vector = ir.VectorType(ir.DoubleType(), LANES) if is_float else WHOLES.vector
    return builder.load(item_as(builder, row, first, vector), align=2)


@compiles_to(_load, lambda row: _wide(WHOLES) if row.dtype == numba.float64 else WHOLES)
def lanes_from(row: Row[Any], first: int) -> Lanes:
    """Of floats, or of anything of 32 bits. The row must have room for `LANES` from `first`."""
    items = as_array(row)[first : first + LANES]
    return items.copy() if items.dtype == float else items.view(np.int32).astype(np.int64)


def _store(builder: Any, row: Any, lanes: Any) -> None:
    builder.store(lanes, builder.bitcast(row, lanes.type.as_pointer()), align=4)


@compiles_to(_store, numba.none)
def store_lanes(row: Row[Any], lanes: Lanes) -> None:
    as_array(row)[:LANES] = lanes


def _gather(builder: Any, table: Any, indices: Any) -> Any:
    items = ir.VectorType(table.type.pointee, LANES)
    places = builder.gep(table, [indices], source_etype=table.type.pointee)
    places.type = ir.VectorType(table.type, LANES)  # llvmlite takes it for one address
    all_lanes, alignment = FLAGS.vector([1] * LANES), cgutils.int32_t(4)
    name = f"masked.gather.{name_of(items)}.v{LANES}p0"
    return call(builder, name, items, places, alignment, all_lanes, items(None))


@compiles_to(_gather, lambda table: LanesType(table.dtype, LANES))
def gather(table: Any, indices: Lanes) -> Lanes:
    return table[indices]


def _widen(builder: Any, value: Any) -> Any:
    item, wide = value.type, ir.DoubleType()
    if isinstance(item, ir.VectorType):
        item, wide = item.element, ir.VectorType(wide, item.count)
    return (builder.sitofp if isinstance(item, ir.IntType) else builder.fpext)(value, wide)


def _wide(kind: Any) -> Any:
    return LanesType(numba.float64, kind.count) if isinstance(kind, LanesType) else numba.float64


@compiles_to(_widen, _wide)
def as_float(numbers: Lanes) -> Lanes:
    """In 64 bits, of lanes or of a plain number."""
    return np.float64(numbers)


def _cut(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.fptosi(value, ir.VectorType(cgutils.int32_t, value.type.count))
    return builder.fptosi(value, cgutils.intp_t)


def _whole(kind: Any) -> Any:
    return LanesType(numba.int32, kind.count) if isinstance(kind, LanesType) else numba.int64


@compiles_to(_cut, _whole)
def as_whole(floats: Lanes) -> Lanes:
    """Cut toward 0, of lanes or of a plain number."""
    return np.int64(floats)


def _each(function: str, builder: Any, floats: Any) -> Any:
    return call(builder, f"{function}.{name_of(floats.type)}", floats.type, floats)


@compiles_to(partial(_each, "rint"), _wide)
def rounded(floats: Lanes) -> Lanes:
    return np.rint(floats)


@compiles_to(partial(_each, "floor"), _wide)
def floored(floats: Lanes) -> Lanes:
    return np.floor(floats)


def _reduce(builder: Any, floats: Any) -> Any:
    made = call(builder, f"vector.reduce.fmax.{name_of(floats.type)}", floats.type.element, floats)
    made.fastmath.add("nnan")
    return made


@compiles_to(_reduce, numba.float64)
def largest(floats: Lanes) -> float:
    """None may be NaN."""
    return float(floats.max())


class ShortPoint(Struct, unit=1):
    x: Int16
    y: Int16


@kernel
def joined(x: Lanes, y: Lanes) -> Lanes:
    return x & 0xFFFF | y << 16


@kernel
def coordinates(points: Lanes) -> tuple[Lanes, Lanes]:
    return ((points + 0x8000) & 0xFFFF) - 0x8000, points >> 16


def _split(points: Lanes) -> Lanes:
    return np.asarray(points).astype(np.int32).view(np.int16).reshape(-1, 2)


def _pick(builder: Any, points: Any, index: Any) -> Any:
    return spread(builder, builder.load(item_as(builder, points, index, _LANE), align=2), LANES)


@compiles_to(_pick, WHOLES)
def point_of(points: Row[ShortPoint], index: int) -> Lanes:
    """That one, in every lane."""
    return np.full(LANES, as_array(points).view(np.int32)[index], np.int64)


@kernel
def point_at(x: int, y: int) -> Lanes:
    """In every lane."""
    return lane_numbers() * 0 + joined(int(x), int(y))


def _subtract(builder: Any, first: Any, second: Any) -> Any:
    halves = (builder.bitcast(points, _COORDINATES) for points in (first, second))
    return builder.bitcast(builder.sub(*halves), WHOLES.vector)


@compiles_to(_subtract, WHOLES)
def minus(first: Lanes, second: Lanes) -> Lanes:
    return (_split(first) - _split(second)).view(np.int32).ravel().astype(np.int64)


def _sum_squares(builder: Any, points: Any) -> Any:
    wide = builder.sext(builder.bitcast(points, _COORDINATES), ir.VectorType(_LANE, 2 * LANES))
    squares = builder.mul(wide, wide)
    xs, ys = (shuffle(builder, squares, squares, range(axis, 2 * LANES, 2)) for axis in (0, 1))
    return builder.add(xs, ys)


@compiles_to(_sum_squares, WHOLES)
def length_squared(points: Lanes) -> Lanes:
    return (_split(points).astype(np.int64) ** 2).sum(axis=1)
