"""Records by address, and kernels that are compiled on their own."""

from typing import NamedTuple

import numba
import numpy as np

from arena.jit.pointers import address_of, at_address, records_at, row_behind
from arena.jit.separate import load, separate
from arena.jit.structs import Struct


class Header(Struct):
    total: int
    items_start: int


class Item(Struct):
    value: int


class Pair(NamedTuple):
    whole: int
    half: float


header_at, item_at = at_address(Header), row_behind(Header, "items_start", Item)


@separate
def take(header: Header, index: int) -> Pair:
    header.total += item_at(header, index).value
    return Pair(header.total, header.total / 2)


def take_two(address):
    take(header_at(address), 0)
    return take(header_at(address), np.int32(2))


def test_python_and_kernels_reach_the_same_records():
    load(take)
    for function in (take_two, numba.njit(take_two)):
        header = Header.array(4)[0]
        header.items_start = 24
        records_at(Item.dtype, address_of(header) + 24, 3)["value"] = [4, 100, 5]
        assert function(address_of(header)) == (9, 4.5)
        assert header.total == 9


@separate
def halve(number: float) -> float:
    return number / 2


def test_a_kernel_that_nobody_loaded_is_loaded_by_its_first_call():
    assert numba.njit(lambda number: halve(halve(number)), nogil=True)(10.0) == 2.5
