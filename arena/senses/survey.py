"""Which ships are near each ship, in a game of many. A duel needs no survey.

Each ship measures its distance to all the others, sixteen at a time. Even for the most ships that
a game can have, that is quicker than keeping an index of them.
"""

from typing import Annotated

from arena.jit.bits import bits_of, count_bits, lowest_bit
from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first, numbers_from
from arena.jit.lanes import Lanes, choose, greatest
from arena.jit.packing import keep, store_group
from arena.jit.separate import separate
from arena.jit.structs import Int32, Row, Struct, unsigned
from arena.jit.vectors import LANES, as_float, lane_numbers, lanes_from, largest
from arena.maps.world import World
from arena.physics.state import NOBODY, GameState, Ship, ship_at, shots_from
from arena.physics.wrap import offset_x, offset_y
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS
from arena.units import CLICKS, MAX_SHIPS, VIEW_REACH

_REACH = VIEW_REACH * CLICKS
_NO_ENEMY = -(2.0**53)  # below any rank

ForEachShip = Annotated[Row[Int32], MAX_SHIPS]


class Neighbour(Struct):
    ship: int
    distance_squared: int


class Nearby(Struct):
    """What one ship can see, as indices into the game's ships and shots."""

    enemy: int  # the nearest that is alive, at any distance, or NOBODY
    other_count: int
    shot_count: int
    others: Annotated[Row[Neighbour], MAX_OTHERS + 1]  # nearest first; without `enemy`
    shots: Annotated[Row[Int32], MAX_SEEN_SHOTS + GROUP]  # oldest first


class Survey(Struct):
    x: ForEachShip
    y: ForEachShip
    team: ForEachShip
    alive: ForEachShip  # 0 past the last ship too
    nearby: Annotated[Row[Nearby], MAX_SHIPS]


@kernel
def in_view(dx: Lanes, dy: Lanes) -> Lanes:
    """Of an offset in clicks."""
    return (abs(dx) < _REACH) & (abs(dy) < _REACH)


@separate
def take_survey(survey: Survey, state: GameState, world: World) -> None:
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        survey.x[index], survey.y[index] = ship.x, ship.y
        survey.team[index], survey.alive[index] = ship.team, ship.alive
    for index in range(state.ship_count):
        if survey.alive[index]:
            _find_ships(survey, state, world, index)
            _find_shots(survey.nearby[index], state, world, ship_at(state, index))


@kernel
def _find_shots(nearby: Nearby, state: GameState, world: World, ship: Ship) -> None:
    count, x, y, wraps = 0, ship.x, ship.y, world.wraps
    for first in range(0, state.shot_count, GROUP):
        shots = shots_from(state, first)
        dx, dy = shots.x - x, shots.y - y
        if wraps:
            dx, dy = offset_x(world, dx), offset_y(world, dy)
        seen = bits_of(in_view(dx, dy) & among_first(state.shot_count - first))
        store_group(nearby.shots, count, (keep(numbers_from(first), seen),))
        count = min(count + count_bits(seen), MAX_SEEN_SHOTS)
    nearby.shot_count = count


@kernel
def _find_ships(survey: Survey, state: GameState, world: World, index: int) -> None:
    ship, nearby = ship_at(state, index), survey.nearby[index]
    nearby.other_count, best = 0, as_float(lane_numbers()) * 0.0 + _NO_ENEMY
    for first in range(0, state.ship_count, LANES):
        dx = offset_x(world, lanes_from(survey.x, first) - ship.x)
        dy = offset_y(world, lanes_from(survey.y, first) - ship.y)
        alive, numbers = lanes_from(survey.alive, first) != 0, lane_numbers() + first
        # The nearest ranks highest, and then the first. A float holds all its digits.
        squares = as_float(dx) * as_float(dx) + as_float(dy) * as_float(dy)
        rank = squares * -MAX_SHIPS - as_float(numbers)
        is_enemy = alive & (lanes_from(survey.team, first) != ship.team)
        best = greatest(best, choose(is_enemy, rank, _NO_ENEMY))
        seen = bits_of(alive & (numbers != index) & in_view(dx, dy))
        while seen:
            _insert(nearby, state, world, index, first + lowest_bit(seen))
            seen &= seen - 1
    highest = largest(best)
    nearby.enemy = NOBODY if highest == _NO_ENEMY else int(-highest) % MAX_SHIPS
    _leave_out_enemy(nearby)


@kernel
def _insert(nearby: Nearby, state: GameState, world: World, index: int, other: int) -> None:
    """Keep the row in order. Once it is full, the farthest ship drops out."""
    dx = offset_x(world, ship_at(state, other).x - ship_at(state, index).x)
    dy = offset_y(world, ship_at(state, other).y - ship_at(state, index).y)
    place, distance_squared = nearby.other_count, dx * dx + dy * dy
    nearby.other_count = min(place + 1, MAX_OTHERS + 1)
    while place > 0 and nearby.others[place - 1].distance_squared > distance_squared:
        if place <= MAX_OTHERS:
            nearby.others[place] = nearby.others[place - 1]
        place -= 1
    if place <= MAX_OTHERS:
        nearby.others[place].ship, nearby.others[place].distance_squared = other, distance_squared


@kernel
def _leave_out_enemy(nearby: Nearby) -> None:
    kept = 0
    for place in range(nearby.other_count):
        nearby.others[unsigned(kept)].ship = nearby.others[place].ship
        kept += nearby.others[place].ship != nearby.enemy
    nearby.other_count = min(kept, MAX_OTHERS)
