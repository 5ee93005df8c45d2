"""Whole numbers in kernels: quick arithmetic, and small sets as the bits of a number.

Arithmetic that is quicker than Python's rules allow.

Small sets, as the bits of a number.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from arena.jit.instructions import compiles_to
from arena.jit.lanes import Lanes


def _divide(builder: Any, number: Any, divisor: Any) -> Any:
    narrow = (builder.trunc(it, cgutils.int32_t) for it in (number, divisor))
    return builder.zext(builder.udiv(*narrow), number.type)


@compiles_to(_divide, numba.int64)
def quotient(number: int, divisor: int) -> int:
    """Of numbers from 0 to 2 ** 32. The divisor must not be 0."""
    return int(number) // int(divisor)


@compiles_to(
    lambda it, flags: it.zext(it.bitcast(flags, ir.IntType(flags.type.count)), cgutils.intp_t),
    numba.int64,
)
def bits_of(flags: Lanes) -> int:
    """A bit for each lane."""
    return sum(1 << int(lane) for lane in np.flatnonzero(flags))


@compiles_to(lambda it, bits: it.cttz(bits, cgutils.false_bit), numba.int64)
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return (int(bits) & -int(bits)).bit_length() - 1


@compiles_to(lambda it, bits: it.sub(bits.type(63), it.ctlz(bits, cgutils.false_bit)), numba.int64)
def highest_bit(bits: int) -> int:
    return int(bits).bit_length() - 1


@compiles_to(lambda it, bits: it.ctpop(bits), numba.int64)
def count_bits(bits: int) -> int:
    return int(bits).bit_count()
