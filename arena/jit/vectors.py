"""Reading, writing and converting lanes. Those that are read here are sixteen wide."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from arena.jit.instructions import (
    bits_as_flags,
    call,
    compiles_to,
    constant_lanes,
    item_as,
    name_of,
)
from arena.jit.lanes import Lanes, LanesType
from arena.jit.structs import Row, as_array

LANES = 16  # of 32-bit numbers, which fill the widest registers
WHOLES, FLAGS = LanesType(numba.int32, LANES), LanesType(numba.boolean, LANES)


@compiles_to(lambda _: constant_lanes(range(LANES)), WHOLES)
def lane_numbers() -> Lanes:
    return np.arange(LANES)


@compiles_to(lambda it, bits: bits_as_flags(it, bits, LANES), FLAGS)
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


def _each(function: str) -> Any:
    return lambda it, floats: call(it, f"{function}.{name_of(floats.type)}", floats.type, floats)


@compiles_to(_each("rint"), _wide)
def rounded(floats: Lanes) -> Lanes:
    return np.rint(floats)


@compiles_to(_each("floor"), _wide)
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
