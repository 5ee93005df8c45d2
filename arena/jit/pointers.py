"""Records reached by address, with the same call in Python and in kernels.

An address is only a number, so it can be stored in a record. Whoever stores one must keep the
record's owner alive. Nothing here checks bounds.

A counter that threads share without a lock.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable
from numpy.typing import NDArray

from arena.jit.compiling import INTERPRETED
from arena.jit.structs import Struct

S = TypeVar("S", bound=Struct)


def address_of(record: Struct | NDArray[Any]) -> int:
    """Of a record, or of the first item of an array."""
    if isinstance(record, np.ndarray):
        return record.ctypes.data
    return int(np.frombuffer(cast(Any, record).data, np.uint8).ctypes.data)


def records_at(dtype: np.dtype[Any], address: int, count: int) -> NDArray[Any]:
    memory: Any = (ctypes.c_char * (dtype.itemsize * count)).from_address(int(address))
    return np.ndarray(count, dtype, memory)


def array_at(struct: type[Struct], address: int, count: int) -> NDArray[Any]:
    return records_at(struct.dtype, address, count)


def at_address(struct: type[S]) -> Callable[[int], S]:
    """A function from an address to the record that lies there."""

    def record_at(address: int) -> S:
        return cast(S, array_at(struct, address, 1)[0])

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    result = numba.from_dtype(struct.dtype)
    type_callable(record_at)(lambda _: lambda address: result(numba.int64))
    lower_builtin(record_at, numba.int64)(lower)
    return record_at


def row_behind(header: type[Struct], start: str | None, struct: type[S]) -> Callable[[Any, int], S]:
    """A function from a header and an index to an item of a row that follows the header.

    The header's field `start` holds the row's distance from it in bytes. So the length of the row
    is no part of any type, and one compiled kernel serves rows of every length. The row that
    follows the header at once needs no such field.
    """
    size, fields = struct.dtype.itemsize, cast(Any, header.dtype.fields)

    def item_at(record: Any, index: int) -> S:
        distance = int(record[start]) if start else header.dtype.itemsize
        address = address_of(record) + distance + int(index) * size
        return cast(S, array_at(struct, address, 1)[0])

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        record, index = arguments
        first_byte = builder.bitcast(record, context.get_value_type(numba.int8).as_pointer())
        distance = index.type(header.dtype.itemsize)
        if start:
            field = builder.gep(first_byte, [index.type(fields[start][1])])
            distance = builder.load(builder.bitcast(field, index.type.as_pointer()))
        item = builder.gep(
            first_byte, [builder.add(distance, builder.mul(index, index.type(size)))]
        )
        return builder.bitcast(item, context.get_value_type(signature.return_type))

    owner, result = numba.from_dtype(header.dtype), numba.from_dtype(struct.dtype)
    type_callable(item_at)(lambda _: lambda record, index: result(owner, numba.int64))
    lower_builtin(item_at, owner, numba.int64)(lower)
    return item_at


def overwrite(target: S, source: S) -> None:
    """Copy one record over another of its kind."""
    ctypes.memmove(address_of(target), address_of(source), target.dtype.itemsize)


@type_callable(overwrite)  # type: ignore[untyped-decorator]
def _type_overwrite(_: Any) -> Any:
    return lambda target, source: numba.none if target == source else None


@lower_builtin(overwrite, numba.types.Record, numba.types.Record)  # type: ignore[untyped-decorator]
def _lower_overwrite(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    size = context.get_constant(numba.intp, signature.args[0].size)
    cgutils.raw_memmove(builder, *arguments, size, itemsize=1)
    return context.get_dummy_value()


def addresses_of(rows: NDArray[Any]) -> NDArray[np.int64]:
    """Of each row of an array."""
    return address_of(rows) + np.arange(len(rows)) * rows.strides[0]


def in_row(struct: type[S]) -> Callable[[int, int], S]:
    """A function from the address of a row of records, and an index, to that record."""
    size = struct.dtype.itemsize

    def item_in(address: int, index: int) -> S:
        return cast(S, array_at(struct, address + index * size, 1)[0])

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, index = arguments
        first = builder.inttoptr(address, context.get_value_type(signature.return_type))
        return builder.gep(first, [index])

    result = numba.from_dtype(struct.dtype)
    type_callable(item_in)(lambda _: lambda address, index: result(numba.int64, numba.int64))
    lower_builtin(item_in, numba.int64, numba.int64)(lower)
    return item_in


class SharedCounter(Struct):
    count: int


if INTERPRETED or TYPE_CHECKING:
    _lock = threading.Lock()

    def take_number(counter: SharedCounter) -> int:
        """Add one to the count, and return what it was. No two threads get the same number."""
        with _lock:
            counter.count += 1
            return counter.count - 1

else:

    @intrinsic
    def take_number(_, counter):
        def generate(context, builder, signature, arguments):
            word = ir.IntType(64)
            count = builder.bitcast(arguments[0], word.as_pointer())
            return builder.atomic_rmw("add", count, word(1), "monotonic")

        return numba.int64(counter), generate
