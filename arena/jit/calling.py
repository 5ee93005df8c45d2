"""Reaching a pilot or a world by its address.

A compiled function passed as an argument would defeat numba's cache, and would compile the game
anew for each pair of pilots. An address is only a number in a record. Whoever stores one must
keep its owner alive, as `Setup` does.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from arena.jit.compiling import INTERPRETED
from arena.jit.rng import Rng
from arena.jit.structs import Row, as_array

if TYPE_CHECKING:
    from arena.senses.queries import Senses


class Action(NamedTuple):
    turn: float  # degrees, positive anticlockwise; the ship's turn limit applies
    thrust: bool
    fire: bool
    rule: int  # an index into the pilot's RULES, for viewers


ACTION_TYPE = numba.typeof(Action(0.0, False, False, 0))
Layouts = tuple[np.dtype[Any], np.dtype[Any]]  # of a pilot's genes and its memory

_interpreted_pilots: list[tuple[Callable[..., Action], Layouts]] = []


def compile_pilot(fly: Any, senses: np.dtype[Any], layouts: Layouts) -> int:
    """Compile `fly(senses, genes, memory, rng)` and return its address."""
    if INTERPRETED:
        _interpreted_pilots.append((fly, layouts))
        return len(_interpreted_pilots) - 1
    arguments = tuple(numba.from_dtype(dtype) for dtype in (senses, *layouts, Rng.dtype))
    fly.compile(ACTION_TYPE(*arguments))
    result = fly.overloads[arguments]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def as_record(words: Row[float], dtype: np.dtype[Any]) -> Any:
    return np.ndarray(1, dtype, buffer=as_array(words))[0]


def _call_pilot(_: Any, *argument_types: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, senses, genes, memory, rng = arguments
        _, senses_type, genes_type, memory_type, rng_type = signature.args
        # Every record is passed as a pointer, so one function type fits all pilots.
        record_types = [senses_type, rng_type, rng_type, rng_type]
        genes, memory = (
            builder.bitcast(context.make_array(kind)(context, builder, row).data, rng.type)
            for kind, row in ((genes_type, genes), (memory_type, memory))
        )
        function_type = context.call_conv.get_function_type(ACTION_TYPE, record_types)
        function = builder.inttoptr(address, ir.PointerType(function_type))
        status, action = context.call_conv.call_function(
            builder, function, ACTION_TYPE, record_types, [senses, genes, memory, rng]
        )
        nan = context.get_constant(numba.float64, math.nan)
        turn = builder.select(status.is_error, nan, cgutils.unpack_tuple(builder, action)[0])
        return builder.insert_value(action, turn, 0)

    return ACTION_TYPE(*argument_types), generate


if INTERPRETED or TYPE_CHECKING:

    def call_pilot(
        address: int, senses: "Senses", genes: Row[float], memory: Row[float], rng: Rng
    ) -> Action:
        """A compiled pilot that raises an exception comes back with a turn of NaN."""
        fly, (genes_dtype, memory_dtype) = _interpreted_pilots[address]
        return fly(senses, as_record(genes, genes_dtype), as_record(memory, memory_dtype), rng)

else:

    @intrinsic
    def call_pilot(context, address, senses, genes, memory, rng):
        return _call_pilot(context, address, senses, genes, memory, rng)
