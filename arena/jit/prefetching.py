"""Asking the processor for memory before it is needed. It changes no result."""

from typing import TYPE_CHECKING

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from arena.jit.compiling import INTERPRETED
from arena.jit.structs import Struct

LINE = 64  # bytes that the cache fetches at once

if INTERPRETED or TYPE_CHECKING:

    def prefetch(record: Struct, size: int) -> None:
        """Of `size` bytes from the start of the record. No address can make it fail."""

else:

    @intrinsic
    def prefetch(_, record, size):
        def generate(context, builder, signature, arguments):
            start, size = builder.bitcast(arguments[0], cgutils.voidptr_t), arguments[1]
            flag = ir.IntType(32)
            kind = ir.FunctionType(ir.VoidType(), [start.type, flag, flag, flag])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            for_writing, keep_longest, data = flag(1), flag(3), flag(1)
            # A line further, since the record need not begin on one.
            end = builder.add(size, size.type(LINE - 1))
            with cgutils.for_range_slice(builder, size.type(0), end, size.type(LINE)) as (at, _):
                builder.call(function, [builder.gep(start, [at]), for_writing, keep_longest, data])
            return context.get_dummy_value()

        return numba.none(record, numba.int64), generate
