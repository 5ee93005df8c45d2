"""Tables of the space around each block, which let most frames ignore the walls.

`clearances` and `rooms` measure that space. `wall_words` holds the walls as bits, for testing many
blocks at a time.

A ray sees the map turned or mirrored, so that it runs *ahead* and drifts *aside* no faster than
that. There is one such view for each eighth of the circle. A view is cut into bands that run ahead.
For every step along it, a band has a word with a bit for each solid block, from its own edge to
well beyond its other edge. So the words that a ray passes lie side by side in memory.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena import units
from arena.jit.compiling import INTERPRETED, entry_kernel, kernel
from arena.jit.lanes import Lanes
from arena.units import MAX_BLOCKS_A_SIDE

Mask = NDArray[np.bool_]
Counts = NDArray[np.int32]

_FARTHEST = 255  # half blocks
_WORTH_COMPILING = 10_000  # blocks; on a smaller map Python is done before a kernel is loaded

OCTANTS = 8
UNTURNED = 0  # the first, which sees the map as it is
BAND_BITS = 3  # a band is 2 ** this many blocks wide
_OVERHANG = 40  # blocks past the edges of the map that a view holds too, at least
_WORD_BITS = 32


def clearances(shapes: NDArray[np.uint8], obstacles: Mask, wraps: bool) -> NDArray[np.int16]:
    """Half blocks to the nearest obstacle, as the server's `Walldist_init` counts them.

    The table decides where a move is cut into legs, and so how it is rounded.
    """
    clearance = np.full(shapes.shape, min(_FARTHEST, 2 * min(shapes.shape)), np.int16)
    if not wraps:
        clearance[[0, -1], :] = clearance[:, [0, -1]] = 2
    for dx, dy in ((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)):
        # Without wrap, what rolls over an edge lands on the rim, whose clearance is lower already.
        beside, shape = (np.roll(table, (-dy, -dx), (0, 1)) for table in (obstacles, shapes))
        turned_away = units.SOLID_EAST if dx > 0 else units.SOLID_WEST
        turned_away |= units.SOLID_NORTH if dy > 0 else units.SOLID_SOUTH
        # The open corner of a slope gives half a block more.
        distance = 2 + (shape[beside] == turned_away) * abs(dx * dy)
        clearance[beside] = np.minimum(clearance[beside], distance)
    while True:
        nearest = clearance
        for axis in (0, 1):
            either_side = np.minimum(np.roll(nearest, 1, axis), np.roll(nearest, -1, axis))
            nearest = np.minimum(nearest, either_side)
        if (nearest + 2 >= clearance).all():
            clearance[obstacles] = 0
            return clearance
        clearance = np.minimum(clearance, nearest + 2)


def rooms(obstacles: Mask) -> tuple[Counts, NDArray[np.int32]]:
    """Large open rectangles, as left, bottom, right and top, and each block's choice among them.

    Room 0 is empty, and belongs to the obstacles.
    """
    bounds = np.zeros((obstacles.size + 1, 4), np.int32)
    choice = np.zeros(obstacles.shape, np.int32)
    lay_out: Any = _lay_out_rooms
    if obstacles.size < _WORTH_COMPILING and not INTERPRETED:
        lay_out = lay_out.py_func
    count = lay_out(running_sums(obstacles), bounds, choice, np.zeros_like(choice))
    return bounds[:count], choice


def running_sums(mask: Mask) -> Counts:
    """How many are marked below and to the left of each corner between blocks."""
    return np.pad(mask, ((1, 0), (1, 0))).cumsum(0, np.int32).cumsum(1, np.int32)


@entry_kernel
def _lay_out_rooms(sums: Counts, bounds: Counts, choice: Counts, area: Counts) -> int:
    """Grow a room from each block that has none yet. A block takes the largest that covers it."""
    rows, columns = choice.shape

    def is_open(left: int, bottom: int, right: int, top: int) -> bool:
        if left < 0 or bottom < 0 or right > columns or top > rows:
            return False
        return bool(sums[top, right] + sums[bottom, left] == sums[top, left] + sums[bottom, right])

    count = 1
    for row in range(rows):
        for column in range(columns):
            if area[row, column] or not is_open(column, row, column + 1, row + 1):
                continue
            left, bottom, right, top, size = column, row, column + 1, row + 1, 0
            while size < (right - left) * (top - bottom):
                size = (right - left) * (top - bottom)
                left -= is_open(left - 1, bottom, right, top)
                bottom -= is_open(left, bottom - 1, right, top)
                right += is_open(left, bottom, right + 1, top)
                top += is_open(left, bottom, right, top + 1)
            bounds[count, 0], bounds[count, 1] = left, bottom
            bounds[count, 2], bounds[count, 3] = right, top
            for y in range(bottom, top):
                for x in range(left, right):
                    if area[y, x] < size:
                        area[y, x], choice[y, x] = size, count
            count += 1
    return count


def view_side(blocks: int) -> int:
    """All views are squares of one size, which is a whole number of bands."""
    return blocks + _OVERHANG + -(blocks + _OVERHANG) % (1 << BAND_BITS)


MAX_WORDS = OCTANTS * view_side(MAX_BLOCKS_A_SIDE) ** 2 >> BAND_BITS


@kernel
def orientation(octant: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Whether its rays run east, whether they run north, and whether ahead is along x."""
    return (octant + 2) & 4 == 0, octant < 4, (octant + 1) & 2 == 0


@kernel
def word_index(side: int, octant: Lanes, band: Lanes, step: Lanes) -> Lanes:
    return (octant * (side >> BAND_BITS) + band) * side + step


def wall_words(solid: NDArray[np.bool_], wraps: bool) -> NDArray[np.int32]:
    """Of all views."""
    side, views = view_side(max(solid.shape)), []
    for east, north, level in map(getattr(orientation, "py_func", orientation), range(OCTANTS)):
        mirrored = solid[:: 1 if north else -1, :: 1 if east else -1]
        view = (mirrored if level else mirrored.T).astype(np.int32)
        beyond = (0, side + _WORD_BITS - 1 - view.shape[0]), (0, side - view.shape[1])
        words = np.pad(view, beyond, "wrap" if wraps else "constant")
        for bits in 2 ** np.arange(_WORD_BITS.bit_length() - 1, dtype=np.int32):
            words = words[:-bits] | words[bits:] << bits
        views.append(words[:: 1 << BAND_BITS])
    return np.ravel(views)
