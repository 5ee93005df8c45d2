"""Writing LLVM's instructions by hand, for what numba has no words for.

`compiles_to` gives a Python function its instructions, and the function's body serves when kernels
are interpreted. Those here are a quick division, and small sets as the bits of a number.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from arena.jit.compiling import F

_PLACE = ir.IntType(32)


def compiles_to(generate: Callable[..., Any], result: Any) -> Callable[[F], F]:
    """In kernels, the function becomes the instructions of `generate(builder, *arguments)`.

    That is given a row as a pointer, and an integer in 64 bits. `result` is a numba type, or a
    function that gives it from the type of the first argument.
    """

    def result_of(first: Any = None, second: Any = None, third: Any = None) -> Any:
        return result if isinstance(result, numba.types.Type) else result(first)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, numba.types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, numba.types.Integer):
                return context.cast(builder, value, kind, numba.int64)
            return value

        made = generate(builder, *map(plain, signature.args, arguments))
        return context.get_dummy_value() if signature.return_type == numba.none else made

    def register(function: F) -> F:
        type_callable(function)(lambda _: result_of)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Of one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments)


def name_of(kind: Any) -> str:
    """As it stands in the name of an intrinsic."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{name_of(kind.element)}"
    return str(kind.intrinsic_name)


def item_as(builder: Any, row: Any, index: Any, kind: Any) -> Any:
    """The address of an item of a row, as that of something else."""
    return builder.bitcast(builder.gep(row, [index]), kind.as_pointer())


def constant_lanes(numbers: Iterable[int]) -> Any:
    listed = list(numbers)
    return ir.VectorType(_PLACE, len(listed))(listed)


def shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """These lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, constant_lanes(lanes))


def spread(builder: Any, number: Any, count: int) -> Any:
    """A number in every lane."""
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _PLACE(0))
    return shuffle(builder, first, first, [0] * count)


def bits_as_flags(builder: Any, bits: Any, count: int) -> Any:
    flags = ir.VectorType(cgutils.bool_t, count)
    return builder.bitcast(builder.trunc(bits, ir.IntType(count)), flags)


def _divide(builder: Any, number: Any, divisor: Any) -> Any:
    narrow = (builder.trunc(wide, cgutils.int32_t) for wide in (number, divisor))
    return builder.zext(builder.udiv(*narrow), number.type)


@compiles_to(_divide, numba.int64)
def quotient(number: int, divisor: int) -> int:
    """Of numbers from 0 to 2 ** 32. The divisor must not be 0."""
    return int(number) // int(divisor)


def _flags_as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), cgutils.intp_t)


@compiles_to(_flags_as_bits, numba.int64)
def bits_of(flags: Any) -> int:
    """A bit for each lane."""
    return sum(1 << int(lane) for lane in np.flatnonzero(flags))


@compiles_to(lambda builder, bits: builder.cttz(bits, cgutils.false_bit), numba.int64)
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return (int(bits) & -int(bits)).bit_length() - 1


@compiles_to(lambda builder, bits: builder.ctlz(bits, cgutils.false_bit), numba.int64)
def leading_zeros(bits: int) -> int:
    """Of 64 bits."""
    return 64 - int(bits).bit_length()


@compiles_to(ir.IRBuilder.ctpop, numba.int64)
def count_bits(bits: int) -> int:
    return int(bits).bit_count()
