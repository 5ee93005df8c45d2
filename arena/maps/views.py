"""The walls of a map as bits, for testing many blocks at a time.

A ray sees the map turned or mirrored, so that it runs *ahead* and drifts *aside* no faster than
that. There is one such view for each eighth of the circle. A view is cut into bands that run ahead.
For every step along it, a band has a word with a bit for each solid block, from its own edge to
well beyond its other edge. So the words that a ray passes lie side by side in memory.
"""

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.lanes import Lanes
from arena.units import MAX_BLOCKS_A_SIDE

OCTANTS = 8
UNTURNED = 0  # the first, which sees the map as it is
BAND_BITS = 3  # a band is 2 ** this many blocks wide
_OVERHANG = 40  # blocks past the edges of the map that a view holds too, at least
_WORD_BITS = 32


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
