"""From the state of a game to what one ship sees of it: exactly, or as a client is sent it.

In a crowd, a survey first finds the ships and shots near each ship. Each measures its distance to
all the others, sixteen at a time. Even for the most ships that a game can have, that is quicker
than keeping an index of them. A duel whose senses can hold all its shots needs no survey.
What only a crowd needs is in separate kernels, so that it takes no registers from a duel.
"""

import math
from typing import Annotated

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first, keep, places_in_group, store_group
from arena.jit.instructions import bits_of, count_bits, lowest_bit
from arena.jit.lanes import (
    LANES,
    Lanes,
    as_float,
    choose,
    greatest,
    joined,
    lane_numbers,
    lanes_from,
    largest,
)
from arena.jit.separate import separate_when
from arena.jit.structs import Int32, Row, Struct, single, unsigned
from arena.maps.world import World, short_way
from arena.physics.state import NOBODY, GameState, Ship, ship_at, shot_at, shots_from
from arena.senses.client import Sight
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS, Senses
from arena.units import (
    BLOCK_PIXELS,
    CLICK_BITS,
    CLICKS,
    DEGREES_PER_HEADING,
    FUEL_UNIT,
    MAX_SHIPS,
    RADAR_CELLS,
    VIEW_REACH,
)

_REACH = VIEW_REACH * CLICKS
_PIXEL = 1 / CLICKS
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
    others: Annotated[Row[Neighbour], MAX_OTHERS]  # nearest first; without `enemy`
    shots: Annotated[Row[Int32], MAX_SEEN_SHOTS + GROUP]  # oldest first


class Survey(Struct):
    is_needed: bool  # else the rest is never filled
    x: ForEachShip
    y: ForEachShip
    team: ForEachShip
    alive: ForEachShip  # 0 past the last ship too
    seen: Annotated[Row[int], MAX_SHIPS // LANES]  # bits for those that one ship has in view
    nearby: Annotated[Row[Nearby], MAX_SHIPS]


def needs_survey(state: GameState, _: World) -> bool:
    is_duel = state.ship_count == 2 and ship_at(state, 0).team != ship_at(state, 1).team
    return not is_duel or bool(state.shot_capacity > MAX_SEEN_SHOTS)


@kernel
def in_view(dx: Lanes, dy: Lanes) -> Lanes:
    """Of an offset in clicks."""
    return (abs(dx) < _REACH) & (abs(dy) < _REACH)


@separate_when(needs_survey)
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
    count = 0
    for first in range(0, state.shot_count, GROUP):
        seen = _group_in_view(state, world, ship, first)[2]
        store_group(nearby.shots, count, (keep(places_in_group() + first, seen),))
        count = min(count + count_bits(seen), MAX_SEEN_SHOTS)
    nearby.shot_count = count


@kernel
def _find_ships(survey: Survey, state: GameState, world: World, index: int) -> None:
    ship, nearby = ship_at(state, index), survey.nearby[index]
    nearby.other_count, best = 0, as_float(lane_numbers()) * 0.0 + _NO_ENEMY
    for first in range(0, state.ship_count, LANES):
        xs, ys = lanes_from(survey.x, first), lanes_from(survey.y, first)
        dx, dy = short_way(world, xs - ship.x, ys - ship.y)
        alive, numbers = lanes_from(survey.alive, first) != 0, lane_numbers() + first
        # The nearest ranks highest, and then the first. A float holds all its digits.
        squares = as_float(dx) * as_float(dx) + as_float(dy) * as_float(dy)
        rank = squares * -MAX_SHIPS - as_float(numbers)
        is_enemy = alive & (lanes_from(survey.team, first) != ship.team)
        best = greatest(best, choose(is_enemy, rank, _NO_ENEMY))
        is_seen = alive & (numbers != index) & in_view(dx, dy)
        survey.seen[unsigned(first // LANES)] = bits_of(is_seen)
    highest = largest(best)
    nearby.enemy = NOBODY if highest == _NO_ENEMY else int(-highest) % MAX_SHIPS
    for first in range(0, state.ship_count, LANES):
        seen = survey.seen[unsigned(first // LANES)]
        while seen:
            other, seen = first + lowest_bit(seen), seen & (seen - 1)
            if other != nearby.enemy:
                _insert(nearby, world, ship, ship_at(state, other), other)


@kernel
def _insert(nearby: Nearby, world: World, own: Ship, near: Ship, other: int) -> None:
    """Keep the row in order. Once it is full, the farthest ship drops out."""
    dx, dy = short_way(world, near.x - own.x, near.y - own.y)
    place, distance_squared = nearby.other_count, dx * dx + dy * dy
    nearby.other_count = min(place + 1, MAX_OTHERS)
    while place > 0 and nearby.others[place - 1].distance_squared > distance_squared:
        if place < MAX_OTHERS:
            nearby.others[unsigned(place)] = nearby.others[place - 1]
        place -= 1
    if place < MAX_OTHERS:
        kept = nearby.others[unsigned(place)]
        kept.ship, kept.distance_squared = other, distance_squared


@kernel
def _nearest_enemy(state: GameState, survey: Survey, index: int) -> int:
    if survey.is_needed:
        return survey.nearby[index].enemy
    return 1 - index if ship_at(state, 1 - index).alive else NOBODY


@kernel
def observe_exactly(
    state: GameState, world: World, index: int, survey: Survey, senses: Senses
) -> None:
    ship, nearest = ship_at(state, index), _nearest_enemy(state, survey, index)
    x, y, vx, vy = ship.x, ship.y, ship.vx, ship.vy
    senses.x, senses.y, senses.vx, senses.vy = x * _PIXEL, y * _PIXEL, vx, vy
    senses.speed = single(math.sqrt(vx * vx + vy * vy))
    senses.heading, senses.fuel = ship.heading * DEGREES_PER_HEADING, ship.fuel * (1 / FUEL_UNIT)
    senses.shielded = ship.shielded
    on_radar = nearest != NOBODY
    enemy = ship_at(state, nearest) if on_radar else ship
    dx, dy = short_way(world, enemy.x - x, enemy.y - y)
    seen = on_radar & in_view(dx, dy)
    senses.enemy_on_radar, senses.enemy_in_view = on_radar, seen
    senses.enemy_dx, senses.enemy_dy = dx * _PIXEL, dy * _PIXEL
    senses.enemy_vx, senses.enemy_vy = enemy.vx * seen, enemy.vy * seen
    senses.enemy_heading = enemy.heading * seen * DEGREES_PER_HEADING
    senses.enemy_shielded = enemy.shielded & seen
    if survey.is_needed:
        _show_nearby(state, world, ship, survey.nearby[index], senses)
    else:
        _show_all_in_view(state, world, ship, senses)


@separate_when(needs_survey)
def _show_nearby(
    state: GameState, world: World, ship: Ship, nearby: Nearby, senses: Senses
) -> None:
    senses.other_count = others = nearby.other_count
    for place in range(others):
        other, shown = ship_at(state, nearby.others[place].ship), senses.others[place]
        dx, dy = short_way(world, other.x - ship.x, other.y - ship.y)
        shown.dx, shown.dy = dx * _PIXEL, dy * _PIXEL
        shown.vx, shown.vy, shown.heading = other.vx, other.vy, other.heading * DEGREES_PER_HEADING
        shown.ally, shown.shielded = other.team == ship.team, other.shielded
    senses.shot_count = count = nearby.shot_count
    for place in range(count):
        shot, track = shot_at(state, nearby.shots[place]), senses.shots[place]
        dx, dy = short_way(world, shot.x - ship.x, shot.y - ship.y)
        track.dx, track.dy, track.vx, track.vy = _as_seen(ship, dx, dy, shot.step_x, shot.step_y)


@kernel
def _show_all_in_view(state: GameState, world: World, ship: Ship, senses: Senses) -> None:
    """The shots of a duel, a group at a time."""
    count = senses.other_count = 0
    for first in range(0, state.shot_count, GROUP):
        shots = shots_from(state, first)
        xs, ys, bits = _group_in_view(state, world, ship, first)
        if bits:
            steps = keep(shots.step_x, bits), keep(shots.step_y, bits)
            store_group(senses.shots, count, _as_seen(ship, keep(xs, bits), keep(ys, bits), *steps))
            count += count_bits(bits)
    senses.shot_count = count


@kernel
def _as_seen(ship: Ship, dx: Lanes, dy: Lanes, step_x: Lanes, step_y: Lanes) -> tuple[Lanes, ...]:
    """The fields of a `SeenShot`."""
    vx, vy = as_float(step_x) * _PIXEL - ship.vx, as_float(step_y) * _PIXEL - ship.vy
    return as_float(dx) * _PIXEL, as_float(dy) * _PIXEL, vx, vy


@kernel
def _group_in_view(
    state: GameState, world: World, ship: Ship, first: int
) -> tuple[Lanes, Lanes, int]:
    """The offsets of the shots from `first`, and bits for those in view."""
    shots = shots_from(state, first)
    xs, ys = short_way(world, shots.x - ship.x, shots.y - ship.y)
    return xs, ys, bits_of(in_view(xs, ys) & among_first(state.shot_count - first))


@kernel
def _on_radar(pixel: int, pixels: int, cells: int) -> int:
    """Where its cell begins, along an axis of so many pixels and cells."""
    cell = unsigned(pixel * cells) // unsigned(pixels)  # `quotient` would overflow on a tall map
    return int(cell * unsigned(pixels) // unsigned(cells))


@kernel
def observe_as_client(
    state: GameState, world: World, index: int, survey: Survey, sight: Sight
) -> None:
    ship, nearest = ship_at(state, index), _nearest_enemy(state, survey, index)
    x, y = ship.x, ship.y
    sight.x, sight.y = x >> CLICK_BITS, y >> CLICK_BITS
    sight.vx, sight.vy = int(ship.vx), int(ship.vy)
    sight.heading, sight.fuel, sight.shielded = ship.heading, ship.fuel // FUEL_UNIT, ship.shielded
    on_radar = nearest != NOBODY
    enemy = ship_at(state, nearest) if on_radar else ship
    seen = on_radar & in_view(*short_way(world, enemy.x - x, enemy.y - y))
    sight.enemy_on_radar, sight.enemy_in_view, sight.enemy_id = on_radar, seen, nearest
    sight.enemy_heading, sight.enemy_shielded = enemy.heading, enemy.shielded
    sight.enemy_x, sight.enemy_y = enemy.x >> CLICK_BITS, enemy.y >> CLICK_BITS
    if on_radar and not seen:
        sight.enemy_x = _on_radar(sight.enemy_x, world.columns * BLOCK_PIXELS, RADAR_CELLS)
        sight.enemy_y = _on_radar(sight.enemy_y, world.rows * BLOCK_PIXELS, world.radar_rows)
    if survey.is_needed:
        _send_nearby(state, ship, survey.nearby[index], sight)
    else:
        _send_all_in_view(state, world, ship, sight)


@separate_when(needs_survey)
def _send_nearby(state: GameState, ship: Ship, nearby: Nearby, sight: Sight) -> None:
    sight.other_count = others = nearby.other_count
    for place in range(others):
        sent = sight.others[place]
        sent.id = nearby.others[place].ship
        other = ship_at(state, sent.id)
        sent.x, sent.y, sent.heading = other.x >> CLICK_BITS, other.y >> CLICK_BITS, other.heading
        sent.ally, sent.shielded = other.team == ship.team, other.shielded
    sight.shot_count = count = nearby.shot_count
    for place in range(count):
        shot, point = shot_at(state, nearby.shots[place]), sight.shots[place]
        point.x, point.y = shot.x >> CLICK_BITS, shot.y >> CLICK_BITS


@kernel
def _send_all_in_view(state: GameState, world: World, ship: Ship, sight: Sight) -> None:
    count = sight.other_count = 0
    for first in range(0, state.shot_count, GROUP):
        shots, bits = shots_from(state, first), _group_in_view(state, world, ship, first)[2]
        points = joined(shots.x >> CLICK_BITS, shots.y >> CLICK_BITS)
        store_group(sight.shots, count, (keep(points, bits),))
        count += count_bits(bits)
    sight.shot_count = count
