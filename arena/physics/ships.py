"""A ship's own part of a frame: respawning, turning, thrust and moving."""

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.rng import below, uniform
from arena.jit.structs import single
from arena.maps.world import World, block_at, well_inside
from arena.physics.hull import HULL_REACH, move_near_wall, turn_near_wall, wrap_heading
from arena.physics.state import COSINES, SINES, UNHARMED, Duel, Ship
from arena.units import CLICKS, FUEL_UNIT, HEADINGS

EXACT_TURN_SPEED = 64  # with no resistance, a pointer move of n then turns n headings


@kernel
def fly(ship: Ship, world: World) -> None:
    room = block_at(world, ship.x, ship.y).room
    in_the_open = well_inside(room, ship.x, ship.y, HULL_REACH)
    heading = _steer(ship)
    if in_the_open:
        ship.heading = heading
    else:
        turn_near_wall(ship, world, heading)
    _thrust(ship)
    weigh(ship, world)
    ship.swept_from_x, ship.swept_from_y = ship.x, ship.y
    dx, dy = int(ship.vx * single(CLICKS)), int(ship.vy * single(CLICKS))
    if in_the_open and well_inside(room, ship.x + dx, ship.y + dy, HULL_REACH):
        ship.x += dx
        ship.y += dy
    else:
        move_near_wall(ship, world, dx, dy)


@kernel
def _steer(ship: Ship) -> int:
    """Apply pointer and keys, and return the heading that the hull should turn to."""
    pointer = single(ship.controls.pointer) * ship.turn_speed * single(1 / EXACT_TURN_SPEED)
    keys = ship.turn_speed * single(ship.controls.turn_key)
    if ship.turn_resistance == 0:
        turn = keys - min(max(pointer, single(-5 * HEADINGS)), single(5 * HEADINGS))
    else:
        if pointer != 0:
            size = min(max(abs(pointer), single(4)), single(EXACT_TURN_SPEED))
            ship.turn_rate -= size if pointer > 0 else -size
        turn = ship.turn_rate = (ship.turn_rate + keys) * ship.turn_resistance
    ship.fine_heading = wrap_heading(ship.fine_heading + turn)
    return int(ship.fine_heading + single(0.5)) & (HEADINGS - 1)


@kernel
def _thrust(ship: Ship) -> None:
    if ship.controls.thrust and ship.fuel > 0:
        ship.vx += ship.power * COSINES[ship.heading] / ship.mass
        ship.vy += ship.power * SINES[ship.heading] / ship.mass
        ship.fuel = max(0, ship.fuel - int(single(ship.power * 0.0008) * single(FUEL_UNIT)))


@kernel
def weigh(ship: Ship, world: World) -> None:
    ship.mass = world.ship_mass + ship.fuel * 0.005 / FUEL_UNIT


@rare_kernel
def spawn(duel: Duel, world: World, side: int, fuel: int) -> None:
    """Put a ship at rest on a base: its own, or any that is not the other ship's."""
    ship = duel.ships[side]
    if not duel.fixed_bases:
        other = duel.ships[1 - side].home
        ship.home = (other + 1 + below(duel.rng, world.start_count - 1)) % world.start_count
    start = world.starts[ship.home]
    ship.alive, ship.fate = True, UNHARMED
    ship.x = ship.swept_from_x = start.x
    ship.y = ship.swept_from_y = start.y
    ship.vx = ship.vy = ship.turn_rate = 0
    ship.fine_heading = ship.heading = start.heading
    ship.controls.thrust = ship.controls.fire = False
    ship.fuel = fuel
    weigh(ship, world)


@rare_kernel
def respawn(duel: Duel, world: World, side: int) -> None:
    refill = world.initial_fuel + int(uniform(duel.rng, 0.0, 0.2 * world.initial_fuel))
    spawn(duel, world, side, max(int(0.9 * duel.ships[side].fuel), refill))
