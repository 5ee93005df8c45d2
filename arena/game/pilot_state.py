"""A pilot in its seat: which frames it sees, and when its actions reach the controls."""

import math
from typing import Annotated

from arena.jit.calling import call_pilot
from arena.jit.compiling import kernel, rare_kernel
from arena.jit.rng import Rng, below, uniform
from arena.jit.structs import Row, Struct
from arena.physics.state import Controls
from arena.senses.client import Sights
from arena.senses.queries import Senses
from arena.units import DEGREES_PER_HEADING
from protocol.common.genes import MAX_VALUES

MEMORY_WORDS = 512
_QUEUE = 64  # frames; more than the longest lag and jitter


class Command(Struct):
    due: int
    decided: int
    pointer: int
    thrust: bool
    fire: bool


class PilotState(Struct):
    pilot_address: int
    memory_words: int
    client_senses: bool
    lag: int
    jitter: int
    every: int
    drop: float
    turn_limit: float
    failed: bool  # the pilot raised an exception, or turned by something that is not a number
    rule: int
    latest_due: int
    echo: int  # the frame on which the command now in force was decided
    pilot_rng: Rng
    link_rng: Rng
    queue: Annotated[Row[Command], _QUEUE]
    senses: Senses
    sights: Sights
    memory: Annotated[Row[float], MEMORY_WORDS]
    genes: Annotated[Row[float], MAX_VALUES]


@rare_kernel
def begin_life(state: PilotState, frame: int) -> None:
    state.sights.count = 0
    state.latest_due = state.echo = frame
    for index in range(_QUEUE):
        state.queue[index].due = -1
    for index in range(state.memory_words):
        state.memory[index] = 0.0


@kernel
def sees(state: PilotState, frame: int) -> bool:
    if state.every > 1 and frame % state.every != 0:
        return False
    return state.drop == 0 or uniform(state.link_rng, 0.0, 1.0) >= state.drop


@kernel
def decide(state: PilotState, frame: int) -> None:
    """Ask the pilot, whose senses are up to date, and send its action on its way."""
    action = call_pilot(
        state.pilot_address, state.senses, state.genes, state.memory, state.pilot_rng
    )
    if not math.isfinite(action.turn):
        state.failed = True
        return
    due = frame + state.lag
    if state.jitter > 0:
        # Commands arrive in order. Of two that arrive together, the newer holds.
        due = state.latest_due = max(
            due + below(state.link_rng, state.jitter + 1), state.latest_due
        )
    turn = min(max(action.turn, -state.turn_limit), state.turn_limit)
    command = state.queue[due & (_QUEUE - 1)]
    command.due, command.decided = due, frame
    command.pointer = -int(turn * (1 / DEGREES_PER_HEADING) * (1 + 1e-9))
    command.thrust, command.fire = action.thrust, action.fire
    state.rule = action.rule


@kernel
def deliver(state: PilotState, frame: int, controls: Controls) -> None:
    """Set the controls for the frame after this one. Keys stay down; a turn happens once."""
    command = state.queue[frame & (_QUEUE - 1)]
    controls.pointer = 0
    if command.due == frame:
        controls.pointer = command.pointer
        controls.thrust, controls.fire = command.thrust, command.fire
        state.echo = command.decided
