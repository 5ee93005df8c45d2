"""A ship's own part of a frame: turning, shield, thrust, gravity, friction, moving and fuel."""

import math

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.separate import separate_when
from arena.jit.structs import single, unsigned
from arena.maps.options import MAX_TANK
from arena.maps.world import (
    NO_TEAM,
    STATION,
    WORMHOLE,
    Site,
    World,
    block_at,
    friction_at,
    on_map,
    short_way,
    well_inside,
    wrapped,
)
from arena.physics.fixtures import warp
from arena.physics.hull import HULL_REACH, move_near_wall, turn_near_wall, wrap_heading
from arena.physics.state import COSINES, NOBODY, SINES, GameState, Ship, station_at
from arena.units import BLOCK, CLICK_BITS, CLICKS, EXACT_TURN_SPEED, FUEL_MASS, FUEL_UNIT, HEADINGS

SHIELD_FUEL = 51  # in each frame
_LONGEST_TURN = 5 * HEADINGS

FULL_TANK = MAX_TANK * FUEL_UNIT
STATION_START = 20 * FUEL_UNIT
_STATION_FULL = 500 * FUEL_UNIT
_STATION_GAIN = 0.06 * FUEL_UNIT  # in each frame, for each ship in the game
_FLOW = 5 * FUEL_UNIT  # from a station to a ship in each frame
_REACH = 90 * CLICKS
_REACH_BLOCKS = 3


@kernel
def fly(state: GameState, world: World, ship: Ship) -> None:
    block = block_at(world, ship.x, ship.y)
    in_the_open = well_inside(block.room, ship.x, ship.y, HULL_REACH) & (block.holds < WORMHOLE)
    heading = _steer(ship)
    if in_the_open:
        ship.heading = heading
    else:
        turn_near_wall(state, world, ship, heading)
    if ship.shielded | (world.station_count > 0) | (ship.wormhole_entered != NOBODY):
        use_equipment(state, world, ship)
    _thrust(ship)
    weigh(ship, world)
    if world.has_forces:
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


@rare_kernel
def _feel_forces(ship: Ship, world: World) -> None:
    here = block_at(world, ship.x, ship.y)
    vx, vy = ship.vx + (ship.thrust_x + here.gravity_x), ship.vy + (ship.thrust_y + here.gravity_y)
    kept = single(1) - friction_at(world, ship.x, ship.y)
    cosine, sine = COSINES[world.coriolis_heading], SINES[world.coriolis_heading]
    ship.vx, ship.vy = kept * (vx * cosine + vy * sine), kept * (vy * cosine - vx * sine)


@rare_kernel
def work_shield_key(state: GameState, world: World, ship: Ship) -> None:
    """Raise or lower the shield. Where only a starting shield exists, a tap ends it early."""
    held = ship.controls.shield
    if ship.shielded and not held and (world.allow_shields or ship.shield_was_held):
        ship.shielded = False
        ship.gun_ready_at = state.frame + world.fire_repeat
    ship.shielded |= held & world.allow_shields
    ship.shield_was_held = held


@separate_when(lambda _, world: world.has_shields or world.station_count or world.wormhole_count)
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


@kernel
def spend(ship: Ship, fuel: int) -> None:
    ship.fuel = max(0, ship.fuel - fuel)


@kernel
def weigh(ship: Ship, world: World) -> None:
    ship.mass = world.ship_mass + ship.fuel * FUEL_MASS / FUEL_UNIT


@separate_when(lambda _, world: world.station_count)
def refuel(state: GameState, world: World, ship: Ship) -> None:
    """Draw from the nearest station, and stay with it until it is dry or out of reach."""
    index = ship.station if ship.station != NOBODY else _nearest_station(world, ship)
    ship.station = NOBODY
    if index == NOBODY or ship.fuel >= FULL_TANK:
        return
    site, station = world.stations[index], station_at(state, index)
    if _distance(world, ship, site) > _REACH or site.team not in (NO_TEAM, ship.team):
        return
    gained = (state.frame - station.counted_at) * int(state.ship_count * _STATION_GAIN)
    stock = min(_STATION_FULL, station.fuel + gained)
    station.fuel, station.counted_at = max(0, stock - _FLOW), state.frame
    ship.fuel = min(FULL_TANK, ship.fuel + stock - station.fuel)
    if station.fuel > 0 and ship.fuel <= FULL_TANK - _FLOW:
        ship.station = index


@kernel
def _nearest_station(world: World, ship: Ship) -> int:
    nearest = (math.inf, NOBODY)
    for columns in range(-_REACH_BLOCKS, _REACH_BLOCKS + 1):
        for rows in range(-_REACH_BLOCKS, _REACH_BLOCKS + 1):
            x, y = wrapped(world, ship.x + columns * BLOCK, ship.y + rows * BLOCK)
            if on_map(world, x, y) and block_at(world, x, y).holds == STATION:
                index = int(block_at(world, x, y).fixture)
                found = (_distance(world, ship, world.stations[index]), index)
                nearest = found if found < nearest else nearest
    return nearest[1]


@kernel
def _distance(world: World, ship: Ship, site: Site) -> float:
    x, y = ship.x >> CLICK_BITS << CLICK_BITS, ship.y >> CLICK_BITS << CLICK_BITS
    dx, dy = short_way(world, x - site.x, y - site.y)
    return math.sqrt(dx * dx + dy * dy)
