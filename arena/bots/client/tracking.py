"""What libpyAI works out from successive frames: the motion of ships and shots, and where to aim.

Points and velocities are complex numbers, x + iy. The odd results (NaN for the course of a ship at
rest, a huge negative aim at it) are the original's, and bots depend on them.
"""

from cmath import phase, rect
from collections.abc import Sequence
from math import acos, asin, atan, copysign, cos, degrees, inf, nan, pi, radians, tau
from typing import NamedTuple

ROUGH_PI = 3.1415926536  # the original's; its error decides the last degree or pixel of an answer
UNKNOWN_DISTANCE = 9999.0
NO_AIM = -1
UNDEFINED_AIM = -(2**31)  # what C makes of NaN on x86
NO_ALERT = 30000
MAX_SHOTS_LISTED = 99
_ALERT_PER_FRAME = 5
_LONGEST_STEP = 160  # pixels that a shot can move between two frames
_TRAIL_SLACK, _MUZZLE_SLACK = 6, 17  # pixels and degrees by which a shot's two moves may differ
_MUZZLE = 18  # pixels ahead of a ship's centre


class Enemy(NamedTuple):
    distance: float
    id: int
    x: int
    y: int
    heading: int
    shielded: int
    speed: float
    tracking: float  # radians
    followed: bool  # it has been on screen for three frames


NO_ENEMY = Enemy(UNKNOWN_DISTANCE, -1, -1, -1, -1, 255, -1.0, -1.0, False)


class TrackedShot(NamedTuple):
    alert: int
    x: int
    y: int
    distance: int
    speed: int
    direction: int  # degrees


NO_SHOT = TrackedShot(-1, -1, -1, -1, -1, -1)


class Trail(NamedTuple):
    point: complex
    speed: float
    direction: float  # degrees
    fired_by: int | None  # if it was traced to a gun


def course(x: float, y: float, half_turn: float = pi) -> float:
    """Of a velocity, in radians from 0 and rounded as the original's. It is NaN at rest."""
    slope = y / x if x else copysign(inf, y) if y else nan
    return atan(slope) + (half_turn if x < 0 else 2 * half_turn if y < 0 else 0)


def muzzle(position: complex, heading: int) -> complex:
    """The original takes a heading for degrees, so it finds the gun at only a few headings."""
    return position + _truncated(rect(_MUZZLE, radians(heading)))


def _truncated(point: complex) -> complex:
    return complex(int(point.real), int(point.imag))


def find_trails(
    now: Sequence[complex],
    last: Sequence[complex],
    older: Sequence[complex],
    muzzles: dict[int, complex],
) -> list[Trail]:
    """The shots that line up with points of the last two frames, or with one and an older gun."""
    trails, place = [], 0
    for point in now:
        # Shots keep their order, so the search starts after the last match.
        onwards = (*range(place, len(last)), *range(place))
        near = (index for index in onwards if abs(point - last[index]) <= _LONGEST_STEP)
        for index in near:
            trail = _trail(point, last[index], [*older[index:], *older[:index]], _TRAIL_SLACK)
            for ship, gun in muzzles.items():
                trail = trail or _trail(point, last[index], [gun], _MUZZLE_SLACK, ship)
            if trail:
                trails.append(trail)
                place = index + 1
                break
    return trails[:MAX_SHOTS_LISTED]


def _trail(
    point: complex, before: complex, starts: list[complex], slack: int, ship: int | None = None
) -> Trail | None:
    length = abs(point - before)
    for start in starts:
        first_length = abs(before - start)
        if abs(first_length - length) < slack:
            # The directions do not wrap, so a shot that flies almost due east can drop out.
            moves = before - start, point - before
            first, second = (degrees(phase(move) % tau) for move in moves)
            if abs(first - second) < slack:
                return Trail(point, (length + first_length) / 2, (first + second) / 2, ship)
    return None


def assess(trail: Trail, position: complex, velocity: complex) -> TrackedShot:
    """The alert is the distance at the closest pass, plus 5 for each frame until then."""
    offset = trail.point - position
    flight = rect(trail.speed, radians(trail.direction))
    frames = int(-(offset / (flight - velocity)).real) if flight != velocity else 0
    gap = _truncated(trail.point + frames * flight) - _truncated(position + frames * velocity)
    alert = int(abs(gap)) + _ALERT_PER_FRAME * frames
    figures = trail.point.real, trail.point.imag, abs(offset), trail.speed, trail.direction
    return TrackedShot(alert if frames > 0 else NO_ALERT, *map(int, figures))


def aim(offset: complex, motion: complex, shot_speed: float) -> int:
    """The heading in degrees at which a shot meets a ship with this relative place and velocity.

    The lead comes from the law of sines. The original finds the bearing with an arc cosine, which
    loses its sign, and then picks a half of the circle by where each candidate's shot would land.
    """
    try:
        lead = asin((offset.conjugate() * motion).imag / (shot_speed * abs(offset)))
        bearing = acos(offset.real / abs(offset))
        upper, lower = abs(bearing + lead), abs(bearing - lead)
        upper_time = offset.real / (shot_speed * cos(upper) - motion.real)
        lower_time = offset.real / (shot_speed * cos(lower) - motion.real)
        upper_degrees, lower_degrees = int(degrees(upper)), int(degrees(lower))
    except (ValueError, ZeroDivisionError):
        return UNDEFINED_AIM
    upper_y = offset.imag + motion.imag * upper_time
    lower_y = offset.imag + motion.imag * lower_time
    if upper_time < 0:
        return 360 - lower_degrees if lower_time >= 0 and lower_y <= 0 else NO_AIM
    if upper_y >= 0:
        return upper_degrees
    if lower_time < 0:
        return NO_AIM
    return 360 - lower_degrees if lower_y < 0 else lower_degrees
