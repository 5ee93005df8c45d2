"""The enemy's side of a flight, rebuilt from our client's logbook.

Two ships that are in view see much the same things. So the logbook gives what the enemy saw in each
such frame, and the frames after it show what the enemy then did. Any compiled pilot can be shown
those moments and asked what it would have done. How often it agrees says how like the enemy it is,
whoever flies our own ship, and on whatever map.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import Handicaps
from arena.game.pilot_state import Decision, PilotState, decide, set_pilot
from arena.jit.compiling import THE_ARENA, compiled_for, compiling, kernel
from arena.jit.pointers import overwrite
from arena.jit.structs import Row, Struct
from arena.maps.world import World
from arena.pilots.loading import Flyer
from arena.senses.logbook import KEPT_SHOTS, LoggedShot
from arena.senses.queries import Senses
from arena.units import CLICKS, DEGREES_PER_HEADING, FUEL_MASS, FUEL_UNIT, NOSE, VIEW_REACH
from protocol.genes import Values

FRAMES_AHEAD = 3  # entries after a moment that it takes to see what the enemy did
_LONGEST_GAP = 3  # frames between two entries, over which motion is still followed
_TOP_SPEED = 60.0  # pixels a frame; a longer step is a new life or another ship
_USUAL = Handicaps()


class Moment(Struct):
    """What the enemy saw in one frame, and what it did. `enemy_*` is our own ship here."""

    entry: int  # its place in the logbook
    frame: int
    x: float
    y: float
    vx: float
    vy: float
    heading: float
    enemy_dx: float
    enemy_dy: float
    enemy_vx: float
    enemy_vy: float
    enemy_heading: float
    gun_wait: int
    shot_count: int
    shots: Annotated[Row[LoggedShot], KEPT_SHOTS]
    did: Decision
    fire_shows: bool  # its gun was ready, and a shot would have been seen


def moments_in(entries: NDArray[Any], world: World) -> NDArray[Any]:
    """Those that can be told. All is kept within the bounds that the kernels trust."""
    places = np.flatnonzero(entries["enemy_in_view"])
    seen = entries[places]
    if len(seen) <= FRAMES_AHEAD:
        return Moment.array(0)
    frames = seen["frame"].astype(np.int64)
    gaps = np.diff(frames, prepend=frames[0])
    # Points and velocities are complex numbers, x + iy.
    ours = seen["x"].astype(float) + 1j * seen["y"]
    theirs = ours + seen["enemy_dx"] + 1j * seen["enemy_dy"]
    our_steps, steps = (np.diff(path, prepend=0) / np.maximum(gaps, 1) for path in (ours, theirs))
    followed = (gaps >= 1) & (gaps <= _LONGEST_GAP) & (abs(steps) + abs(our_steps) < _TOP_SPEED)
    rows = 1 + np.flatnonzero(followed[:-2] & followed[1:-1] & followed[2:])
    now, after, moments = seen[rows], seen[rows + 1], Moment.array(len(rows))

    moments["entry"], moments["frame"] = places[rows], frames[rows]
    moments["x"] = np.floor(theirs[rows].real) % (world.width // CLICKS)
    moments["y"] = np.floor(theirs[rows].imag) % (world.height // CLICKS)
    our_velocity = (our_steps[rows] + our_steps[rows - 1]) / 2
    moments["enemy_vx"], moments["enemy_vy"] = our_velocity.real, our_velocity.imag
    for name in ("enemy_dx", "enemy_dy"):
        moments[name] = -now[name].clip(-VIEW_REACH, VIEW_REACH)
    moments["heading"], moments["enemy_heading"] = now["enemy_heading"] % 360, now["heading"] % 360
    moments["shots"], moments["shot_count"] = now["shots"], now["shot_count"].clip(0, KEPT_SHOTS)

    full_push = _USUAL.power / (world.ship_mass + FUEL_MASS * world.initial_fuel / FUEL_UNIT)
    noses = np.exp(1j * np.radians(seen["enemy_heading"]))
    thrusts = (np.diff(steps, prepend=0) / noses).real > np.maximum(gaps, 1) * full_push / 2
    pushes = thrusts * noses * gaps * full_push
    # Whole pixels blur each step, so the steps on either side are heard too.
    before, later = steps[rows - 1] + pushes[rows], steps[rows + 1]
    velocity = (before + steps[rows] + later - pushes[rows + 1]) / 3
    moments["vx"], moments["vy"] = np.trunc([velocity.real, velocity.imag])  # as a client's is
    turn = (after["enemy_heading"] % 360 - moments["heading"] + 180) % 360 - 180
    moments["did"]["turn"], moments["did"]["thrust"] = turn / gaps[rows + 1], thrusts[rows + 1]

    fired = _frames_of_firing(frames, seen["enemy_shot"], world)
    last_fired = fired[np.searchsorted(fired, frames[rows]) - 1]
    moments["gun_wait"] = (last_fired + world.fire_repeat - frames[rows]).clip(0, None)
    moments["did"]["fire"] = np.isin(frames[rows], fired)
    unbroken = frames[np.minimum(rows + FRAMES_AHEAD, len(frames) - 1)] - frames[rows]
    moments["fire_shows"] = (unbroken == FRAMES_AHEAD) & (moments["gun_wait"] == 0)
    return moments


def _frames_of_firing(frames: NDArray[Any], flown: NDArray[Any], world: World) -> NDArray[Any]:
    """Those on which it decided to, after one that is long ago. A shot shows in several frames."""
    ages = np.rint((flown - NOSE) / max(1.0, float(world.shot_speed)))
    fired = np.unique(np.append((frames - ages)[flown > 0], frames.min() - 10_000))
    return fired[np.diff(fired, prepend=-math.inf) > min(2, world.fire_repeat - 1)]


class Understudy:
    """A compiled pilot in the enemy's seat."""

    def __init__(self, flyer: Flyer, world: World) -> None:
        self.flyer, self._world, self._states = flyer, world, PilotState.array(1)
        self._storage = set_pilot(self._states, flyer, _USUAL, world, client_senses=False)
        senses = self._states["senses"]
        senses["enemy_on_radar"] = senses["enemy_in_view"] = True
        senses["fuel"] = world.initial_fuel / FUEL_UNIT
        memory = self._storage.memory
        self._inputs = memory["inputs"][0] if flyer.pilot.inputs else np.zeros(0, np.float32)

    def guess(self, moments: NDArray[Any], values: Values | None = None) -> tuple[Any, Any]:
        """Its decisions and a network's inputs in each moment, with these genes or else its own."""
        pilot, own = self.flyer
        self._storage.genes[0] = pilot.stored(own if values is None else values)
        self._states["pilot_rng"]["state"] = 0  # so that genes are compared on the same draws
        inputs = np.zeros((len(moments), len(self._inputs)), np.float32)
        decisions, moments = Decision.array(len(moments)), np.ascontiguousarray(moments)
        _replaying()(self._states, moments, self._inputs, decisions, inputs)
        return decisions, inputs

    def errors(self, moments: NDArray[Any], values: Values | None = None) -> Any:
        """For each moment, from 0 if it would have done the same to 1 if all is different."""
        guessed, did = self.guess(moments, values)[0], moments["did"]
        limit = _USUAL.turn_limit
        steps = np.trunc(np.nan_to_num(guessed["turn"]).clip(-limit, limit) / DEGREES_PER_HEADING)
        turning = abs(steps * DEGREES_PER_HEADING - did["turn"].clip(-limit, limit)).clip(0, limit)
        firing = (guessed["fire"] != did["fire"]) & moments["fire_shows"]
        return 0.45 * turning / limit + 0.45 * (guessed["thrust"] != did["thrust"]) + 0.1 * firing


def _replay(
    states: Row[PilotState],
    moments: Row[Moment],
    inputs: Row[float],
    decisions: Row[Decision],
    kept_inputs: Any,
) -> None:
    state = states[0]
    for index in range(len(moments)):
        _show(moments[index], state.senses)
        decide(state)
        overwrite(decisions[index], state.decision)
        for place in range(len(inputs)):
            kept_inputs[index, place] = inputs[place]


@kernel
def _show(moment: Moment, senses: Senses) -> None:
    senses.x, senses.y, senses.vx, senses.vy = moment.x, moment.y, moment.vx, moment.vy
    senses.speed = math.sqrt(moment.vx * moment.vx + moment.vy * moment.vy)
    senses.heading, senses.enemy_heading = moment.heading, moment.enemy_heading
    senses.enemy_dx, senses.enemy_dy = moment.enemy_dx, moment.enemy_dy
    senses.enemy_vx, senses.enemy_vy = moment.enemy_vx, moment.enemy_vy
    senses.gun_wait, senses.sent.frame = moment.gun_wait, moment.frame
    senses.shot_count = moment.shot_count
    for index in range(moment.shot_count):
        logged, shot = moment.shots[index], senses.shots[index]
        shot.dx, shot.dy = logged.dx, logged.dy
        shot.vx, shot.vy = logged.vx - moment.vx, logged.vy - moment.vy


@cache
def _replaying() -> Callable[..., None]:
    inputs = np.zeros((1, 1), np.float32)
    examples = PilotState.array(1), Moment.array(1), inputs[0], Decision.array(1), inputs
    with compiling(THE_ARENA):
        return compiled_for(_replay, examples)
