"""A ship's own part of a frame: turning, shield, fuel, thrust, gravity, friction and moving."""

from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.jit.structs import single, unsigned
from arena.maps.world import WORMHOLE, World, block_at, friction_at, gravity_at, well_inside
from arena.physics.fuel import refuel, spend, weigh
from arena.physics.hull import HULL_REACH, move_near_wall, turn_near_wall, wrap_heading
from arena.physics.state import COSINES, NOBODY, SINES, GameState, Ship
from arena.physics.wormholes import warp
from arena.units import CLICKS, EXACT_TURN_SPEED, FUEL_UNIT, HEADINGS

SHIELD_FUEL = 51  # in each frame
_LONGEST_TURN = 5 * HEADINGS


@kernel
def fly(state: GameState, world: World, ship: Ship, plain: bool) -> None:
    block = block_at(world, ship.x, ship.y)
    in_the_open = well_inside(block.room, ship.x, ship.y, HULL_REACH) & (block.holds < WORMHOLE)
    heading = _steer(ship)
    if in_the_open:
        ship.heading = heading
    else:
        turn_near_wall(state, world, ship, heading)
    if not plain and ship.shielded | (world.station_count > 0) | (ship.wormhole_entered != NOBODY):
        use_equipment(state, world, ship)
    _thrust(ship)
    weigh(ship, world)
    if not plain and world.has_forces:
        _feel_forces(ship, world)
    else:
        ship.vx, ship.vy = ship.vx + ship.thrust_x, ship.vy + ship.thrust_y
    ship.swept_from_x, ship.swept_from_y = ship.x, ship.y
    dx, dy = int(ship.vx * single(CLICKS)), int(ship.vy * single(CLICKS))
    if in_the_open & well_inside(block.room, ship.x + dx, ship.y + dy, HULL_REACH):
        ship.x += dx
        ship.y += dy
    else:
        move_near_wall(state, world, ship, dx, dy)


@kernel
def _steer(ship: Ship) -> int:
    """Apply pointer and keys, and return the heading that the hull should turn to."""
    is_exact = ship.turn_speed == EXACT_TURN_SPEED and ship.turn_resistance == 0
    by_pointer = ship.controls.turn_key == 0 and abs(ship.controls.pointer) <= _LONGEST_TURN
    if is_exact and by_pointer and ship.fine_heading == ship.heading:  # as a pilot turns
        ship.fine_heading = heading = (ship.heading - ship.controls.pointer) & (HEADINGS - 1)
        return heading
    pointer = single(ship.controls.pointer) * ship.turn_speed * single(1 / EXACT_TURN_SPEED)
    keys = ship.turn_speed * single(ship.controls.turn_key)
    if ship.turn_resistance == 0:
        turn = keys - min(max(pointer, single(-_LONGEST_TURN)), single(_LONGEST_TURN))
    else:
        if pointer != 0:
            size = min(max(abs(pointer), single(4)), single(EXACT_TURN_SPEED))
            ship.turn_rate -= size if pointer > 0 else -size
        turn = ship.turn_rate = (ship.turn_rate + keys) * ship.turn_resistance
    ship.fine_heading = wrap_heading(ship.fine_heading + turn)
    return int(ship.fine_heading + single(0.5)) & (HEADINGS - 1)


@kernel
def _thrust(ship: Ship) -> None:
    ship.thrust_x = ship.thrust_y = 0
    if ship.controls.thrust & (ship.fuel > 0):
        ship.thrust_x = ship.power * COSINES[unsigned(ship.heading)] / ship.mass
        ship.thrust_y = ship.power * SINES[unsigned(ship.heading)] / ship.mass
        spend(ship, int(single(ship.power * 0.0008) * single(FUEL_UNIT)))


@kernel
def _feel_forces(ship: Ship, world: World) -> None:
    gravity_x, gravity_y = gravity_at(world, ship.x, ship.y)
    vx, vy = ship.vx + (ship.thrust_x + gravity_x), ship.vy + (ship.thrust_y + gravity_y)
    kept = single(1) - friction_at(world, ship.x, ship.y)
    cosine, sine = COSINES[world.coriolis_heading], SINES[world.coriolis_heading]
    ship.vx, ship.vy = kept * (vx * cosine + vy * sine), kept * (vy * cosine - vx * sine)


@kernel
def work_shield_key(state: GameState, world: World, ship: Ship) -> None:
    """Raise or lower the shield. Where only a starting shield exists, a tap ends it early."""
    held = ship.controls.shield
    if ship.shielded and not held and (world.allow_shields or ship.shield_was_held):
        ship.shielded = False
        ship.gun_ready_at = state.frame + world.fire_repeat
    ship.shielded |= held & world.allow_shields
    ship.shield_was_held = held


@separate
def use_equipment(state: GameState, world: World, ship: Ship) -> None:
    """The shield, a fuel station and a wormhole, in the server's order."""
    if ship.shielded and not world.allow_shields:
        ship.shield_frames -= 1
        ship.shielded = ship.shield_frames > 0
    spend(ship, SHIELD_FUEL * ship.shielded)
    if ship.controls.refuel and world.station_count > 0:
        refuel(state, world, ship)
    else:
        ship.station = NOBODY
    ship.shielded &= ship.fuel > 0
    if ship.wormhole_entered != NOBODY:
        warp(state, world, ship)
