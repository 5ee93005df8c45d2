"""Arithmetic that is quicker than Python's rules allow."""

from typing import Any

import numba
from numba.core import cgutils

from arena.jit.instructions import compiles_to


def _divide(builder: Any, number: Any, divisor: Any) -> Any:
    narrow = (builder.trunc(it, cgutils.int32_t) for it in (number, divisor))
    return builder.zext(builder.udiv(*narrow), number.type)


@compiles_to(_divide, numba.int64)
def quotient(number: int, divisor: int) -> int:
    """Of numbers from 0 to 2 ** 32. The divisor must not be 0."""
    return int(number) // int(divisor)
