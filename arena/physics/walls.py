"""A point against the walls.

A move is cut into legs, each of which ends at a block's edge or at a wall, on a whole click.
The server cuts and rounds in the same places, so a bounce lands on the same click as there.
"""

from typing import NamedTuple

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.separate import always, separate_when
from arena.jit.structs import single
from arena.maps.world import WORMHOLE, Block, World, block_at, on_map, wrapped
from arena.units import (
    BLOCK,
    EAST,
    NORTH,
    OPEN,
    SOLID_EAST,
    SOLID_NORTH,
    SOLID_SOUTH,
    SOLID_WEST,
    SOUTH,
    WALL,
    WEST,
)

# What a leg meets. `FIXTURE` is a leg through the block of a cannon or a wormhole; the caller looks
# into it, and may find that it meets `A_CANNON` or `A_WORMHOLE`.
NOTHING, FACE, RIM, BURIED, FIXTURE, A_CANNON, A_WORMHOLE = range(7)
MAX_STALLS = 5  # legs in a row that go nowhere
MAX_SPEED = 4096  # pixels a frame on either axis, beyond which a move would take too many legs


class Motion(NamedTuple):
    """What is left of a move, and the velocity, which can point somewhere when nothing is."""

    dx: int
    dy: int
    vx: float
    vy: float


class Leg(NamedTuple):
    dx: int
    dy: int
    meets: int  # a leg that meets something, other than a fixture's block, has no length
    normal: int  # of what it meets: a heading into open space


@kernel
def is_too_fast(vx: float, vy: float) -> bool:
    return not (abs(vx) <= MAX_SPEED and abs(vy) <= MAX_SPEED)


@kernel
def rest_of(motion: Motion, leg: Leg) -> Motion:
    return Motion(motion.dx - leg.dx, motion.dy - leg.dy, motion.vx, motion.vy)


@kernel
def stride(motion: Motion, half_blocks: int) -> Leg:
    """As much of the move as fits in that many half blocks on both axes."""
    reach, longer = int(half_blocks) * BLOCK // 2, max(abs(motion.dx), abs(motion.dy))
    if longer <= reach:
        return Leg(motion.dx, motion.dy, NOTHING, 0)
    return Leg(int(motion.dx * reach / longer), int(motion.dy * reach / longer), NOTHING, 0)


@separate_when(always)
def next_leg(world: World, x: int, y: int, motion: Motion) -> Leg:
    x, y = wrapped(world, x, y)
    if not on_map(world, x, y):
        return Leg(0, 0, BURIED, 0)
    clearance = block_at(world, x, y).clearance
    if clearance > 2:
        return stride(motion, clearance - 2)
    last_x, last_y = world.width, world.height
    if not world.wraps:
        last_x, last_y = last_x - 1, last_y - 1
        if (x == 0 and motion.vx < 0) or (x == last_x and motion.vx > 0):
            return Leg(0, 0, RIM, EAST)
        if (y == 0 and motion.vy < 0) or (y == last_y and motion.vy > 0):
            return Leg(0, 0, RIM, NORTH)
    left, bottom = _edge_behind(x, motion.vx), _edge_behind(y, motion.vy)
    dx = min(max(x + motion.dx, left), left + BLOCK, last_x) - x
    dy = min(max(y + motion.dy, bottom), bottom + BLOCK, last_y) - y
    free = _on_the_line(motion, dx, dy)
    block = block_ahead(world, x, y, motion)
    shape = block.solid
    if shape == OPEN:
        return Leg(free.dx, free.dy, FIXTURE if block.holds >= WORMHOLE else NOTHING, 0)
    face = _face_entered(world, shape, left, bottom, x - left, y - bottom, motion)
    if face.meets != NOTHING:
        return face
    if shape != WALL:
        return up_to_slope(shape, x - left, y - bottom, motion, free)
    grazing = (x % BLOCK == 0 and motion.dx == 0) or (y % BLOCK == 0 and motion.dy == 0)
    return free if grazing else Leg(0, 0, BURIED, 0)


@kernel
def block_ahead(world: World, x: int, y: int, motion: Motion) -> Block:
    """A point on an edge is in the block that it heads into."""
    x, y = wrapped(world, x - int(motion.vx < 0), y - int(motion.vy < 0))
    return block_at(world, x, y)


@kernel
def _edge_behind(position: int, velocity: float) -> int:
    """The lower edge of that block, on one axis."""
    return (position - int(velocity < 0)) // BLOCK * BLOCK


@kernel
def _mirror(normal: int, x: float, y: float) -> tuple[float, float]:
    axis = normal % WEST
    if axis == EAST:
        return -x, y
    if axis == NORTH:
        return x, -y
    return (-y, -x) if axis < NORTH else (y, x)


@kernel
def off_rim(world: World, normal: int, motion: Motion) -> Motion:
    """The map's rim turns back what crosses it, or lets it slide along."""
    kept = -1 if world.edge_bounce else 0
    if normal == EAST:
        return Motion(motion.dx * kept, motion.dy, motion.vx * kept, motion.vy)
    return Motion(motion.dx, motion.dy * kept, motion.vx, motion.vy * kept)


@kernel
def off_wall(normal: int, motion: Motion, brake: float) -> Motion:
    vx, vy = _mirror(normal, single(motion.vx) * brake, single(motion.vy) * brake)
    dx, dy = _mirror(normal, single(motion.dx) * brake, single(motion.dy) * brake)
    return Motion(int(dx), int(dy), np.float64(vx), np.float64(vy))


@kernel
def nearest_click(clicks: float) -> int:
    return int(clicks + 0.5) if clicks >= 0 else int(clicks - 0.5)


@kernel
def _on_the_line(motion: Motion, dx: int, dy: int) -> Leg:
    """Shorten the axis that got farther, so that the leg keeps the move's direction."""
    if motion.dx != 0 and motion.dy != 0:
        share_x, share_y = dx / motion.dx, dy / motion.dy
        if share_x > share_y:
            dx = nearest_click(motion.dx * share_y)
        elif share_x < share_y:
            dy = nearest_click(motion.dy * share_x)
    return Leg(dx, dy, NOTHING, 0)


@kernel
def _covered(world: World, x: int, y: int, side: int) -> bool:
    x, y = wrapped(world, x, y)
    return not on_map(world, x, y) or block_at(world, x, y).solid & side != 0


@kernel
def _face_entered(
    world: World, shape: int, left: int, bottom: int, x: int, y: int, motion: Motion
) -> Leg:
    """The upright or level face that a point at (x, y) within a block is about to cross."""
    west = x == 0 and motion.vx > 0 and shape & SOLID_WEST != 0
    east = x == BLOCK and motion.vx < 0 and shape & SOLID_EAST != 0
    south = y == 0 and motion.vy > 0 and shape & SOLID_SOUTH != 0
    north = y == BLOCK and motion.vy < 0 and shape & SOLID_NORTH != 0
    # At a corner, a face that a neighbour covers cannot be the one.
    if west and not _covered(world, left - BLOCK, bottom, SOLID_EAST):
        return Leg(0, 0, FACE, WEST)
    if east and not _covered(world, left + BLOCK, bottom, SOLID_WEST):
        return Leg(0, 0, FACE, EAST)
    if south and not _covered(world, left, bottom - BLOCK, SOLID_NORTH):
        return Leg(0, 0, FACE, SOUTH)
    if north and not _covered(world, left, bottom + BLOCK, SOLID_SOUTH):
        return Leg(0, 0, FACE, NORTH)
    if (west or east) and (south or north):
        return Leg(0, 0, FACE, _diagonal(1 if east else -1, 1 if north else -1))
    return Leg(0, 0, NOTHING, 0)


@kernel
def _diagonal(sign_x: int, sign_y: int) -> int:
    return (NORTH if sign_y > 0 else SOUTH) - sign_x * sign_y * NORTH // 2


@separate_when(lambda _, world: world.has_slopes)
def up_to_slope(shape: int, x: int, y: int, motion: Motion, free: Leg) -> Leg:
    out_x = 1 if shape & SOLID_WEST else -1
    out_y = 1 if shape & SOLID_SOUTH else -1
    gap = out_x * (x - BLOCK // 2) + out_y * (y - BLOCK // 2)
    if gap < 0:
        return Leg(0, 0, BURIED, 0)
    if gap + out_x * free.dx + out_y * free.dy >= 0:
        return free
    if abs(motion.dx) >= abs(motion.dy):
        dx, dy = _close_gap(gap, out_x, out_y, motion.dy / motion.dx)
    else:
        dy, dx = _close_gap(gap, out_y, out_x, motion.dx / motion.dy)
    if dx == 0 and dy == 0:
        return Leg(0, 0, FACE, _diagonal(out_x, out_y))
    return Leg(dx, dy, NOTHING, 0)


@kernel
def _close_gap(gap: int, out_major: int, out_minor: int, ratio: float) -> tuple[int, int]:
    """Clicks along the move's major and minor axes that reach a slope without crossing it."""
    major = int(-gap / (out_major + out_minor * ratio))
    if gap + out_major * major + out_minor * int(major * ratio) < 0:
        major += out_major
    return major, int(major * ratio)
