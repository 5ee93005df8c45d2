"""A ship's fuel, its weight, and the stations that refill it."""

import math

from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.maps.options import MAX_TANK
from arena.maps.world import NO_TEAM, STATION, Site, World, block_at, on_map
from arena.physics.state import (
    NOBODY,
    GameState,
    Ship,
    offset_x,
    offset_y,
    station_at,
    wrap_x,
    wrap_y,
)
from arena.units import BLOCK, CLICK_BITS, CLICKS, FUEL_UNIT

FULL_TANK = MAX_TANK * FUEL_UNIT
STATION_START = 20 * FUEL_UNIT
_STATION_FULL = 500 * FUEL_UNIT
_STATION_GAIN = 0.06 * FUEL_UNIT  # in each frame, for each ship in the game
_FLOW = 5 * FUEL_UNIT  # from a station to a ship in each frame
_REACH = 90 * CLICKS
_REACH_BLOCKS = 3


@kernel
def spend(ship: Ship, fuel: int) -> None:
    ship.fuel = max(0, ship.fuel - fuel)


@kernel
def weigh(ship: Ship, world: World) -> None:
    ship.mass = world.ship_mass + ship.fuel * 0.005 / FUEL_UNIT


@separate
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
            x, y = wrap_x(world, ship.x + columns * BLOCK), wrap_y(world, ship.y + rows * BLOCK)
            if on_map(world, x, y) and block_at(world, x, y).holds == STATION:
                index = int(block_at(world, x, y).fixture)
                found = (_distance(world, ship, world.stations[index]), index)
                nearest = found if found < nearest else nearest
    return nearest[1]


@kernel
def _distance(world: World, ship: Ship, site: Site) -> float:
    dx = offset_x(world, (ship.x >> CLICK_BITS << CLICK_BITS) - site.x)
    dy = offset_y(world, (ship.y >> CLICK_BITS << CLICK_BITS) - site.y)
    return math.sqrt(dx * dx + dy * dy)
