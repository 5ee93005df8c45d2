"""Records reached by address, with the same call in Python and in kernels.

An address is only a number, so it can be stored in a record. Whoever stores one must keep the
record's owner alive. Nothing here checks bounds.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from arena.jit.instructions import compiles_to, item_as
from arena.jit.structs import Struct

S = TypeVar("S", bound=Struct)

_counting = threading.Lock()  # for `take_number`, when it is interpreted


def address_of(record: Struct | NDArray[Any]) -> int:
    """Of a record, or of the first item of an array."""
    if isinstance(record, np.ndarray):
        return record.ctypes.data
    return int(np.frombuffer(cast(Any, record).data, np.uint8).ctypes.data)


def addresses_of(rows: NDArray[Any]) -> NDArray[np.int64]:
    """Of each row of an array."""
    return address_of(rows) + np.arange(len(rows)) * rows.strides[0]


def records_at(dtype: np.dtype[Any], address: int, count: int) -> NDArray[Any]:
    memory: Any = (ctypes.c_char * (dtype.itemsize * count)).from_address(int(address))
    return np.ndarray(count, dtype, memory)


def _pointer_to(struct: type[Struct]) -> Any:
    return ir.ArrayType(cgutils.int8_t, struct.dtype.itemsize).as_pointer()


def at_address(struct: type[S]) -> Callable[..., S]:
    """A function from an address to the record there or, with an index, to one of a row there."""

    def locate(builder: Any, address: Any, *index: Any) -> Any:
        first = builder.inttoptr(address, _pointer_to(struct))
        return builder.gep(first, index) if index else first

    @compiles_to(locate, numba.from_dtype(struct.dtype))
    def record_at(address: int, index: int = 0) -> S:
        return cast(S, records_at(struct.dtype, address + index * struct.dtype.itemsize, 1)[0])

    return record_at


def row_start(builder: Any, header: type[Struct], start: str | None, owner: Any) -> Any:
    """The instructions that find the first byte of a row behind a header."""
    first_byte, whole = builder.bitcast(owner, cgutils.voidptr_t), cgutils.intp_t
    if start is None:
        return builder.gep(first_byte, [whole(header.dtype.itemsize)])
    field = item_as(builder, first_byte, whole(cast(Any, header.dtype.fields)[start][1]), whole)
    return builder.gep(first_byte, [builder.load(field)])


def row_behind(header: type[Struct], start: str | None, struct: type[S]) -> Callable[[Any, int], S]:
    """A function from a header and an index to an item of a row that follows the header.

    The header's field `start` holds the row's distance from it in bytes. So the length of the row
    is no part of any type, and one compiled kernel serves rows of every length. The row that
    follows the header at once needs no such field.
    """

    def locate(builder: Any, owner: Any, index: Any) -> Any:
        first = builder.bitcast(row_start(builder, header, start, owner), _pointer_to(struct))
        return builder.gep(first, [index])

    @compiles_to(locate, numba.from_dtype(struct.dtype))
    def item_at(owner: Any, index: int) -> S:
        first = address_of(owner) + (int(owner[start]) if start else header.dtype.itemsize)
        return cast(S, records_at(struct.dtype, first + int(index) * struct.dtype.itemsize, 1)[0])

    return item_at


def _copy(builder: Any, target: Any, source: Any) -> None:
    cgutils.raw_memmove(builder, target, source, cgutils.intp_t(target.type.pointee.count), 1)


@compiles_to(_copy, numba.none)
def overwrite(target: S, source: S) -> None:
    """Copy one record over another of its kind."""
    ctypes.memmove(address_of(target), address_of(source), target.dtype.itemsize)


class Word(Struct):
    value: int


word_in = at_address(Word)


def _add_one(builder: Any, counter: Any) -> Any:
    count = builder.bitcast(counter, cgutils.intp_t.as_pointer())
    return builder.atomic_rmw("add", count, cgutils.intp_t(1), "monotonic")


@compiles_to(_add_one, numba.int64)
def take_number(counter: Word) -> int:
    """Add one to the count, and return what it was. No two threads get the same number."""
    with _counting:
        counter.value += 1
        return counter.value - 1
