"""Comparing many points at once, with the processor's vector instructions."""

from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from arena.jit.compiling import INTERPRETED
from arena.jit.structs import Int16, Row, Struct, as_array

LANES = 16  # points compared at once


class Point(Struct, packed=True):
    x: Int16
    y: Int16


if INTERPRETED or TYPE_CHECKING:

    def points_near(points: Row[Point], first: int, x: int, y: int, reach: int) -> int:
        """A bit for each of `LANES` points from `first`, set if within `reach` on both axes.

        Point `first + n` has bit `2 n`. The row must have room for all of them.
        """
        block = as_array(points)[first : first + LANES]
        dx, dy = block["x"].astype(int) - x, block["y"].astype(int) - y
        near = np.maximum(abs(dx), abs(dy)) <= reach
        return sum(1 << 2 * int(lane) for lane in np.flatnonzero(near))

    def lowest_bit(bits: int) -> int:
        """The place of the lowest bit that is set."""
        return (int(bits) & -int(bits)).bit_length() - 1

else:

    def _spread(builder: Any, value: Any) -> Any:
        kind, lane = ir.VectorType(value.type, LANES), ir.IntType(32)
        first = builder.insert_element(ir.Constant(kind, None), value, lane(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(lane, LANES), None))

    @intrinsic
    def points_near(_, points, first, x, y, reach):
        def generate(context, builder, signature, arguments):
            row, first, x, y, reach = arguments
            short, pair, word = ir.IntType(16), ir.IntType(32), ir.IntType(64)
            shorts = ir.VectorType(short, 2 * LANES)

            def pairs(x, y):  # in the order of a Point's fields, on a little-endian processor
                low, high = builder.zext(builder.trunc(x, short), pair), builder.trunc(y, pair)
                both = builder.or_(low, builder.shl(high, pair(16)))
                return builder.bitcast(_spread(builder, both), shorts)

            data = context.make_array(signature.args[0])(context, builder, row).data
            place = builder.bitcast(builder.gep(data, [first]), shorts.as_pointer())
            corner = pairs(builder.sub(x, reach), builder.sub(y, reach))
            side = builder.add(reach, reach)
            # Unsigned, so that a point before the square's corner is far beyond its side.
            past_corner = builder.sub(builder.load(place, align=2), corner)
            inside = builder.icmp_unsigned("<=", past_corner, pairs(side, side))
            bits = builder.zext(builder.bitcast(inside, ir.IntType(2 * LANES)), word)
            return builder.and_(builder.and_(bits, builder.lshr(bits, word(1))), word(0x55555555))

        return numba.int64(points, *[numba.int64] * 4), generate

    @intrinsic
    def lowest_bit(_, bits):
        def generate(context, builder, signature, arguments):
            return builder.cttz(arguments[0], ir.IntType(1)(0))

        return numba.int64(numba.int64), generate
