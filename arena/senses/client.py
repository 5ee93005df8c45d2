"""A real client's senses: whole pixels, and velocities guessed from the last three frames."""

import math
from typing import Annotated

from arena.jit.compiling import kernel
from arena.jit.structs import Row, Struct
from arena.senses.queries import Senses
from arena.units import DEGREES_PER_HEADING, MAX_SHOTS

_KEPT = 4  # three frames are read; four makes the ring's arithmetic cheap
_STEP_SLACK = 6  # pixels by which a shot's two steps may differ in length
_BEND_SQUARED = math.tan(math.radians(6)) ** 2  # and in direction
_MUZZLE_REACH = 17
_LONGEST_STEP = 160  # pixels between two frames received


class Point(Struct):
    x: int
    y: int


class Sight(Struct):
    """One frame as the server sends it, in map pixels."""

    x: int
    y: int
    vx: int
    vy: int
    heading: int
    fuel: int
    enemy_on_radar: bool
    enemy_in_view: bool
    enemy_x: int  # its radar blip, unless it is in view
    enemy_y: int
    enemy_heading: int
    shot_count: int
    shots: Annotated[Row[Point], MAX_SHOTS]


class Sights(Struct):
    count: int  # received in this life
    ring: Annotated[Row[Sight], _KEPT]


@kernel
def next_sight(sights: Sights) -> Sight:
    """The place for a new frame. Fill it, then call `interpret`."""
    return sights.ring[sights.count & (_KEPT - 1)]


@kernel
def interpret(sights: Sights, senses: Senses) -> None:
    now = next_sight(sights)
    last = sights.ring[(sights.count - 1) & (_KEPT - 1)]
    older = sights.ring[(sights.count - 2) & (_KEPT - 1)]
    sights.count += 1
    senses.x, senses.y, senses.vx, senses.vy = now.x, now.y, now.vx, now.vy
    senses.speed = math.sqrt(now.vx * now.vx + now.vy * now.vy)
    senses.heading, senses.fuel = now.heading * DEGREES_PER_HEADING, now.fuel
    senses.enemy_on_radar, senses.enemy_in_view = now.enemy_on_radar, now.enemy_in_view
    senses.enemy_dx, senses.enemy_dy = now.enemy_x - now.x, now.enemy_y - now.y
    senses.enemy_heading = now.enemy_heading * DEGREES_PER_HEADING * now.enemy_in_view
    followed = (sights.count >= 3) & now.enemy_in_view & last.enemy_in_view & older.enemy_in_view
    senses.enemy_vx = (now.enemy_x - older.enemy_x) * followed * 0.5
    senses.enemy_vy = (now.enemy_y - older.enemy_y) * followed * 0.5
    senses.shot_count = 0
    if sights.count >= 3:
        for index in range(now.shot_count):
            _follow_shot(now.shots[index], index, last, older, senses)


@kernel
def _round_from(first: int, step: int, count: int) -> int:
    """Shots tend to keep their places in the list, so a search begins at the same place."""
    index = min(first, count - 1) + step
    return index - count if index >= count else index


@kernel
def _follow_shot(point: Point, place: int, last: Sight, older: Sight, senses: Senses) -> None:
    """Report the shot if some point of the last frame makes a trail with it."""
    for step in range(last.shot_count):
        index = _round_from(place, step, last.shot_count)
        before = last.shots[index]
        step_x, step_y = point.x - before.x, point.y - before.y
        if step_x * step_x + step_y * step_y <= _LONGEST_STEP * _LONGEST_STEP and (
            _continues_trail(before, index, step_x, step_y, older)
            or _left_a_gun(before.x - step_x, before.y - step_y, older)
        ):
            shot = senses.shots[senses.shot_count]
            shot.dx, shot.dy = point.x - senses.x, point.y - senses.y
            shot.vx, shot.vy = step_x - senses.vx, step_y - senses.vy
            senses.shot_count += 1
            return


@kernel
def _continues_trail(before: Point, place: int, step_x: int, step_y: int, older: Sight) -> bool:
    for step in range(older.shot_count):
        first = older.shots[_round_from(place, step, older.shot_count)]
        dx, dy = before.x - first.x, before.y - first.y
        along, across = dx * step_x + dy * step_y, dx * step_y - dy * step_x
        if (along > 0) & (across * across <= _BEND_SQUARED * (along * along)):
            # Steps that differ this little as vectors differ no more in length.
            if (dx - step_x) * (dx - step_x) + (dy - step_y) * (dy - step_y) <= _STEP_SLACK**2:
                return True
            length = math.sqrt(step_x * step_x + step_y * step_y)
            if abs(math.sqrt(dx * dx + dy * dy) - length) <= _STEP_SLACK:
                return True
    return False


@kernel
def _left_a_gun(x: int, y: int, older: Sight) -> bool:
    from_us = (x - older.x) ** 2 + (y - older.y) ** 2
    from_enemy = (x - older.enemy_x) ** 2 + (y - older.enemy_y) ** 2
    reach = _MUZZLE_REACH * _MUZZLE_REACH
    return (from_us <= reach) | (older.enemy_in_view & (from_enemy <= reach))
