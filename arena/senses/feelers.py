"""Feelers: how far a ray from the ship goes before it enters a solid block.

`walk_rooms` takes one ray a room at a time, and each step waits for the last. `scan_fan` gives the
same results for sixteen rays at once. It tests each against the blocks of 32 steps together, in
the view of the map that `maps/tables.py` gives it. The rays are taken a little too thick. That, and
the shapes of the rooms, can matter only to a ray that ends beside the corner of a block. Those few
are walked, as are those that leave the map.
"""

from typing import Annotated, NamedTuple

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.instructions import bits_of, lowest_bit
from arena.jit.lanes import (
    LANES,
    Lanes,
    as_float,
    as_whole,
    choose,
    flags_of,
    floored,
    gather,
    greatest,
    lane_numbers,
    lanes_from,
    least,
    store_lanes,
)
from arena.jit.separate import separate
from arena.jit.structs import LINE, Int32, Row, Struct
from arena.maps.tables import BAND_BITS, OCTANTS, orientation, word_index
from arena.maps.world import World, block_at, on_map, wrapped
from arena.senses.angles import COSECANTS, DIRECTIONS, SECANTS, direction_index, unit_vector
from arena.units import BLOCK, CLICKS

OVERSTEP = 1.5  # clicks past the edge of a room, enough to land in the next block
_LONGEST = 100_000  # pixels, where the map wraps and one might never meet a wall
_FRACTION_BITS = 21  # of a distance aside, which is in blocks
_WHOLE = 1 << _FRACTION_BITS
_THICKNESS = int((OVERSTEP + 0.75) / BLOCK * _WHOLE)  # on each side; the drift's rounding adds 0.5
_STEPS = 2 * LANES
_FARTHEST = 1 << 30  # clicks

# By a ray's slant, which is how many directions it lies off the one straight ahead.
_SLANTS = DIRECTIONS // OCTANTS
_PER_AHEAD, _PER_ASIDE = SECANTS[: _SLANTS + 1], COSECANTS[: _SLANTS + 1]
_PER_CLICK = np.column_stack([_PER_AHEAD, _PER_ASIDE]).ravel()
_DRIFTS = np.rint(_WHOLE * _PER_AHEAD / _PER_ASIDE).astype(np.int32)

ForEachRay = Annotated[Row[Int32], LANES]


@kernel
def walk_rooms(world: World, x: int, y: int, length: float, angle: float) -> float:
    """From a point in clicks, as `wall_feeler`."""
    cosine, sine = unit_vector(angle)
    per_x, per_y = SECANTS[direction_index(angle)], COSECANTS[direction_index(angle)]
    clicks = 0.0
    block = block_at(world, x, y)
    while not block.solid:  # cross a whole room at each step
        room = block.room
        to_side = choose(cosine > 0, room.right - x, x - room.left)
        to_end = choose(sine > 0, room.top - y, y - room.bottom)
        clicks = min((to_side + OVERSTEP) * per_x, (to_end + OVERSTEP) * per_y)
        if block.walled_in:
            break
        tip_x, tip_y = x + int(clicks * cosine), y + int(clicks * sine)
        if clicks >= length * CLICKS:
            return length
        if not on_map(world, tip_x, tip_y):
            if not world.wraps or clicks > _LONGEST * CLICKS:
                return length
            on_x, on_y = wrapped(world, tip_x, tip_y)
            x, y, tip_x, tip_y = x + on_x - tip_x, y + on_y - tip_y, on_x, on_y
        block = block_at(world, tip_x, tip_y)
    return min(length, float(np.floor(clicks * (1 / CLICKS) + 0.5)))


class Stretch(Struct):
    """`LANES` steps of each ray, measured from the edge of the band that they begin in."""

    word: ForEachRay
    entry: ForEachRay  # of its lower side
    lowest: ForEachRay


class Fan(Struct, unit=LINE):
    direction: ForEachRay  # as `direction_index` gives it
    reach: Annotated[Row[float], LANES]
    # The rest is room to work in, where one ray's numbers can be picked out.
    near: Stretch
    far: Stretch
    drift: ForEachRay
    end: ForEachRay  # twice the steps that it is free for, plus 1 if it then meets a block's flank
    was_hidden: bool  # the enemy, when last looked for; if not, one feeler will likely do


class Rays(NamedTuple):
    octant: Lanes
    slant: Lanes
    drift: Lanes  # aside, in each step
    ahead: Lanes  # where they start, in clicks
    aside: Lanes


class Progress(NamedTuple):
    step: Lanes
    entry: Lanes  # where it begins that step; the first begins behind the ship
    lowest: Lanes  # no block below this is in its way


@separate
def scan_fan(fan: Fan, world: World, x: int, y: int, length: float, wanted: int) -> None:
    """Find the `reach` of each ray that has its bit in `wanted`.

    They start from the centre of a pixel, in an open block that is not walled in.
    """
    rays = _aim(world, x, y, lanes_from(fan.direction, 0))
    progress, end, off_map = _scan(fan, world, rays, wanted, length * CLICKS)
    clicks, at_corner = _measure(rays, progress, end)
    pixels = least(floored(clicks * (1 / CLICKS) + 0.5), length)
    is_clear = (end >= 2 * _STEPS) | (clicks >= length * CLICKS)
    store_lanes(fan.reach, choose(is_clear, length, pixels))
    walked = wanted & (off_map | at_corner)
    while walked:
        ray, walked = lowest_bit(walked), walked & (walked - 1)
        fan.reach[ray] = walk_rooms(world, x, y, length, fan.direction[ray] * (360 / DIRECTIONS))


@kernel
def _aim(world: World, x: int, y: int, direction: Lanes) -> Rays:
    octant, within = direction // _SLANTS, direction & (_SLANTS - 1)
    slant = choose(octant & 1 == 0, within, _SLANTS - within)
    east, north, level = orientation(octant)
    across, up = choose(east, x, world.width - x), choose(north, y, world.height - y)
    ahead, aside = choose(level, across, up), choose(level, up, across)
    return Rays(octant, slant, gather(_DRIFTS, slant), ahead, aside)


@kernel
def _scan(
    fan: Fan, world: World, rays: Rays, pending: int, limit: float
) -> tuple[Progress, Lanes, int]:
    """Each ray's last steps, how it ends in them, and bits for those that left the map first."""
    step, level = rays.ahead // BLOCK, orientation(rays.octant)[2]
    behind = as_float(rays.ahead - step * BLOCK) * as_float(rays.drift)
    entry = as_whole((as_float(rays.aside) * _WHOLE - behind) * (1 / BLOCK))
    lowest, off_map = rays.aside // BLOCK << _FRACTION_BITS, 0
    store_lanes(fan.drift, rays.drift)
    while True:
        middle = entry + LANES * rays.drift
        _lay_out(fan.near, world, rays, Progress(step, entry, lowest))
        _lay_out(fan.far, world, rays, Progress(step + LANES, middle, middle - _THICKNESS))
        _find_ends(fan, world, pending, limit > (LANES - 1) * BLOCK)
        end, covered = lanes_from(fan.end, 0), (step + _STEPS) * BLOCK - rays.ahead
        pending &= bits_of((end >= 2 * _STEPS) & (covered <= int(min(limit, _FARTHEST))))
        if not pending:
            return Progress(step, entry, lowest), end, off_map
        goes_on = flags_of(pending)
        step = choose(goes_on, step + _STEPS, step)
        entry = choose(goes_on, entry + _STEPS * rays.drift, entry)
        lowest = choose(goes_on, entry - _THICKNESS, lowest)
        off_map |= bits_of(step >= choose(level, world.columns, world.rows))
        off_map |= bits_of(lowest >> _FRACTION_BITS >= choose(level, world.rows, world.columns))
        pending &= ~off_map


@kernel
def _lay_out(stretch: Stretch, world: World, rays: Rays, start: Progress) -> None:
    band = start.lowest >> _FRACTION_BITS + BAND_BITS
    edge = band << _FRACTION_BITS + BAND_BITS
    store_lanes(stretch.word, word_index(world.view_side, rays.octant, band, start.step))
    store_lanes(stretch.entry, start.entry - edge - _THICKNESS)
    store_lanes(stretch.lowest, start.lowest - edge)


@kernel
def _find_ends(fan: Fan, world: World, rays: int, reach_far: bool) -> None:
    while rays:
        ray, rays = lowest_bit(rays), rays & (rays - 1)
        hits, head_on = _test(fan.near, world, ray, fan.drift[ray])
        far_hits, far_head_on = _test(fan.far, world, ray, fan.drift[ray]) if reach_far else (0, 0)
        free = lowest_bit(hits | far_hits << LANES | 1 << _STEPS)
        fan.end[ray] = 2 * free + 1 - ((head_on | far_head_on << LANES) >> free & 1)


@kernel
def _test(stretch: Stretch, world: World, ray: int, drift: int) -> tuple[int, int]:
    """Bits for the steps in which one ray is in a solid block, and for those that begin in one."""
    entries = lane_numbers() * drift + stretch.entry[ray]
    first = greatest(entries, stretch.lowest[ray]) >> _FRACTION_BITS
    last = entries + drift + 2 * _THICKNESS >> _FRACTION_BITS
    solid = lanes_from(world.wall_words, stretch.word[ray])
    return bits_of(solid & (2 << last) - (1 << first) != 0), bits_of(solid & 1 << first != 0)


@kernel
def _measure(rays: Rays, progress: Progress, end: Lanes) -> tuple[Lanes, int]:
    """Clicks to the wall, and bits for the rays that meet it beside a corner."""
    free, on_flank = end >> 1, end & 1
    entry = progress.entry + free * rays.drift
    to_front = (progress.step + free) * BLOCK - rays.ahead
    to_flank = ((greatest(entry, progress.lowest) >> _FRACTION_BITS) + 1) * BLOCK - rays.aside
    to_wall = as_float(choose(on_flank != 0, to_flank, to_front)) + OVERSTEP
    at_corner = _is_at_corner(entry) | (_is_at_corner(entry + rays.drift) & (on_flank != 0))
    clicks = to_wall * gather(_PER_CLICK, 2 * rays.slant + on_flank)
    return clicks, bits_of(at_corner & (free < _STEPS))


@kernel
def _is_at_corner(aside: Lanes) -> Lanes:
    return (aside + _THICKNESS) & (_WHOLE - 1) <= 2 * _THICKNESS
