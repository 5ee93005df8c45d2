"""Points in lanes. Each lane holds a `ShortPoint`, as it lies in little-endian memory."""

from typing import Any

import numpy as np
from llvmlite import ir

from arena.jit.compiling import kernel
from arena.jit.instructions import compiles_to, item_as, shuffle, spread
from arena.jit.lanes import Lanes
from arena.jit.structs import Int16, Row, Struct, as_array
from arena.jit.vectors import LANES, WHOLES

_LANE = WHOLES.vector.element
_COORDINATES = ir.VectorType(ir.IntType(16), 2 * LANES)


class ShortPoint(Struct, packed=True):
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


@compiles_to(lambda it, point: spread(it, it.trunc(point, _LANE), LANES), WHOLES)
def _everywhere(point: int) -> Lanes:
    return np.full(LANES, point, np.int64)


@kernel
def point_at(x: int, y: int) -> Lanes:
    return _everywhere(joined(x, y))


def _subtract(builder: Any, first: Any, second: Any) -> Any:
    halves = (builder.bitcast(it, _COORDINATES) for it in (first, second))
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
