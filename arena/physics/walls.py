"""A point against the walls.

A move is cut into legs, each of which ends at a block's edge or at a wall, on a whole click.
The server cuts and rounds in the same places, so a bounce lands on the same click as there.
"""

from typing import NamedTuple

from arena.jit.compiling import kernel, rare_kernel
from arena.maps.world import World, block_at, on_map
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

NOTHING, FACE, RIM, BURIED = range(4)
MAX_STALLS = 5  # legs in a row that go nowhere


class Motion(NamedTuple):
    """What is left of a move, and the velocity, which can point somewhere when nothing is."""

    dx: int
    dy: int
    vx: float
    vy: float


class Leg(NamedTuple):
    dx: int
    dy: int
    meets: int  # a leg that meets something has no length
    normal: int  # of what it meets: a heading into open space


@kernel
def stride(motion: Motion, half_blocks: int) -> Leg:
    """As much of the move as fits in that many half blocks on both axes."""
    reach, longer = half_blocks * BLOCK // 2, max(abs(motion.dx), abs(motion.dy))
    if longer <= reach:
        return Leg(motion.dx, motion.dy, NOTHING, 0)
    return Leg(int(motion.dx * reach / longer), int(motion.dy * reach / longer), NOTHING, 0)


@rare_kernel
def next_leg(world: World, x: int, y: int, motion: Motion) -> Leg:
    if not on_map(world, x, y):
        return Leg(0, 0, BURIED, 0)
    clearance = block_at(world, x, y).clearance
    if clearance > 2:
        return stride(motion, clearance - 2)
    width, height = world.columns * BLOCK, world.rows * BLOCK
    if (x == 0 and motion.vx < 0) or (x == width - 1 and motion.vx > 0):
        return Leg(0, 0, RIM, EAST)
    if (y == 0 and motion.vy < 0) or (y == height - 1 and motion.vy > 0):
        return Leg(0, 0, RIM, NORTH)
    # A point on an edge is in the block that it heads into.
    left = (x - int(motion.vx < 0)) // BLOCK * BLOCK
    bottom = (y - int(motion.vy < 0)) // BLOCK * BLOCK
    free = _on_the_line(
        motion,
        min(max(x + motion.dx, left), left + BLOCK, width - 1) - x,
        min(max(y + motion.dy, bottom), bottom + BLOCK, height - 1) - y,
    )
    shape = block_at(world, left, bottom).solid
    if shape == OPEN:
        return free
    face = _face_entered(world, left, bottom, x - left, y - bottom, motion)
    if face.meets != NOTHING:
        return face
    if shape != WALL:
        return _up_to_slope(shape, x - left, y - bottom, motion, free)
    grazing = (x % BLOCK == 0 and motion.dx == 0) or (y % BLOCK == 0 and motion.dy == 0)
    return free if grazing else Leg(0, 0, BURIED, 0)


@rare_kernel
def path_is_clear(world: World, x: int, y: int, motion: Motion) -> bool:
    stalls = 0
    while stalls < MAX_STALLS:
        leg = next_leg(world, x, y, motion)
        if leg.meets != NOTHING:
            return False
        x, y = x + leg.dx, y + leg.dy
        motion = Motion(motion.dx - leg.dx, motion.dy - leg.dy, motion.vx, motion.vy)
        if motion.dx == 0 and motion.dy == 0:
            return True
        stalls = stalls + 1 if leg.dx == 0 and leg.dy == 0 else 0
    return False


@kernel
def _nearest_click(clicks: float) -> int:
    return int(clicks + 0.5) if clicks >= 0 else int(clicks - 0.5)


@kernel
def _on_the_line(motion: Motion, dx: int, dy: int) -> Leg:
    """Shorten the axis that got farther, so that the leg keeps the move's direction."""
    if motion.dx != 0 and motion.dy != 0:
        share_x, share_y = dx / motion.dx, dy / motion.dy
        if share_x > share_y:
            dx = _nearest_click(motion.dx * share_y)
        elif share_x < share_y:
            dy = _nearest_click(motion.dy * share_x)
    return Leg(dx, dy, NOTHING, 0)


@kernel
def _covered(world: World, x: int, y: int, side: int) -> bool:
    return not on_map(world, x, y) or block_at(world, x, y).solid & side != 0


@rare_kernel
def _face_entered(world: World, left: int, bottom: int, x: int, y: int, motion: Motion) -> Leg:
    """The upright or level face that a point at (x, y) within a block is about to cross."""
    shape = block_at(world, left, bottom).solid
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


@rare_kernel
def _up_to_slope(shape: int, x: int, y: int, motion: Motion, free: Leg) -> Leg:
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
