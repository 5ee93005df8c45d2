"""A map as kernels read it. Nothing in a world changes while games are played in it.

`build_world` lays out the options, sites and tables of a `Map` in one record. The kernels here
answer questions about places in it, which are in clicks.
"""

import math
import mmap
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena import units
from arena.jit.compiling import kernel
from arena.jit.instructions import bits_of, quotient
from arena.jit.lanes import LANES, Lanes, choose, lanes_from
from arena.jit.pointers import at_address
from arena.jit.structs import Int8, Int16, Int32, Row, Single, Struct, as_array, unsigned
from arena.maps import blocks, tables
from arena.maps.options import TRIAL_RULES, MapRules, Physics
from arena.maps.reader import Base, Map, refuse_missing_rules
from arena.maps.tables import BAND_BITS, UNTURNED, word_index
from arena.units import BLOCK, CLICK_BITS

# What a block holds besides its shape. The last two stop or move what flies into them.
PLAIN, FRICTION, STATION, WORMHOLE_EXIT, WORMHOLE, CANNON = range(6)
NO_TEAM = -1

_USUAL_WORMHOLE_FRAMES = 64
_DERIVED = {"bounce_angle", "shielded_bounce_angle", "max_initial_fuel", "coriolis"}
_DERIVED |= {"wormhole_seconds", "cannon_dead_seconds"}
_SMALL = (LANES - 1) * BLOCK  # the largest box that `is_open` looks into


class Room(Struct):
    """A rectangle of open blocks, in clicks. Nothing that stays inside it can meet a wall."""

    left: Int32
    bottom: Int32
    right: Int32
    top: Int32


class Block(Struct):
    room: Room  # a large one around this block; empty for a wall, the block itself for a fixture
    gravity_x: Single  # added to a velocity in each frame
    gravity_y: Single
    clearance: Int16  # half blocks to the nearest wall, cannon or wormhole
    fixture: Int16  # the index of its cannon, wormhole or fuel station
    solid: Int8  # its shape
    holds: Int8
    walled_in: bool  # its room has wall all round


class Site(Struct):
    """A base, cannon, wormhole or fuel station."""

    x: int  # the centre of its block
    y: int
    heading: int
    team: int


class World(Struct):
    """Fields without a comment are those of `Physics` and `MapRules`."""

    columns: int
    rows: int
    width: int  # clicks
    height: int
    radar_rows: int
    wraps: bool
    edge_bounce: bool
    is_plain: bool  # walled all round; shots and debris fly straight until a wall ends them
    has_slopes: bool
    has_gravity: bool
    has_forces: bool  # gravity, friction or the Coriolis force acts on ships
    has_shields: bool  # at any time

    ship_mass: Single
    initial_fuel: int
    friction: Single
    block_friction: Single
    coriolis_heading: int  # how far velocity turns clockwise in a frame
    allow_shields: bool
    starts_shielded: bool

    shot_mass: Single
    shot_speed: Single
    shot_life: int
    fire_repeat: int
    max_shots: int
    shots_gravity: bool
    shots_kill: bool
    collisions_kill: bool
    collisions_repel: bool
    self_immunity: bool
    team_immunity: bool
    has_wreckage: bool
    wreckage_kills: bool

    bounce_speed: Single
    bounce_headings: int  # how far from tail-first a ship may touch a wall
    shielded_bounce_speed: Single
    shielded_bounce_headings: int
    bounce_brake: Single
    bounce_drain: Single
    shots_bounce: bool
    debris_bounces: bool
    shot_bounce_speed: Single
    shot_bounce_brake: Single
    shot_bounce_life: Single

    fps: int
    respawn_frames: int
    has_rounds: bool
    limited_lives: bool
    lives: int
    round_resets: bool
    round_frames: int  # 0 for no limit
    team_play: bool

    wormholes_lapse: bool  # a wormhole passes shots only while it holds its exit
    wormhole_frames: int  # for which it holds an exit after a ship has used it
    cannon_smartness: int
    cannon_flak: bool
    cannon_dead_frames: int

    base_count: int
    cannon_count: int
    wormhole_count: int
    station_count: int
    bases: Annotated[Row[Site], units.MAX_BASES]
    cannons: Annotated[Row[Site], units.MAX_FIXTURES]
    wormholes: Annotated[Row[Site], units.MAX_FIXTURES]
    stations: Annotated[Row[Site], units.MAX_FIXTURES]
    ways_out: Annotated[Row[Int8], units.MAX_FIXTURES]  # 1 for wormholes that a ship can leave by
    view_side: int  # see `tables.py`, for this and the next
    wall_words: Annotated[Row[Int32], tables.MAX_WORDS]
    blocks: Annotated[Row[Block], units.MAX_BLOCKS_A_SIDE**2]  # unused pages are never touched


world_at = at_address(World)


@kernel
def on_map(world: World, x: int, y: int) -> bool:
    return (x >= 0) & (x < world.width) & (y >= 0) & (y < world.height)


@kernel
def blocks_in(clicks: int) -> int:
    return quotient(clicks, BLOCK)


@kernel
def block_at(world: World, x: int, y: int) -> Block:
    """The block around a point on the map."""
    return world.blocks[unsigned(blocks_in(y) * world.columns + blocks_in(x))]


@kernel
def well_inside(room: Room, x: int, y: int, margin: int) -> bool:
    reach = margin + 1
    across = (x - reach - room.left) | (room.right - reach - x)
    return across | (y - reach - room.bottom) | (room.top - reach - y) >= 0  # none is negative


@kernel
def friction_at(world: World, x: int, y: int) -> float:
    """The share of its velocity that a ship loses in each frame."""
    return world.block_friction if block_at(world, x, y).holds == FRICTION else world.friction


@kernel
def is_open(world: World, left: int, bottom: int, right: int, top: int) -> bool:
    """In clicks. It says no of a box that is large, or that is not all on the map."""
    on_map = min(left, bottom, world.width - 1 - right, world.height - 1 - top) >= 0
    if not on_map or max(right - left, top - bottom) > _SMALL:
        return False
    first, low = blocks_in(left), blocks_in(bottom)
    band = low >> BAND_BITS
    rows = (2 << blocks_in(top) - low) - 1 << low - (band << BAND_BITS)
    words = lanes_from(world.wall_words, word_index(world.view_side, UNTURNED, band, first))
    return bits_of(words & rows != 0) & (2 << blocks_in(right) - first) - 1 == 0


@kernel
def wrapped(world: World, x: int, y: int) -> tuple[int, int]:
    """The place on the map of a point less than a map's width beyond it."""
    if not world.wraps:
        return x, y
    width, height = world.width, world.height
    return _within(x, 0, width - 1, width), _within(y, 0, height - 1, height)


@kernel
def short_way(world: World, dx: int, dy: int) -> tuple[int, int]:
    """Between two points on the map that are so far apart, where its edges may be joined."""
    if not world.wraps:
        return dx, dy
    across, up = world.width >> 1, world.height >> 1
    return _within(dx, -across, across, world.width), _within(dy, -up, up, world.height)


@kernel
def _within(value: Lanes, low: int, high: int, size: int) -> Lanes:
    return value + choose(value < low, size, choose(value > high, -size, 0))


@kernel
def pixel_offset(world: World, from_x: int, from_y: int, to_x: int, to_y: int) -> tuple[int, int]:
    """The short way in pixels, between the whole pixels that two points are in."""
    dx = ((to_x >> CLICK_BITS) - (from_x >> CLICK_BITS)) << CLICK_BITS
    dy = ((to_y >> CLICK_BITS) - (from_y >> CLICK_BITS)) << CLICK_BITS
    dx, dy = short_way(world, dx, dy)
    return dx >> CLICK_BITS, dy >> CLICK_BITS


def build_world(game_map: Map, keep_rules: bool = False) -> World:
    """With `keep_rules`, the map's frame rate, lives, rounds and teams in place of a trial's."""
    rules = game_map.rules if keep_rules else TRIAL_RULES
    refuse_missing_rules(rules)
    # Pages straight from the system, so that only those in use are ever cleared or kept.
    memory = mmap.mmap(-1, World.dtype.itemsize, access=mmap.ACCESS_COPY)
    world: World = np.frombuffer(memory, World.dtype)[0]
    world.rows, world.columns = game_map.grid.shape
    world.width, world.height = world.columns * BLOCK, world.rows * BLOCK
    world.radar_rows = units.radar_rows(world.columns, world.rows)
    _set_physics(world, game_map.physics, rules.fps)
    _set_rules(world, rules)
    table = as_array(world.blocks)[: game_map.grid.size].reshape(game_map.grid.shape)
    table["solid"] = game_map.shapes
    table["gravity_x"], table["gravity_y"] = game_map.pulls[..., 0], game_map.pulls[..., 1]
    _place_sites(world, table, game_map, rules)
    _measure_space(table, world.wraps)
    words = tables.wall_words(game_map.shapes != units.OPEN, world.wraps)
    world.view_side = tables.view_side(max(table.shape))
    as_array(world.wall_words)[: len(words)] = words
    world.has_slopes = blocks.holds(game_map.grid, units.SLOPES)
    world.has_gravity = bool(game_map.pulls.any())
    has_friction = world.friction or (world.block_friction and (table["holds"] == FRICTION).any())
    world.has_forces = bool(world.has_gravity or has_friction or world.coriolis_heading)
    rim = np.concatenate([game_map.shapes[[0, -1]].ravel(), game_map.shapes[:, [0, -1]].ravel()])
    bends_flight = world.has_gravity or world.shots_bounce or world.debris_bounces
    has_fixtures = world.cannon_count or world.wormhole_count
    world.is_plain = bool((rim == units.WALL).all() and not (bends_flight or has_fixtures))
    return world


def _set_physics(world: World, physics: Physics, fps: int) -> None:
    for name, value in physics.model_dump(exclude=_DERIVED).items():
        setattr(world, name, value)
    world.has_shields = physics.allow_shields or physics.starts_shielded
    world.initial_fuel = min(physics.initial_fuel, physics.max_initial_fuel) * units.FUEL_UNIT
    world.bounce_headings = _headings(physics.bounce_angle)
    world.shielded_bounce_headings = _headings(physics.shielded_bounce_angle)
    world.coriolis_heading = _headings(physics.coriolis) % units.HEADINGS
    world.cannon_dead_frames = int(np.float32(physics.cannon_dead_seconds) * fps)
    wormhole_frames = int(np.float32(physics.wormhole_seconds) * fps)
    world.wormholes_lapse = wormhole_frames > 0
    world.wormhole_frames = wormhole_frames or _USUAL_WORMHOLE_FRAMES


def _headings(degrees: float) -> int:
    return int(degrees * units.HEADINGS / 360)


def _set_rules(world: World, rules: MapRules) -> None:
    world.fps, world.respawn_frames = rules.fps, 3 * rules.fps + 1
    world.limited_lives, world.lives = rules.limited_lives and rules.lives >= 0, rules.lives
    world.round_resets, world.round_frames = rules.round_resets, rules.round_seconds * rules.fps
    world.has_rounds = world.limited_lives or rules.round_seconds > 0
    world.team_play = rules.team_play


def _place_sites(world: World, table: NDArray[Any], game_map: Map, rules: MapRules) -> None:
    grid = game_map.grid
    world.base_count = len(game_map.bases)
    as_array(world.bases)[: world.base_count] = [
        (_centre(base.column), _centre(base.row), base.heading, base.team)
        for base in game_map.bases
    ]

    def place(sites: Row[Site], kind: int, characters: Any, has_team: bool) -> int:
        places = blocks.places(grid, characters)
        for index, (column, row) in enumerate(places):
            table["holds"][row, column], table["fixture"][row, column] = kind, index
            team = _nearest_team(game_map, column, row) if has_team and rules.team_play else NO_TEAM
            heading = blocks.CANNONS.get(grid[row, column], 0)
            as_array(sites)[index] = (_centre(column), _centre(row), heading, team)
        return len(places)

    world.cannon_count = place(world.cannons, CANNON, blocks.CANNONS, rules.team_cannons)
    world.station_count = place(world.stations, STATION, blocks.STATION, rules.team_fuel)
    world.wormhole_count = place(world.wormholes, WORMHOLE, blocks.WORMHOLES, False)
    as_array(world.ways_out)[: world.wormhole_count] = [
        grid[row, column] != blocks.WORMHOLE_IN
        for column, row in blocks.places(grid, blocks.WORMHOLES)
    ]
    table["holds"][blocks.marked(grid, blocks.WORMHOLE_OUT)] = WORMHOLE_EXIT
    table["holds"][blocks.marked(grid, blocks.FRICTION)] = FRICTION


def _centre(block: int) -> int:
    return block * BLOCK + BLOCK // 2


def _nearest_team(game_map: Map, column: int, row: int) -> int:
    rows, columns = game_map.grid.shape

    def distance(base: Base) -> float:
        dx, dy = abs(base.column - column), abs(base.row - row)
        if game_map.physics.wraps:
            dx, dy = min(dx, columns - dx), min(dy, rows - dy)
        return math.hypot(dx, dy)

    return min(game_map.bases, key=distance).team


def _measure_space(table: NDArray[Any], wraps: bool) -> None:
    walls, fixtures = table["solid"] != units.OPEN, table["holds"] >= WORMHOLE
    table["clearance"] = tables.clearances(table["solid"].copy(), walls | fixtures, wraps)
    bounds, choice = tables.rooms(walls | fixtures)
    for side, clicks in zip(("left", "bottom", "right", "top"), bounds.T * BLOCK, strict=True):
        table["room"][side] = clicks[choice]
    for row, column in np.argwhere(fixtures).tolist():
        table["room"][row, column] = tuple(BLOCK * np.array([column, row, column + 1, row + 1]))
    left, bottom, right, top = bounds.T
    sums = tables.running_sums(np.pad(walls, 1))
    frame = sums[top + 2, right + 2] - sums[top + 2, left] - sums[bottom, right + 2]
    walled_in = frame + sums[bottom, left] == 2 * (right - left + top - bottom) + 4
    table["walled_in"] = walled_in[choice]
