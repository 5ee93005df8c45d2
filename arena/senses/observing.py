"""From the state of a game to what one ship sees of it."""

import math
from typing import NamedTuple

from arena.jit.compiling import kernel
from arena.jit.structs import single, unsigned
from arena.maps.world import World
from arena.physics.state import NOBODY, GameState, Ship, ship_at, shot_at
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
    count, own_vx, own_vy = 0, senses.vx, senses.vy
    for place in range(nearby.shot_count if outlook.surveyed else state.shot_count):
        shot = shot_at(state, nearby.shots[place] if outlook.surveyed else place)
        dx, dy = _short_way(world, outlook, shot.x - x, shot.y - y)
        track = senses.shots[unsigned(count)]
        track.dx, track.dy = dx * _PIXEL, dy * _PIXEL
        track.vx, track.vy = shot.step_x * _PIXEL - own_vx, shot.step_y * _PIXEL - own_vy
        count += in_view(dx, dy)
    senses.shot_count = count


@kernel
def _on_radar(pixel: int, pixels: int, cells: int) -> int:
    """Where its cell begins, along an axis of so many pixels and cells."""
    return pixel * cells // pixels * pixels // cells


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
        cells_high = max(1, RADAR_CELLS * world.rows // world.columns)
        sight.enemy_x = _on_radar(sight.enemy_x, world.columns * BLOCK_PIXELS, RADAR_CELLS)
        sight.enemy_y = _on_radar(sight.enemy_y, world.rows * BLOCK_PIXELS, cells_high)
    sight.other_count = others = nearby.other_count if outlook.surveyed else 0
    for place in range(others):
        sent = sight.others[place]
        sent.id = nearby.others[place].ship
        other = ship_at(state, sent.id)
        sent.x, sent.y, sent.heading = other.x >> CLICK_BITS, other.y >> CLICK_BITS, other.heading
        sent.ally, sent.shielded = other.team == ship.team, other.shielded
    count = 0
    for place in range(nearby.shot_count if outlook.surveyed else state.shot_count):
        shot = shot_at(state, nearby.shots[place] if outlook.surveyed else place)
        dx, dy = _short_way(world, outlook, shot.x - x, shot.y - y)
        point = sight.shots[unsigned(count)]
        point.x, point.y = shot.x >> CLICK_BITS, shot.y >> CLICK_BITS
        count += in_view(dx, dy)
    sight.shot_count = count
