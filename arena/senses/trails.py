"""The velocities of shots, for a client that is sent only their positions.

A shot's trail is three points, one from each of the last three frames, that lie in line and
evenly spaced. Two points are enough for a shot that would have started at a ship's gun.
"""

import math

from arena.jit.compiling import kernel
from arena.jit.vectors import LANES, lowest_bit, points_near
from arena.senses.queries import Senses
from arena.senses.sights import Sight

_STEP_SLACK = 6  # pixels by which a shot's two steps may differ in length
_BEND_SQUARED = math.tan(math.radians(6)) ** 2  # and in direction
_MUZZLE_REACH = 17
_LONGEST_STEP = 160  # pixels between two frames received


@kernel
def follow_shots(now: Sight, last: Sight, older: Sight, senses: Senses) -> None:
    """Report each shot that has a trail."""
    count = 0
    for index in range(now.shot_count if last.shot_count else 0):
        x, y = _wide(now.shots[index].x), _wide(now.shots[index].y)
        # Shots tend to keep their places in the list, so the search goes round from the same.
        place = min(index, last.shot_count - 1)
        before = _last_point(x, y, last, older, place)
        if before >= 0:
            shot = senses.shots[count]
            shot.dx, shot.dy = x - now.x, y - now.y
            shot.vx = x - _wide(last.shots[before].x) - now.vx
            shot.vy = y - _wide(last.shots[before].y) - now.vy
            count += 1
    senses.shot_count = count


@kernel
def _wide(coordinate: int) -> int:
    """Interpreted, NumPy would go on in 16 bits."""
    return int(coordinate) + 0


@kernel
def _near(sight: Sight, first: int, end: int, x: int, y: int, reach: int) -> int:
    """`points_near` of a frame's shots, without those from `end` on."""
    wanted = (1 << 2 * min(end - first, LANES)) - 1
    return points_near(sight.shots, first, x, y, reach) & wanted


@kernel
def _last_point(x: int, y: int, last: Sight, older: Sight, place: int) -> int:
    """The first shot of the last frame, going round from `place`, that makes a trail; or -1."""
    first, end = place, last.shot_count
    while first < end:
        candidates = _near(last, first, end, x, y, _LONGEST_STEP)
        while candidates:
            index = first + (lowest_bit(candidates) >> 1)
            candidates &= candidates - 1
            before_x, before_y = _wide(last.shots[index].x), _wide(last.shots[index].y)
            step_x, step_y = x - before_x, y - before_y
            if step_x * step_x + step_y * step_y <= _LONGEST_STEP * _LONGEST_STEP and (
                _continues_trail(before_x, before_y, step_x, step_y, older)
                or _left_a_gun(before_x - step_x, before_y - step_y, older)
            ):
                return index
        first += LANES
        if first >= end and end > place:
            first, end = 0, place
    return -1


@kernel
def _continues_trail(x: int, y: int, step_x: int, step_y: int, older: Sight) -> bool:
    # The step before differs from this one by the slack at most, and by a bend of 6 degrees,
    # which moves its end by less than an eighth of its length.
    reach = _STEP_SLACK + 2 + ((abs(step_x) + abs(step_y)) >> 3)
    first = 0
    while first < older.shot_count:
        candidates = _near(older, first, older.shot_count, x - step_x, y - step_y, reach)
        while candidates:
            start = older.shots[first + (lowest_bit(candidates) >> 1)]
            candidates &= candidates - 1
            if _alike(x - _wide(start.x), y - _wide(start.y), step_x, step_y):
                return True
        first += LANES
    return False


@kernel
def _alike(dx: int, dy: int, step_x: int, step_y: int) -> bool:
    along, across = dx * step_x + dy * step_y, dx * step_y - dy * step_x
    if (along <= 0) | (across * across > _BEND_SQUARED * (along * along)):
        return False
    # Steps that differ this little as vectors differ no more in length.
    if (dx - step_x) * (dx - step_x) + (dy - step_y) * (dy - step_y) <= _STEP_SLACK * _STEP_SLACK:
        return True
    length = math.sqrt(step_x * step_x + step_y * step_y)
    return abs(math.sqrt(dx * dx + dy * dy) - length) <= _STEP_SLACK


@kernel
def _left_a_gun(x: int, y: int, older: Sight) -> bool:
    near_enemy = older.enemy_in_view & _at_muzzle(x - older.enemy_x, y - older.enemy_y)
    found = _at_muzzle(x - older.x, y - older.y) | near_enemy
    for place in range(older.other_count):
        found |= _at_muzzle(x - older.others[place].x, y - older.others[place].y)
    return found


@kernel
def _at_muzzle(dx: int, dy: int) -> bool:
    return dx * dx + dy * dy <= _MUZZLE_REACH * _MUZZLE_REACH
