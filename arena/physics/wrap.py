"""Positions and distances on a map whose opposite edges may be joined. All are in clicks."""

from arena.jit.compiling import kernel
from arena.maps.world import World
from arena.units import CLICK_BITS


@kernel
def wrap_x(world: World, x: int) -> int:
    """The place on the map of a point less than a map's width beyond it."""
    return x + world.width * world.wraps * (int(x < 0) - int(x >= world.width))


@kernel
def wrap_y(world: World, y: int) -> int:
    return y + world.height * world.wraps * (int(y < 0) - int(y >= world.height))


@kernel
def offset_x(world: World, dx: int) -> int:
    """The short way between two points on the map that are `dx` apart."""
    return dx + world.width * world.wraps * (int(2 * dx < -world.width) - int(2 * dx > world.width))


@kernel
def offset_y(world: World, dy: int) -> int:
    height = world.height
    return dy + height * world.wraps * (int(2 * dy < -height) - int(2 * dy > height))


@kernel
def pixel_offset(world: World, from_x: int, from_y: int, to_x: int, to_y: int) -> tuple[int, int]:
    """The short way in pixels, between the whole pixels that two points are in."""
    dx = ((to_x >> CLICK_BITS) - (from_x >> CLICK_BITS)) << CLICK_BITS
    dy = ((to_y >> CLICK_BITS) - (from_y >> CLICK_BITS)) << CLICK_BITS
    return offset_x(world, dx) >> CLICK_BITS, offset_y(world, dy) >> CLICK_BITS
