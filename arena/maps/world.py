"""A map as kernels read it: its physics, and tables that let most frames ignore the walls."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena import units
from arena.jit.compiling import kernel
from arena.jit.structs import Int32, Row, Single, Struct, as_array
from arena.maps.reader import Map
from arena.units import BLOCK


class Room(Struct):
    """A rectangle of open blocks, in clicks. Nothing that stays inside it can meet a wall."""

    left: Int32
    bottom: Int32
    right: Int32
    top: Int32


class Block(Struct):
    room: Room  # a large one around this block; empty unless the block is open
    clearance: Int32  # half blocks to the nearest wall
    solid: Annotated[int, np.int16]  # its shape
    walled_in: bool  # its room has wall all round


class Start(Struct):
    x: int
    y: int
    heading: int


class World(Struct):
    columns: int
    rows: int
    ship_mass: Single
    shot_mass: Single
    shot_speed: Single
    shot_life: int
    fire_repeat: int
    max_shots: int
    initial_fuel: int
    bounce_speed: Single
    bounce_headings: int  # how far from tail-first a ship may touch a wall
    bounce_brake: Single
    bounce_drain: Single
    edge_bounce: bool
    self_immunity: bool
    death_ends_round: bool
    respawn_frames: int
    start_count: int
    starts: Annotated[Row[Start], units.MAX_BASES]
    blocks: Annotated[Row[Block], units.MAX_BLOCKS_A_SIDE**2]  # unused pages are never touched


@kernel
def on_map(world: World, x: int, y: int) -> bool:
    return (x >= 0) & (x < world.columns * BLOCK) & (y >= 0) & (y < world.rows * BLOCK)


@kernel
def block_at(world: World, x: int, y: int) -> Block:
    """The block around a point on the map."""
    # Unsigned, so that the compiler leaves out Python's rules for negative numbers.
    column, row = np.uint32(x) // np.uint32(BLOCK), np.uint32(y) // np.uint32(BLOCK)
    return world.blocks[np.uint32(row * np.uint32(world.columns) + column)]  # type: ignore[index]


@kernel
def well_inside(room: Room, x: int, y: int, margin: int) -> bool:
    return min(x - room.left, room.right - x, y - room.bottom, room.top - y) > margin


def build_world(game_map: Map, fps: int = units.FPS, death_ends_round: bool = False) -> World:
    world = World.new()
    world.rows, world.columns = game_map.shapes.shape
    for name, value in game_map.physics.model_dump(exclude={"bounce_angle"}).items():
        setattr(world, name, value)
    world.initial_fuel *= units.FUEL_UNIT
    world.bounce_headings = int(game_map.physics.bounce_angle * units.HEADINGS / 360)
    world.death_ends_round = death_ends_round
    world.respawn_frames = 3 * fps + 1
    world.start_count = len(game_map.bases)
    as_array(world.starts)[: len(game_map.bases)] = [
        (base.column * BLOCK + BLOCK // 2, base.row * BLOCK + BLOCK // 2, base.heading)
        for base in game_map.bases
    ]
    blocks = as_array(world.blocks)[: game_map.shapes.size].reshape(game_map.shapes.shape)
    blocks["solid"] = game_map.shapes
    blocks["clearance"] = _clearances(game_map.shapes)
    _lay_out_rooms(blocks)
    return world


def _clearances(shapes: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The server's distance table. It decides where moves are cut, and so how they round."""
    rows, columns = shapes.shape
    clearance = np.full(shapes.shape, 2, np.int32)
    clearance[1:-1, 1:-1] = min(255, 2 * rows, 2 * columns)
    clearance[shapes != units.OPEN] = 0
    neighbours = []
    for dx, dy in ((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy):
        window = np.s_[1 + dy : rows - 1 + dy, 1 + dx : columns - 1 + dx]
        turned_away = (units.SOLID_EAST if dx > 0 else units.SOLID_WEST) | (
            units.SOLID_NORTH if dy > 0 else units.SOLID_SOUTH
        )
        # The open corner of a slope gives half a block more.
        neighbours.append((clearance[window], 2 + (shapes[window] == turned_away) * abs(dx * dy)))
    inner = clearance[1:-1, 1:-1]
    while True:
        before = inner.sum()
        for distance, step in neighbours:
            np.minimum(inner, distance + step, out=inner)
        if inner.sum() == before:
            return clearance


def _lay_out_rooms(blocks: NDArray[Any]) -> None:
    is_open = blocks["solid"] == units.OPEN
    walls = np.pad(~is_open, 1)
    area = np.zeros(is_open.shape, np.int64)
    for row, column in np.argwhere(is_open).tolist():
        if area[row, column]:
            continue
        left, bottom, right, top = _grow_room(is_open, column, row)
        inside, framed = np.s_[bottom:top, left:right], walls[bottom : top + 2, left : right + 2]
        size = area[inside].size
        larger = area[inside] < size
        area[inside][larger] = size
        blocks["room"][inside][larger] = (left * BLOCK, bottom * BLOCK, right * BLOCK, top * BLOCK)
        blocks["walled_in"][inside][larger] = framed.sum() == framed.size - size


def _grow_room(is_open: NDArray[np.bool_], column: int, row: int) -> tuple[int, int, int, int]:
    rows, columns = is_open.shape
    left, bottom, right, top = column, row, column + 1, row + 1
    while True:
        before = left, bottom, right, top
        left -= bool(left > 0 and is_open[bottom:top, left - 1].all())
        bottom -= bool(bottom > 0 and is_open[bottom - 1, left:right].all())
        right += bool(right < columns and is_open[bottom:top, right].all())
        top += bool(top < rows and is_open[top, left:right].all())
        if before == (left, bottom, right, top):
            return before
