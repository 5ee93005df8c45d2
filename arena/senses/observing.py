"""From the state of a duel to what one ship sees of it."""

import math

from arena.jit.compiling import kernel
from arena.maps.world import World
from arena.physics.state import GameState, ship_at, shot_at
from arena.senses.client import Sight
from arena.senses.queries import Senses
from arena.units import (
    BLOCK_PIXELS,
    CLICK_BITS,
    CLICKS,
    DEGREES_PER_HEADING,
    FUEL_UNIT,
    MAX_SHOTS,
    RADAR_CELLS,
    VIEW_REACH,
)

_PIXEL = 1 / CLICKS


@kernel
def _in_view(dx: int, dy: int) -> bool:
    return max(abs(dx), abs(dy)) < VIEW_REACH * CLICKS


@kernel
def observe_exactly(duel: GameState, side: int, senses: Senses) -> None:
    ship, enemy = ship_at(duel, side), ship_at(duel, 1 - side)
    senses.x, senses.y = ship.x * _PIXEL, ship.y * _PIXEL
    senses.vx, senses.vy = ship.vx, ship.vy
    senses.speed = math.sqrt(ship.vx * ship.vx + ship.vy * ship.vy)
    senses.heading, senses.fuel = ship.heading * DEGREES_PER_HEADING, ship.fuel * (1 / FUEL_UNIT)
    in_view = enemy.alive & _in_view(enemy.x - ship.x, enemy.y - ship.y)
    senses.enemy_on_radar, senses.enemy_in_view = enemy.alive, in_view
    senses.enemy_dx = (enemy.x - ship.x) * enemy.alive * _PIXEL
    senses.enemy_dy = (enemy.y - ship.y) * enemy.alive * _PIXEL
    senses.enemy_vx, senses.enemy_vy = enemy.vx * in_view, enemy.vy * in_view
    senses.enemy_heading = enemy.heading * in_view * DEGREES_PER_HEADING
    count = 0
    for index in range(min(duel.shot_count, MAX_SHOTS)):
        shot, seen = shot_at(duel, index), senses.shots[count]
        seen.dx, seen.dy = (shot.x - ship.x) * _PIXEL, (shot.y - ship.y) * _PIXEL
        seen.vx, seen.vy = shot.step_x * _PIXEL - senses.vx, shot.step_y * _PIXEL - senses.vy
        count += _in_view(shot.x - ship.x, shot.y - ship.y)
    senses.shot_count = count


@kernel
def observe_as_client(duel: GameState, world: World, side: int, sight: Sight) -> None:
    ship, enemy = ship_at(duel, side), ship_at(duel, 1 - side)
    sight.x, sight.y = ship.x >> CLICK_BITS, ship.y >> CLICK_BITS
    sight.vx, sight.vy = int(ship.vx), int(ship.vy)
    sight.heading, sight.fuel = ship.heading, ship.fuel // FUEL_UNIT
    sight.enemy_on_radar = enemy.alive
    sight.enemy_in_view = enemy.alive & _in_view(enemy.x - ship.x, enemy.y - ship.y)
    sight.enemy_heading = enemy.heading
    if sight.enemy_in_view:
        sight.enemy_x, sight.enemy_y = enemy.x >> CLICK_BITS, enemy.y >> CLICK_BITS
    elif enemy.alive:
        cell = world.columns * BLOCK_PIXELS / RADAR_CELLS
        sight.enemy_x = int(int((enemy.x >> CLICK_BITS) / cell) * cell)
        sight.enemy_y = int(int((enemy.y >> CLICK_BITS) / cell) * cell)
    else:
        sight.enemy_x, sight.enemy_y = sight.x, sight.y
    count = 0
    for index in range(min(duel.shot_count, MAX_SHOTS)):
        shot = shot_at(duel, index)
        sight.shots[count].x, sight.shots[count].y = shot.x >> CLICK_BITS, shot.y >> CLICK_BITS
        count += _in_view(shot.x - ship.x, shot.y - ship.y)
    sight.shot_count = count
