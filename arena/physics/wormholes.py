"""Wormholes. A ship stops in one and leaves another in the next frame; a shot flies through."""

from arena.jit.compiling import kernel
from arena.jit.rng import below, uniform
from arena.jit.separate import separate
from arena.jit.structs import single
from arena.maps.world import WORMHOLE, World, block_at
from arena.physics.state import NEVER, NOBODY, GameState, Ship, offset_x, wormhole_at
from arena.units import CLICK_BITS

_RANDOM_EXIT_ODDS = 0.1


@separate
def open_wormholes(state: GameState, world: World) -> None:
    for index in range(world.wormhole_count):
        wormhole = wormhole_at(state, index)
        wormhole.exit, wormhole.held_until = _random_exit(state, world, NOBODY), 0


@kernel
def enters_wormhole(world: World, ship: Ship, index: int) -> bool:
    """For a hull point in this wormhole's block. The centre must have begun the frame in it."""
    block = block_at(world, ship.swept_from_x, ship.swept_from_y)
    around_centre = block.fixture if block.holds == WORMHOLE else NOBODY
    if around_centre != ship.wormhole_left:
        ship.wormhole_left = NOBODY
        if around_centre == index:
            ship.wormhole_entered = index
    return ship.wormhole_entered == index


@kernel
def exit_for_shots(state: GameState, world: World, index: int) -> int:
    """The wormhole itself, if shots now pass it by."""
    wormhole = wormhole_at(state, index)
    lapsed = world.wormholes_lapse and state.frame >= wormhole.held_until
    return index if lapsed else wormhole.exit


@separate
def warp(state: GameState, world: World, ship: Ship) -> None:
    entered = ship.wormhole_entered
    wormhole = wormhole_at(state, entered)
    if state.frame >= wormhole.held_until:
        aimed = uniform(state.rng, 0.0, 1.0) >= _RANDOM_EXIT_ODDS
        ahead = _exit_ahead(world, ship) if aimed else NOBODY
        wormhole.exit = ahead if ahead != NOBODY else _random_exit(state, world, entered)
    wormhole.held_until = state.frame + world.wormhole_frames
    ship.x, ship.y = world.wormholes[wormhole.exit].x, world.wormholes[wormhole.exit].y
    ship.wormhole_entered, ship.wormhole_left = NOBODY, wormhole.exit


@kernel
def _exit_ahead(world: World, ship: Ship) -> int:
    """The server's choice, by its own measure of being in line, which is no true distance."""
    entered = world.wormholes[ship.wormhole_entered]
    best, least = NOBODY, NEVER
    for index in range(world.wormhole_count):
        site = world.wormholes[index]
        # The server wraps both axes by the width.
        dx = single(offset_x(world, site.x - entered.x) >> CLICK_BITS)
        dy = single(offset_x(world, site.y - entered.y) >> CLICK_BITS)
        out_of_line = abs(int(ship.vy * dx + ship.vx * dy))
        is_exit = world.ways_out[index] and index != ship.wormhole_entered
        if is_exit and ship.vx * dx + ship.vy * dy >= 0 and out_of_line < least:
            best, least = index, out_of_line
    return best


@kernel
def _random_exit(state: GameState, world: World, other_than: int) -> int:
    while True:
        index = below(state.rng, world.wormhole_count)
        if world.ways_out[index] and index != other_than:
            return index
