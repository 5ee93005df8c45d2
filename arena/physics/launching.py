"""New shots, and the debris of explosions, drawn as the server draws it."""

from typing import NamedTuple

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP
from arena.jit.lanes import Lanes, as_float, as_whole, choose
from arena.jit.rng import below, uniform
from arena.jit.separate import always, separate_when
from arena.jit.structs import single
from arena.maps.world import Room, World, block_at, well_inside
from arena.physics.state import (
    COSINES,
    DEBRIS,
    NEVER_ARMED,
    SINES,
    WRECKAGE,
    GameState,
    Ship,
    Shot,
    piece_at,
    pieces_from,
    shot_at,
)
from arena.units import CLICKS, FUEL_UNIT, HEADINGS

SHOT_RADIUS = 16
_DEBRIS_RADIUS = 24
_DEBRIS_MASS, _DEBRIS_SPEED = 3.5, 20.0
_WRECKAGE_PIECES, _WRECKAGE_SPEED = 10, 10.0
_LEAST_LIFE = 5


class Source(NamedTuple):
    """Where something is launched from, and by whom."""

    x: int
    y: int
    vx: float
    vy: float
    owner: int
    team: int


class Spray(NamedTuple):
    """The ranges that each piece of an explosion is drawn from."""

    first_heading: int
    headings: int
    least_speed: float
    most_speed: float
    least_life: int
    lives: int
    radius: int


@kernel
def new_shot(state: GameState, source: Source, kind: int, mass: float, last_frame: int) -> Shot:
    """The caller has made sure that there is room for it. It starts at the source's velocity."""
    shot = shot_at(state, state.shot_count)
    state.shot_count += 1
    state.sweep_at = min(state.sweep_at, last_frame)
    _place(shot, source, kind, mass)
    shot.last_frame, shot.radius = last_frame, SHOT_RADIUS
    set_velocity(shot, source.vx, source.vy)
    return shot


@kernel
def set_velocity(shot: Shot, vx: float, vy: float) -> None:
    shot.vx, shot.vy = vx, vy
    shot.step_x, shot.step_y = int(shot.vx * single(CLICKS)), int(shot.vy * single(CLICKS))


@kernel
def plan_flight(shot: Shot, room: Room, frame: int) -> None:
    """Note how long a shot, or each of a group, will stay in this room after this frame."""
    to_side = choose(shot.step_x > 0, room.right - shot.x, shot.x - room.left)
    to_end = choose(shot.step_y > 0, room.top - shot.y, shot.y - room.bottom)
    across, up = _frames_for(to_side, shot.step_x), _frames_for(to_end, shot.step_y)
    last = frame + as_whole(choose(across < up, across, up))
    shot.clear_until = choose(well_inside(room, shot.x, shot.y, 0), last, shot.clear_until)


@kernel
def _frames_for(clicks: Lanes, step: Lanes) -> Lanes:
    return as_float(clicks - 1) / as_float(choose(step == 0, 1, abs(step)))


@kernel
def _place(shot: Shot, source: Source, kind: int, mass: float) -> None:
    shot.x = shot.from_x = source.x
    shot.y = shot.from_y = source.y
    shot.owner, shot.team, shot.kind, shot.mass = source.owner, source.team, kind, mass
    shot.armed_at, shot.clear_until = NEVER_ARMED, 0


@separate_when(always)
def scatter(
    state: GameState, source: Source, spray: Spray, mass: float, count: int, kind: int
) -> None:
    for _ in range(min(count, state.piece_capacity - state.piece_count)):
        piece = piece_at(state, state.piece_count)
        state.piece_count += 1
        heading = (spray.first_heading + below(state.rng, spray.headings)) & (HEADINGS - 1)
        speed = uniform(state.rng, spray.least_speed, spray.most_speed)
        _place(piece, source, kind, mass)
        piece.step_x = int((source.vx + COSINES[heading] * speed) * CLICKS)
        piece.step_y = int((source.vy + SINES[heading] * speed) * CLICKS)
        piece.vx, piece.vy = piece.step_x / CLICKS, piece.step_y / CLICKS
        piece.radius = spray.radius
        piece.last_frame = state.frame + spray.least_life + below(state.rng, spray.lives)


@kernel
def scatter_wreckage(
    state: GameState, source: Source, spray: Spray, lightest: float, heaviest: float, total: float
) -> None:
    for _ in range(_WRECKAGE_PIECES):
        mass = min(uniform(state.rng, lightest, heaviest), total)
        if mass < lightest:
            return
        total -= mass
        scatter(state, source, spray, mass, 1, WRECKAGE)


@kernel
def explode(state: GameState, world: World, ship: Ship, index: int) -> None:
    source = Source(ship.x, ship.y, 1.0 * ship.vx, 1.0 * ship.vy, index, ship.team)
    mass, older = 1.0 * ship.mass, state.piece_count
    count = (1 + ship.fuel // (8 * FUEL_UNIT)) // 2 + below(state.rng, int(mass))
    scatter(state, source, _all_round(_DEBRIS_SPEED, mass), _DEBRIS_MASS, count, DEBRIS)
    if world.has_wreckage:
        scatter_wreckage(state, source, _all_round(_WRECKAGE_SPEED, mass), mass / 8, mass, 2 * mass)
    for first in range(older - older % GROUP, state.piece_count if world.is_plain else 0, GROUP):
        plan_flight(pieces_from(state, first), block_at(world, ship.x, ship.y).room, state.frame)


@kernel
def _all_round(speed: float, mass: float) -> Spray:
    return Spray(0, HEADINGS, speed, speed + mass / 2, _LEAST_LIFE, int(1.5 * mass), _DEBRIS_RADIUS)
