"""A pilot's frame, the same in the arena and on a real server.

    if has_seen := sees(state, frame):
        (fill its senses, or its next sight)
        take_in(state, frame, echo)
        decide(state)
    deliver(state, frame, controls)
    if has_seen:
        send(state, frame, controls)

`begin_life` comes before the first frame of each life. A command that is sent in a frame is
delivered `lag` frames later, and shows in the frame after that.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import Handicaps
from arena.jit.compiling import kernel
from arena.jit.pointers import Word, address_of, addresses_of, word_in
from arena.jit.rng import Rng, below, uniform
from arena.jit.separate import always, separate_when
from arena.jit.structs import LINE, Row, Struct, zeros
from arena.maps.world import World
from arena.physics.state import Controls
from arena.pilots.loading import Flyer
from arena.senses.actions import call_pilot
from arena.senses.client import Sights, interpret, load_client_senses, next_sight
from arena.senses.commands import clear_commands, log_command, measure_lag
from arena.senses.detours import load_fans
from arena.senses.logbook import write_entry
from arena.senses.queries import Senses
from arena.units import DEGREES_PER_HEADING

_QUEUE = 64  # frames; more than the longest lag and jitter


class Decision(Struct):
    """An `Action`, as a record."""

    turn: float
    thrust: bool
    fire: bool
    shield: bool
    refuel: bool


class LaggedCommand(Struct):
    due: int
    decided: int
    pointer: int
    thrust: bool
    fire: bool
    shield: bool
    refuel: bool


class PilotState(Struct, unit=LINE):
    pilot_address: int  # 0 for a ship with no compiled pilot
    genes_address: int
    memory_address: int
    memory_words: int
    logbook_address: int  # 0 if it keeps none
    control: int  # in the arena, how its ship is flown
    client_senses: bool
    has_seen: bool  # this frame, so that it has a decision to send
    failed: bool  # the pilot raised an exception, or turned by something that is not a number
    lag: int
    jitter: int
    every: int
    drop: float
    turn_limit: float
    fire_repeat: int
    decision: Decision
    rule: int
    born_at: int
    latest_due: int
    echo: int  # the frame on which the command now in force was decided
    pilot_rng: Rng
    link_rng: Rng
    senses: Senses  # next to those, since every frame uses both
    queue: Annotated[Row[LaggedCommand], _QUEUE]
    sights: Sights


class PilotStorage(NamedTuple):
    """What pilot states point to, with a row for each. Keep it for as long as they fly."""

    genes: NDArray[np.float64]
    memory: NDArray[Any]


def set_pilot(
    states: NDArray[Any],
    flyer: Flyer,
    handicaps: Handicaps,
    world: World,
    client_senses: bool,
    crowded: bool = True,
) -> PilotStorage:
    """Put the same pilot in each of a row of states. This compiles it, the first time.

    Only a duel may pass as not `crowded`. `begin_life` must be loaded too, and so must
    `write_entry` to keep a logbook.
    """
    pilot, values = flyer
    load_fans(world)
    if client_senses:
        load_client_senses(bool(world.wraps), crowded)
    memory_record = pilot.layouts[1]
    genes = zeros((len(states), len(values)), np.float64)
    storage = PilotStorage(genes, zeros(len(states), memory_record))
    storage.genes[:] = pilot.stored(values)
    fields = {name: getattr(handicaps, name) for name in ("lag", "jitter", "every", "drop")} | {
        "pilot_address": pilot.address if pilot.fly else 0,
        "genes_address": addresses_of(storage.genes),
        "memory_address": addresses_of(storage.memory),
        "memory_words": memory_record.itemsize // Word.dtype.itemsize,
        "client_senses": client_senses,
        "turn_limit": handicaps.turn_limit,
        "failed": False,
    }
    for name, value in fields.items():
        states[name] = value
    states["senses"]["world_address"] = address_of(world)
    states["senses"]["shot_speed"] = np.float32(handicaps.shot_speed or world.shot_speed)
    states["senses"]["power"] = handicaps.power
    states["fire_repeat"] = world.fire_repeat
    return storage


@separate_when(always)
def begin_life(state: PilotState, frame: int) -> None:
    state.sights.count = 0
    state.born_at = state.latest_due = state.echo = frame
    clear_commands(state.senses.sent, frame)
    state.senses.trend.frames_followed = 0
    for index in range(_QUEUE):
        state.queue[index].due = -1
    for index in range(state.memory_words):
        word_in(state.memory_address, index).value = 0


@kernel
def queued_command(state: PilotState, due: int) -> LaggedCommand:
    return state.queue[due & (_QUEUE - 1)]


@kernel
def sees(state: PilotState, frame: int) -> bool:
    if state.every > 1 and frame % state.every != 0:
        return False
    return state.drop == 0 or uniform(state.link_rng, 0.0, 1.0) >= state.drop


@kernel
def take_in(state: PilotState, frame: int, echo: int) -> None:
    """Interpret what was seen, and record it.

    `echo` is the frame on which the command that the game now obeys was decided.
    """
    if state.client_senses:
        next_sight(state.sights).frame = frame
        interpret(state.sights, state.senses)
    senses = state.senses
    if state.logbook_address:
        write_entry(state.logbook_address, senses, frame, state.born_at, echo, state.decision.turn)
    senses.lag = measure_lag(senses.sent, frame, echo, state.fire_repeat)
    senses.gun_wait = max(0, senses.sent.gun_ready_at - frame)


@kernel
def decide(state: PilotState) -> None:
    if not state.pilot_address:
        return
    genes, memory = state.genes_address, state.memory_address
    action = call_pilot(state.pilot_address, state.senses, genes, memory, state.pilot_rng)
    decision, state.rule = state.decision, action.rule
    decision.turn, decision.thrust, decision.fire = action.turn, action.thrust, action.fire
    decision.shield, decision.refuel = action.shield, action.refuel
    state.failed = not math.isfinite(action.turn)


@kernel
def send(state: PilotState, frame: int, controls: Controls) -> None:
    """Send the decision on its way to the controls, which it reaches at once if there is no lag."""
    if state.failed:
        return
    due = frame + state.lag
    if state.jitter > 0:
        # Commands arrive in order. Of two that arrive together, the newer holds.
        due = max(due + below(state.link_rng, state.jitter + 1), state.latest_due)
    state.latest_due = max(due, state.latest_due)
    decision = state.decision
    turn = min(max(decision.turn, -state.turn_limit), state.turn_limit)
    pointer = -int(turn * (1 / DEGREES_PER_HEADING) * (1 + 1e-9))
    if due == frame:
        _set_keys(controls, decision, pointer)
        state.echo = frame
    else:
        command = queued_command(state, due)
        _set_keys(command, decision, pointer)
        command.due, command.decided = due, frame
    turn, fire = -pointer * DEGREES_PER_HEADING, decision.fire & (not decision.shield)
    log_command(state.senses.sent, turn, decision.thrust, fire, state.fire_repeat)


@kernel
def deliver(state: PilotState, frame: int, controls: Controls) -> None:
    """Set the controls for the frame after this one. Keys stay down; a turn happens once."""
    command = queued_command(state, frame)
    controls.pointer = 0
    if frame <= state.latest_due and command.due == frame:  # with no lag, the queue is never read
        _set_keys(controls, command, command.pointer)
        state.echo = command.decided


@kernel
def _set_keys(
    target: Controls | LaggedCommand, source: Decision | LaggedCommand, pointer: int
) -> None:
    target.pointer, target.thrust, target.fire = pointer, source.thrust, source.fire
    target.shield, target.refuel = source.shield, source.refuel
