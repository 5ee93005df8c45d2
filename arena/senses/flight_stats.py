"""Statistics of a flight, for comparing two arenas. All come from what a real client receives."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.jit.structs import Struct
from arena.senses.angles import angle_apart, turn_between, unit_vector
from arena.senses.queries import NO_DANGER, Senses, enemy_bearing, enemy_distance, worst_shot

_MUZZLE_RANGE = 90.0  # pixels; a shot this near a ship, flying straight away, is its own
_THREAT_ALERT = 120.0
_AIMED, _FACING = 15.0, 45.0  # degrees between the enemy's nose and us
_NEAR = 300.0  # pixels
_PARKED, _RACING = 1.5, 10.0  # pixels a frame


class Mean(Struct):
    total: float
    count: float


class Means(Struct):
    frame_gap: Mean  # frames since the last one seen
    unbroken: Mean  # how often that is 1
    echo_age: Mean  # frames since the command in force was decided
    whole_speed: Mean  # how often velocity reads as a whole number
    speed: Mean
    turning: Mean  # degrees a frame
    thrust_gain: Mean  # speed gained along the heading in a frame of thrust
    muzzle_speed: Mean
    threatened: Mean
    enemy_in_view: Mean
    enemy_distance: Mean
    enemy_speed: Mean
    enemy_turning: Mean
    enemy_facing: Mean  # degrees between its nose and us
    enemy_closing: Mean  # its own speed toward us


class Habits(Struct):
    """More of the enemy while it is in view."""

    enemy_firing: Mean  # shots just in front of it, while it faces us
    enemy_spraying: Mean  # and while it faces away
    enemy_aimed_near: Mean  # how often its nose is on us, at short range
    enemy_aimed_far: Mean
    enemy_lead: Mean  # degrees by which its nose is ahead of our motion, while it faces us
    enemy_spin: Mean  # degrees a frame to the left
    enemy_steady: Mean  # how often it does not turn
    enemy_pushing: Mean  # speed gained along its heading in a frame
    enemy_parked: Mean  # how often it is nearly at rest
    enemy_racing: Mean  # and how often very fast


class LastFrame(Struct):
    """The last frame seen in this life."""

    valid: bool
    frame: int
    vx: float
    vy: float
    heading: float
    enemy_in_view: bool
    enemy_heading: float
    enemy_vx: float
    enemy_vy: float


class FlightStats(Struct):
    means: Means
    habits: Habits
    oldest_echo: float
    sharpest_turn: float
    last: LastFrame


@kernel
def _add(mean: Mean, value: float) -> None:
    mean.total += value
    mean.count += 1


@separate
def log_frame(stats: FlightStats, senses: Senses, frame: int, echo: int, thrusting: bool) -> None:
    """It must be loaded first."""
    means, last = stats.means, stats.last
    _add(means.speed, senses.speed)
    _add(means.whole_speed, senses.vx == np.rint(senses.vx))
    _add(means.threatened, worst_shot(senses, _THREAT_ALERT).alert < NO_DANGER)
    _log_own_shots(means, senses)
    if senses.enemy_on_radar:
        _log_enemy(means, senses)
    if senses.enemy_in_view:
        _log_habits(stats.habits, senses)
    if last.valid:
        _add(means.echo_age, frame - echo)
        stats.oldest_echo = max(stats.oldest_echo, frame - echo)
        _log_change(stats, senses, frame - last.frame, thrusting)
    last.valid, last.frame = True, frame
    last.vx, last.vy, last.heading = senses.vx, senses.vy, senses.heading
    last.enemy_in_view, last.enemy_heading = senses.enemy_in_view, senses.enemy_heading
    last.enemy_vx, last.enemy_vy = senses.enemy_vx, senses.enemy_vy


@kernel
def _log_change(stats: FlightStats, senses: Senses, gap: int, thrusting: bool) -> None:
    means, last = stats.means, stats.last
    _add(means.frame_gap, gap)
    _add(means.unbroken, gap == 1)
    turn = angle_apart(last.heading, senses.heading) / gap
    _add(means.turning, turn)
    stats.sharpest_turn = max(stats.sharpest_turn, turn)
    if thrusting:
        cosine, sine = unit_vector(senses.heading)
        gain = (senses.vx - last.vx) * cosine + (senses.vy - last.vy) * sine
        _add(means.thrust_gain, gain / gap)
    if senses.enemy_in_view and last.enemy_in_view:
        _add(means.enemy_turning, angle_apart(last.enemy_heading, senses.enemy_heading) / gap)
        spin = turn_between(last.enemy_heading, senses.enemy_heading) / gap
        _add(stats.habits.enemy_spin, spin)
        _add(stats.habits.enemy_steady, spin == 0)
        if last.enemy_vx != 0 or last.enemy_vy != 0:  # a client reads 0 until it has followed it
            cosine, sine = unit_vector(senses.enemy_heading)
            dvx, dvy = senses.enemy_vx - last.enemy_vx, senses.enemy_vy - last.enemy_vy
            _add(stats.habits.enemy_pushing, (dvx * cosine + dvy * sine) / gap)


@kernel
def _log_own_shots(means: Means, senses: Senses) -> None:
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        if has_just_left(shot.dx, shot.dy, shot.vx, shot.vy):
            _add(means.muzzle_speed, math.sqrt(shot.vx * shot.vx + shot.vy * shot.vy))


@kernel
def _log_enemy(means: Means, senses: Senses) -> None:
    distance = enemy_distance(senses)
    _add(means.enemy_in_view, senses.enemy_in_view)
    _add(means.enemy_distance, distance)
    if senses.enemy_in_view:
        vx, vy = senses.enemy_vx, senses.enemy_vy
        _add(means.enemy_speed, math.sqrt(vx * vx + vy * vy))
        _add(means.enemy_facing, angle_apart(senses.enemy_heading, enemy_bearing(senses) + 180))
        _add(means.enemy_closing, -(vx * senses.enemy_dx + vy * senses.enemy_dy) / max(distance, 1))


@kernel
def _log_habits(habits: Habits, senses: Senses) -> None:
    vx, vy = senses.enemy_vx, senses.enemy_vy
    speed = math.sqrt(vx * vx + vy * vy)
    _add(habits.enemy_parked, speed < _PARKED)
    _add(habits.enemy_racing, speed > _RACING)
    off = turn_between(enemy_bearing(senses) + 180, senses.enemy_heading)
    if enemy_distance(senses) < _NEAR:
        _add(habits.enemy_aimed_near, abs(off) < _AIMED)
    else:
        _add(habits.enemy_aimed_far, abs(off) < _AIMED)
    if abs(off) < _FACING:
        leftwards = senses.enemy_dy * (senses.vx - vx) - senses.enemy_dx * (senses.vy - vy)
        _add(habits.enemy_lead, off if leftwards > 0 else -off)
        _add(habits.enemy_firing, _fresh_enemy_shots(senses))
    else:
        _add(habits.enemy_spraying, _fresh_enemy_shots(senses))


@kernel
def _fresh_enemy_shots(senses: Senses) -> int:
    count = 0
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        vx, vy = shot.vx + senses.vx - senses.enemy_vx, shot.vy + senses.vy - senses.enemy_vy
        count += has_just_left(shot.dx - senses.enemy_dx, shot.dy - senses.enemy_dy, vx, vy)
    return count


@kernel
def has_just_left(dx: float, dy: float, vx: float, vy: float) -> bool:
    """Whether a shot at this place and velocity, relative to a ship, was fired by it."""
    distance, speed = math.sqrt(dx * dx + dy * dy), math.sqrt(vx * vx + vy * vy)
    return distance < _MUZZLE_RANGE and dx * vx + dy * vy > 0.98 * distance * speed


def flight_measures(stats: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Each mean and extreme as a column. A mean of nothing is NaN."""
    groups: list[Any] = [stats["means"], stats["habits"]]
    means = {name: group[name] for group in groups for name in group.dtype.names}
    with np.errstate(invalid="ignore"):
        columns = {name: mean["total"] / mean["count"] for name, mean in means.items()}
    return columns | {name: stats[name] for name in ("oldest_echo", "sharpest_turn")}
