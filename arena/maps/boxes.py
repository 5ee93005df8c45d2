"""Whether a small box on the map is free of walls."""

from arena.jit.bits import bits_of
from arena.jit.compiling import kernel
from arena.jit.vectors import LANES, lanes_from
from arena.maps.views import BAND_BITS, UNTURNED, word_index
from arena.maps.world import World, blocks_in
from arena.units import BLOCK

_SMALL = (LANES - 1) * BLOCK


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
