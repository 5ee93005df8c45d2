"""What a pilot answers, and how the game calls it.

A pilot is called by its address. A compiled function passed as an argument would defeat numba's
cache, and would compile the game anew for each lineup.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from arena.jit.compiling import INTERPRETED
from arena.jit.pointers import records_at
from arena.jit.rng import Rng
from arena.senses.queries import Senses


class Action(NamedTuple):
    turn: float  # degrees, positive anticlockwise; the ship's turn limit applies
    thrust: bool
    fire: bool
    rule: int = 0  # an index into the pilot's RULES, for viewers
    shield: bool = False  # it counts only on a map that allows shields
    refuel: bool = False  # from a fuel station within reach


Layouts = tuple[np.dtype[Any], np.dtype[Any]]  # of a pilot's genes and its memory

_ACTION_TYPE = numba.typeof(Action(0.0, False, False))
_interpreted_pilots: list[tuple[Callable[..., Action], Layouts]] = []


def compile_pilot(fly: Any, layouts: Layouts) -> int:
    """Compile `fly(senses, genes, memory, rng)` and return its address, which is never 0."""
    if INTERPRETED:
        _interpreted_pilots.append((fly, layouts))
        return len(_interpreted_pilots)
    arguments = tuple(numba.from_dtype(dtype) for dtype in (Senses.dtype, *layouts, Rng.dtype))
    fly.compile(_ACTION_TYPE(*arguments))
    result = fly.overloads[arguments]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def copy_at(address: int, dtype: np.dtype[Any]) -> Any:
    """A pilot's genes or memory as a record of its own, outside kernels."""
    return records_at(dtype, address, 1).copy()[0]


if INTERPRETED or TYPE_CHECKING:

    def call_pilot(address: int, senses: Senses, genes: int, memory: int, rng: Rng) -> Action:
        """`genes` and `memory` are addresses. A pilot that raises comes back with a turn of NaN."""
        fly, layouts = _interpreted_pilots[address - 1]
        own_genes, own_memory = map(records_at, layouts, (genes, memory), (1, 1))
        return fly(senses, own_genes[0], own_memory[0], rng)

else:

    @intrinsic
    def call_pilot(_, address, senses, genes, memory, rng):
        def generate(context, builder, signature, arguments):
            address, senses, genes, memory, rng = arguments
            # Every record is passed as a pointer, so one function type fits all pilots.
            types = [signature.args[1], *[signature.args[-1]] * 3]
            genes, memory = (builder.inttoptr(it, rng.type) for it in (genes, memory))
            function_type = context.call_conv.get_function_type(_ACTION_TYPE, types)
            function = builder.inttoptr(address, ir.PointerType(function_type))
            status, action = context.call_conv.call_function(
                builder, function, _ACTION_TYPE, types, [senses, genes, memory, rng]
            )
            nan = context.get_constant(numba.float64, math.nan)
            turn = builder.select(status.is_error, nan, builder.extract_value(action, 0))
            return builder.insert_value(action, turn, 0)

        return _ACTION_TYPE(address, senses, genes, memory, rng), generate
