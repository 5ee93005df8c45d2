"""Positions and distances on a map whose opposite edges may be joined. All are in clicks."""

from arena.jit.compiling import kernel
from arena.jit.lanes import choose
from arena.maps.world import World
from arena.units import CLICK_BITS


@kernel
def wrap_x(world: World, x: int) -> int:
    """The place on the map of a point less than a map's width beyond it."""
    return _within(x, 0, world.width - 1, world.width) if world.wraps else x


@kernel
def wrap_y(world: World, y: int) -> int:
    return _within(y, 0, world.height - 1, world.height) if world.wraps else y


@kernel
def offset_x(world: World, dx: int) -> int:
    """The short way between two points on the map that are `dx` apart."""
    return _within(dx, -(world.width >> 1), world.width >> 1, world.width) if world.wraps else dx


@kernel
def offset_y(world: World, dy: int) -> int:
    return _within(dy, -(world.height >> 1), world.height >> 1, world.height) if world.wraps else dy


@kernel
def _within(value: int, low: int, high: int, size: int) -> int:
    wrapped: int = value + choose(value < low, size, choose(value > high, -size, 0))
    return wrapped


@kernel
def pixel_offset(world: World, from_x: int, from_y: int, to_x: int, to_y: int) -> tuple[int, int]:
    """The short way in pixels, between the whole pixels that two points are in."""
    dx = ((to_x >> CLICK_BITS) - (from_x >> CLICK_BITS)) << CLICK_BITS
    dy = ((to_y >> CLICK_BITS) - (from_y >> CLICK_BITS)) << CLICK_BITS
    return offset_x(world, dx) >> CLICK_BITS, offset_y(world, dy) >> CLICK_BITS
