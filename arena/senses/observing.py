"""From the state of a game to what one ship sees of it."""

import math
from typing import NamedTuple

from arena.jit.arithmetic import quotient
from arena.jit.bits import bits_of, count_bits
from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first
from arena.jit.lanes import Lanes
from arena.jit.packing import keep, store_group
from arena.jit.points import joined
from arena.jit.structs import single
from arena.jit.vectors import as_float
from arena.maps.world import World
from arena.physics.state import NOBODY, GameState, Ship, ship_at, shot_at, shots_from
from arena.physics.wrap import offset_x, offset_y
from arena.senses.queries import Senses
from arena.senses.sights import Sight
from arena.senses.survey import Nearby, in_view
from arena.units import (
    BLOCK_PIXELS,
    CLICK_BITS,
    CLICKS,
    DEGREES_PER_HEADING,
    FUEL_UNIT,
    RADAR_CELLS,
)

_PIXEL = 1 / CLICKS


class Outlook(NamedTuple):
    enemy: int  # the nearest that is alive, or NOBODY
    surveyed: bool  # else `Nearby` is unset: this is a duel, and the senses can hold all shots
    wraps: bool


@kernel
def _short_way(world: World, outlook: Outlook, dx: int, dy: int) -> tuple[int, int]:
    return (offset_x(world, dx), offset_y(world, dy)) if outlook.wraps else (dx, dy)


@kernel
def observe_exactly(
    state: GameState, world: World, ship: Ship, outlook: Outlook, nearby: Nearby, senses: Senses
) -> None:
    x, y, vx, vy = ship.x, ship.y, ship.vx, ship.vy
    senses.x, senses.y, senses.vx, senses.vy = x * _PIXEL, y * _PIXEL, vx, vy
    senses.speed = single(math.sqrt(vx * vx + vy * vy))
    senses.heading, senses.fuel = ship.heading * DEGREES_PER_HEADING, ship.fuel * (1 / FUEL_UNIT)
    senses.shielded = ship.shielded
    on_radar = outlook.enemy != NOBODY
    enemy = ship_at(state, outlook.enemy) if on_radar else ship
    dx, dy = _short_way(world, outlook, enemy.x - x, enemy.y - y)
    seen = on_radar & in_view(dx, dy)
    senses.enemy_on_radar, senses.enemy_in_view = on_radar, seen
    senses.enemy_dx, senses.enemy_dy = dx * _PIXEL, dy * _PIXEL
    senses.enemy_vx, senses.enemy_vy = enemy.vx * seen, enemy.vy * seen
    senses.enemy_heading = enemy.heading * seen * DEGREES_PER_HEADING
    senses.enemy_shielded = enemy.shielded & seen
    senses.other_count = others = nearby.other_count if outlook.surveyed else 0
    for place in range(others):
        other, shown = ship_at(state, nearby.others[place].ship), senses.others[place]
        shown.dx = offset_x(world, other.x - x) * _PIXEL
        shown.dy = offset_y(world, other.y - y) * _PIXEL
        shown.vx, shown.vy, shown.heading = other.vx, other.vy, other.heading * DEGREES_PER_HEADING
        shown.ally, shown.shielded = other.team == ship.team, other.shielded
    _show_shots(state, world, ship, outlook, nearby, senses)


@kernel
def _show_shots(
    state: GameState, world: World, ship: Ship, outlook: Outlook, nearby: Nearby, senses: Senses
) -> None:
    """Those that the survey has listed, or else all that are in view, a group at a time."""
    count = nearby.shot_count if outlook.surveyed else 0
    for place in range(count):
        shot, track = shot_at(state, nearby.shots[place]), senses.shots[place]
        dx, dy = _short_way(world, outlook, shot.x - ship.x, shot.y - ship.y)
        track.dx, track.dy, track.vx, track.vy = _as_seen(ship, dx, dy, shot.step_x, shot.step_y)
    for first in range(0, 0 if outlook.surveyed else state.shot_count, GROUP):
        shots = shots_from(state, first)
        xs, ys, bits = _group_in_view(state, world, ship, outlook, first)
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
    state: GameState, world: World, ship: Ship, outlook: Outlook, first: int
) -> tuple[Lanes, Lanes, int]:
    """The offsets of the shots from `first`, and bits for those in view."""
    shots = shots_from(state, first)
    xs, ys = _short_way(world, outlook, shots.x - ship.x, shots.y - ship.y)
    return xs, ys, bits_of(in_view(xs, ys) & among_first(state.shot_count - first))


@kernel
def _on_radar(pixel: int, pixels: int, cells: int) -> int:
    """Where its cell begins, along an axis of so many pixels and cells."""
    return quotient(quotient(pixel * cells, pixels) * pixels, cells)


@kernel
def observe_as_client(
    state: GameState, world: World, ship: Ship, outlook: Outlook, nearby: Nearby, sight: Sight
) -> None:
    x, y = ship.x, ship.y
    sight.x, sight.y = x >> CLICK_BITS, y >> CLICK_BITS
    sight.vx, sight.vy = int(ship.vx), int(ship.vy)
    sight.heading, sight.fuel, sight.shielded = ship.heading, ship.fuel // FUEL_UNIT, ship.shielded
    on_radar = outlook.enemy != NOBODY
    enemy = ship_at(state, outlook.enemy) if on_radar else ship
    seen = on_radar & in_view(*_short_way(world, outlook, enemy.x - x, enemy.y - y))
    sight.enemy_on_radar, sight.enemy_in_view, sight.enemy_id = on_radar, seen, outlook.enemy
    sight.enemy_heading, sight.enemy_shielded = enemy.heading, enemy.shielded
    sight.enemy_x, sight.enemy_y = enemy.x >> CLICK_BITS, enemy.y >> CLICK_BITS
    if on_radar and not seen:
        sight.enemy_x = _on_radar(sight.enemy_x, world.columns * BLOCK_PIXELS, RADAR_CELLS)
        sight.enemy_y = _on_radar(sight.enemy_y, world.rows * BLOCK_PIXELS, world.radar_rows)
    sight.other_count = others = nearby.other_count if outlook.surveyed else 0
    for place in range(others):
        sent = sight.others[place]
        sent.id = nearby.others[place].ship
        other = ship_at(state, sent.id)
        sent.x, sent.y, sent.heading = other.x >> CLICK_BITS, other.y >> CLICK_BITS, other.heading
        sent.ally, sent.shielded = other.team == ship.team, other.shielded
    count = nearby.shot_count if outlook.surveyed else 0
    for place in range(count):
        shot, point = shot_at(state, nearby.shots[place]), sight.shots[place]
        point.x, point.y = shot.x >> CLICK_BITS, shot.y >> CLICK_BITS
    for first in range(0, 0 if outlook.surveyed else state.shot_count, GROUP):
        shots, bits = (
            shots_from(state, first),
            _group_in_view(state, world, ship, outlook, first)[2],
        )
        points = joined(shots.x >> CLICK_BITS, shots.y >> CLICK_BITS)
        store_group(sight.shots, count, (keep(points, bits),))
        count += count_bits(bits)
    sight.shot_count = count
