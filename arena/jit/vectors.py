"""Sixteen points or numbers at once, in the processor's vector registers.

LLVM makes no such code of plain loops. Each operation is written twice here: with NumPy, for
running interpreted, and as vector instructions, which LLVM fits to whatever the processor has.
A lane holds a whole number from 0 to 2 ** 32, or a `ShortPoint`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from arena.jit.structs import Int16, Row, Struct, as_array

F = TypeVar("F", bound=Callable[..., Any])

LANES = 16
Lanes = NDArray[Any]  # interpreted, points are complex numbers

_LANE = ir.IntType(32)
_VECTOR, _COORDINATES = ir.VectorType(_LANE, LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
_LANES_TYPE = type("LanesType", (numba.types.Type,), {})("Lanes")
register_model(type(_LANES_TYPE))(lambda manager, it: models.PrimitiveModel(manager, it, _VECTOR))


class ShortPoint(Struct, packed=True):
    x: Int16
    y: Int16


def _compiles_to(generate: Callable[..., Any], result: Any = _LANES_TYPE) -> Callable[[F], F]:
    """`generate(builder, *arguments)` is given a row as a pointer, and a number in 64 bits."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, numba.types.Array):
                return context.make_array(kind)(context, builder, value).data
            return value if kind == _LANES_TYPE else context.cast(builder, value, kind, numba.int64)

        return generate(builder, *map(plain, signature.args, arguments))

    def register(function: F) -> F:
        type_callable(function)(lambda _: lambda a, b=None, c=None: result)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), builder.trunc(number, _LANE), _LANE(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _load(builder: Any, points: Any, index: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(points, [index]), kind.as_pointer()), align=2)


def _pair(builder: Any, x: Any, y: Any) -> Any:
    """As a `ShortPoint` lies in the memory of a little-endian processor."""
    return _spread(
        builder, builder.or_(builder.and_(x, x.type(0xFFFF)), builder.shl(y, y.type(16)))
    )


def _subtract(builder: Any, first: Any, second: Any) -> Any:
    coordinates = (builder.bitcast(it, _COORDINATES) for it in (first, second))
    return builder.bitcast(builder.sub(*coordinates), _VECTOR)


def _sum_squares(builder: Any, points: Any) -> Any:
    wide = builder.sext(builder.bitcast(points, _COORDINATES), ir.VectorType(_LANE, 2 * LANES))
    squares = builder.mul(wide, wide)
    xs, ys = (_VECTOR(list(range(axis, 2 * LANES, 2))) for axis in range(2))
    return builder.add(*(builder.shuffle_vector(squares, squares, it) for it in (xs, ys)))


def _compare(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.icmp_unsigned("<=", first, second), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _compare_both(builder: Any, first: Any, second: Any) -> Any:
    coordinates = (builder.bitcast(it, _COORDINATES) for it in (first, second))
    beyond = builder.sext(builder.icmp_unsigned(">", *coordinates), _COORDINATES)
    return _compare(builder, builder.bitcast(beyond, _VECTOR), _VECTOR(None))


@_compiles_to(lambda builder, points, first: _load(builder, points, first, _VECTOR))
def points_from(points: Row[ShortPoint], first: int) -> Lanes:
    """The row must have room for `LANES` points from `first`."""
    block = as_array(points)[first : first + LANES]
    lanes: Lanes = block["x"] + 1j * block["y"]
    return lanes


@_compiles_to(lambda builder, points, at: _spread(builder, _load(builder, points, at, _LANE)))
def point_of(points: Row[ShortPoint], index: int) -> Lanes:
    """That one, in every lane."""
    return point_at(points[index].x, points[index].y)


@_compiles_to(_pair)
def point_at(x: int, y: int) -> Lanes:
    return np.full(LANES, complex(x, y))


@_compiles_to(_spread)
def all_of(number: int) -> Lanes:
    return np.full(LANES, number)


@_compiles_to(_subtract)
def minus(first: Lanes, second: Lanes) -> Lanes:
    """Of points."""
    difference: Lanes = first - second
    return difference


@_compiles_to(_sum_squares)
def length_squared(points: Lanes) -> Lanes:
    squares: Lanes = points.real**2 + points.imag**2
    return squares


@_compiles_to(lambda builder, a, b: builder.select(builder.icmp_unsigned("<", a, b), a, b))
def least(first: Lanes, second: Lanes) -> Lanes:
    lesser: Lanes = np.minimum(first, second)
    return lesser


@_compiles_to(lambda it, a, times, plus: it.add(it.mul(a, _spread(it, times)), _spread(it, plus)))
def scaled(numbers: Lanes, times: int, plus: int) -> Lanes:
    result: Lanes = numbers * times + plus
    return result


@_compiles_to(_compare, numba.int64)
def at_most(first: Lanes, second: Lanes) -> int:
    """A bit for each lane."""
    return sum(1 << int(lane) for lane in np.flatnonzero(first <= second))


@_compiles_to(_compare_both, numba.int64)
def in_box(points: Lanes, far_corner: Lanes) -> int:
    """A bit for each point from (0, 0) to that corner. Coordinates count modulo 2 ** 16."""
    across = at_most(points.real % 2**16, far_corner.real)
    return across & at_most(points.imag % 2**16, far_corner.imag)


@_compiles_to(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)), numba.int64)
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return (int(bits) & -int(bits)).bit_length() - 1
