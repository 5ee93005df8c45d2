"""Feelers: how far a ray from the ship goes before it enters a solid block."""

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.lanes import choose
from arena.maps.world import World, block_at, on_map
from arena.physics.wrap import wrap_x, wrap_y
from arena.senses.angles import unit_steps, unit_vector
from arena.units import CLICKS

OVERSTEP = 1.5  # clicks past the edge of a room, enough to land in the next block
_LONGEST = 100_000  # pixels, where the map wraps and one might never meet a wall


@kernel
def walk_rooms(world: World, x: int, y: int, length: float, angle: float) -> float:
    """From a point in clicks, as `wall_feeler`."""
    cosine, sine = unit_vector(angle)
    per_x, per_y = unit_steps(angle)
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
            shift_x, shift_y = wrap_x(world, tip_x) - tip_x, wrap_y(world, tip_y) - tip_y
            x, y, tip_x, tip_y = x + shift_x, y + shift_y, tip_x + shift_x, tip_y + shift_y
        block = block_at(world, tip_x, tip_y)
    return min(length, float(np.floor(clicks * (1 / CLICKS) + 0.5)))
