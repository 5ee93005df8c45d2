"""What a pilot answers, and how the game calls it.

A pilot is called by its address. A compiled function passed as an argument would defeat numba's
cache, and would compile the game anew for each lineup.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from arena.jit.compiling import INTERPRETED, kernel
from arena.jit.pointers import records_at, word_in
from arena.jit.rng import Rng
from arena.jit.separate import calls_address, compiled_address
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
    return compiled_address(fly, _ACTION_TYPE(*arguments))


@kernel
def call_pilot(address: int, senses: Senses, genes: int, memory: int, rng: Rng) -> Action:
    """A negative address leads to two more: the code's, and that of a guard's counter of turns."""
    if address > 0:
        return _call(address, senses, genes, memory, rng)
    counter = word_in(word_in(-address, 1).value, 0)
    counter.value += 1
    action = _call(word_in(-address, 0).value, senses, genes, memory, rng)
    counter.value += 1
    return action


@calls_address
def _call(address: int, senses: Senses, genes: int, memory: int, rng: Rng) -> Action:
    """`genes` and `memory` are addresses. A pilot that raises comes back with a turn of NaN."""
    fly, layouts = _interpreted_pilots[address - 1]
    own_genes, own_memory = map(records_at, layouts, (genes, memory), (1, 1))
    return fly(senses, own_genes[0], own_memory[0], rng)
