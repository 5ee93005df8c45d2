"""All that changes in a game. Positions are in clicks and velocities in pixels a frame.

A `GameState` is a header. Its ships, shots and so on lie behind it, in rows sized for the game.

Positions and distances on a map whose opposite edges may be joined. All are in clicks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.groups import Grouped, groups_behind, members_of
from arena.jit.lanes import choose
from arena.jit.pointers import address_of, array_at, at_address, row_behind
from arena.jit.rng import Rng
from arena.jit.structs import Int16, Int32, Single, Struct
from arena.maps.world import World
from arena.units import CLICK_BITS, HEADINGS

NEVER = 1 << 62
NEVER_ARMED = 1 << 30  # a frame that no game reaches, and that a shot's record can hold
NOBODY = -1

# What befell a ship in the last frame.
UNHARMED, CRASHED_FAST, CRASHED_ASKEW, SHOT, SHOT_ITSELF, COLLIDED, ROUND_ENDED = range(7)
SHOT_BY_CANNON, HIT_CANNON, HIT_BY_DEBRIS, SELF_DESTRUCTED = range(7, 11)

# Where ships start: on any free base in each life, on the same one after the first, or as set.
AT_RANDOM, AT_HOME, AT_FIXED_BASES = range(3)

# The kinds of shot. Debris flies as shots do, so it shares their record.
SHIP_SHOT, CANNON_SHOT, FLAK, DEBRIS, WRECKAGE = range(5)

COSINES = np.cos(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)
SINES = np.sin(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)


class Controls(Struct):
    """The keys that are held, and the pointer's move in this frame."""

    thrust: bool
    fire: bool
    shield: bool
    refuel: bool
    self_destruct: bool  # at once; a caller that wants the server's countdown keeps it
    turn_key: int  # 1 for left, -1 for right
    pointer: int  # positive is clockwise


class Ship(Struct):
    alive: bool
    shielded: bool
    shield_was_held: bool
    under_fire: bool  # a shot may have touched it in this frame
    fate: int
    killer: int  # the ship behind its fate, or NOBODY
    team: int
    x: int
    y: int
    swept_from_x: int  # where this frame's hit tests begin
    swept_from_y: int
    vx: Single
    vy: Single
    thrust_x: Single  # what its engine added in the last frame
    thrust_y: Single
    heading: int
    fine_heading: Single
    turn_rate: Single
    fuel: int
    mass: Single
    controls: Controls
    power: Single
    turn_speed: Single
    turn_resistance: Single
    shot_speed: Single
    gun_ready_at: int
    shots_in_flight: int
    born_at: int
    respawn_at: int
    lives_left: int  # spare ones in this round; below 0 it waits for the next
    home: int  # the index of its base
    shield_frames: int  # left of a starting shield that is timed
    station: int  # the one that it draws fuel from, or NOBODY
    wormhole_entered: int  # it comes out of another in the next frame; or NOBODY
    wormhole_left: int  # this one does not take it back at once; or NOBODY
    shoved_by: int
    shoved_at: int


class Shot(Grouped):
    x: Int32
    y: Int32
    from_x: Int32  # where this frame's hit tests begin
    from_y: Int32
    step_x: Int32  # its velocity in whole clicks
    step_y: Int32
    clear_until: Int32  # up to this frame it flies straight and meets nothing
    armed_at: Int32  # the first frame in which it can hit its owner
    owner: Int32  # a ship, or NOBODY for a cannon
    radius: Int32  # pixels from a ship's centre within which it hits
    last_frame: Int32
    vx: Single
    vy: Single
    team: Int16
    kind: Int16
    mass: float


class Cannon(Struct):
    destroyed: bool
    dead_frames: int  # until it is back
    looks_at: int  # the frame in which it next looks for a target


class Station(Struct):
    fuel: int
    counted_at: int  # the frame that `fuel` is of; it refills from then on


class Wormhole(Struct):
    exit: int
    held_until: int  # before this frame, a ship too comes out at `exit`


class Word(Struct):
    value: int


class GameState(Struct):
    frame: int
    rng: Rng
    ship_count: int
    shot_count: int
    piece_count: int
    death_count: int  # in the last frame
    is_duel: bool  # two enemies on a plain map, which need no index to find their hits
    has_debris: bool
    respawn: int
    sweep_at: int  # the first frame in which a shot ends
    round_began_at: int  # the frame in which the last round ended, or 0
    shot_capacity: int
    piece_capacity: int
    strip_bits: int  # a strip of the index of ships is 2 ** this many clicks wide
    strip_words: int  # that it takes to have a bit for each ship
    size: int  # bytes, with the rows
    shots_start: int
    pieces_start: int
    cannons_start: int
    stations_start: int
    wormholes_start: int
    base_users_start: int
    strips_start: int


state_at = at_address(GameState)
ship_at = row_behind(GameState, None, Ship)
shot_at = groups_behind(GameState, "shots_start", Shot)  # oldest first
piece_at = groups_behind(GameState, "pieces_start", Shot)  # of debris
shots_from = groups_behind(GameState, "shots_start", Shot, whole=True)
pieces_from = groups_behind(GameState, "pieces_start", Shot, whole=True)
cannon_at = row_behind(GameState, "cannons_start", Cannon)
station_at = row_behind(GameState, "stations_start", Station)
wormhole_at = row_behind(GameState, "wormholes_start", Wormhole)
base_user_at = row_behind(GameState, "base_users_start", Word)  # the ship whose home it is
strip_at = row_behind(GameState, "strips_start", Word)


def ships_of(state: GameState) -> NDArray[Any]:
    """A view, valid while the state is alive."""
    return array_at(Ship, address_of(state) + GameState.dtype.itemsize, state.ship_count)


def shots_of(state: GameState, *fields: str) -> NDArray[Any]:
    """A copy of the shots now in flight, with these fields or else with all."""
    fields = fields or Shot.dtype.names or ()
    return members_of(Shot, address_of(state) + state.shots_start, state.shot_count, *fields)


@kernel
def wrap_x(world: World, x: int) -> int:
    """The place on the map of a point less than a map's width beyond it."""
    return _within(x, 0, world.width - 1, world.width) if world.wraps else x


@kernel
def wrap_y(world: World, y: int) -> int:
    return _within(y, 0, world.height - 1, world.height) if world.wraps else y


@kernel
def offset_x(world: World, dx: int) -> int:
    """The short way between two points on the map that are `dx` apart."""
    return _within(dx, -(world.width >> 1), world.width >> 1, world.width) if world.wraps else dx


@kernel
def offset_y(world: World, dy: int) -> int:
    return _within(dy, -(world.height >> 1), world.height >> 1, world.height) if world.wraps else dy


@kernel
def _within(value: int, low: int, high: int, size: int) -> int:
    wrapped: int = value + choose(value < low, size, choose(value > high, -size, 0))
    return wrapped


@kernel
def pixel_offset(world: World, from_x: int, from_y: int, to_x: int, to_y: int) -> tuple[int, int]:
    """The short way in pixels, between the whole pixels that two points are in."""
    dx = ((to_x >> CLICK_BITS) - (from_x >> CLICK_BITS)) << CLICK_BITS
    dy = ((to_y >> CLICK_BITS) - (from_y >> CLICK_BITS)) << CLICK_BITS
    return offset_x(world, dx) >> CLICK_BITS, offset_y(world, dy) >> CLICK_BITS
