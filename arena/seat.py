"""A pilot in its seat: which frames it sees, and when its actions reach the controls."""

import math
from typing import Annotated

from arena.calling import call_pilot
from arena.chance import Stream, below, uniform
from arena.client import Sights
from arena.compiling import kernel, rare_kernel
from arena.genes import MAX_VALUES
from arena.physics.state import Controls
from arena.senses import Senses
from arena.structs import Row, Struct
from arena.units import DEGREES_PER_HEADING

MEMORY_WORDS = 512
_QUEUE = 64  # frames; more than the longest lag and jitter


class Command(Struct):
    due: int
    decided: int
    pointer: int
    thrust: bool
    fire: bool


class Seat(Struct):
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
    pilot_chance: Stream
    link_chance: Stream
    queue: Annotated[Row[Command], _QUEUE]
    senses: Senses
    sights: Sights
    memory: Annotated[Row[float], MEMORY_WORDS]
    genes: Annotated[Row[float], MAX_VALUES]


@rare_kernel
def begin_life(seat: Seat, frame: int) -> None:
    seat.sights.count = 0
    seat.latest_due = seat.echo = frame
    for index in range(_QUEUE):
        seat.queue[index].due = -1
    for index in range(seat.memory_words):
        seat.memory[index] = 0.0


@kernel
def sees(seat: Seat, frame: int) -> bool:
    if seat.every > 1 and frame % seat.every != 0:
        return False
    return seat.drop == 0 or uniform(seat.link_chance, 0.0, 1.0) >= seat.drop


@kernel
def decide(seat: Seat, frame: int) -> None:
    """Ask the pilot, whose senses are up to date, and send its action on its way."""
    action = call_pilot(seat.pilot_address, seat.senses, seat.genes, seat.memory, seat.pilot_chance)
    if not math.isfinite(action.turn):
        seat.failed = True
        return
    due = frame + seat.lag
    if seat.jitter > 0:
        # Commands arrive in order. Of two that arrive together, the newer holds.
        due = seat.latest_due = max(due + below(seat.link_chance, seat.jitter + 1), seat.latest_due)
    turn = min(max(action.turn, -seat.turn_limit), seat.turn_limit)
    command = seat.queue[due & (_QUEUE - 1)]
    command.due, command.decided = due, frame
    command.pointer = -int(turn * (1 / DEGREES_PER_HEADING) * (1 + 1e-9))
    command.thrust, command.fire = action.thrust, action.fire
    seat.rule = action.rule


@kernel
def deliver(seat: Seat, frame: int, controls: Controls) -> None:
    """Set the controls for the frame after this one. Keys stay down; a turn happens once."""
    command = seat.queue[frame & (_QUEUE - 1)]
    controls.pointer = 0
    if command.due == frame:
        controls.pointer = command.pointer
        controls.thrust, controls.fire = command.thrust, command.fire
        seat.echo = command.decided
