"""A counter that threads share without a lock."""

import threading
from typing import TYPE_CHECKING

import numba
from llvmlite import ir
from numba.extending import intrinsic

from arena.jit.compiling import INTERPRETED
from arena.jit.structs import Struct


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
