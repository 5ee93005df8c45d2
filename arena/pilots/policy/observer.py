"""The compiled half of a policy: it turns a ship's senses into the inputs that `net` has."""

from typing import Annotated

from arena.jit.structs import Single
from arena.pilot import Action, Rng, Row, Senses, Struct, compiled, foresee
from arena.pilots.net.inputs import fill_inputs
from arena.pilots.net.layout import INPUT_COUNT


class Memory(Struct):
    inputs: Annotated[Row[Single], INPUT_COUNT]


@compiled
def fly(senses: Senses, genes: object, memory: Memory, rng: Rng) -> Action:
    foresee(senses)
    fill_inputs(senses, memory.inputs)
    return Action(0.0, False, False)
