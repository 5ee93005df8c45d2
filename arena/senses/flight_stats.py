"""Statistics of a flight, for comparing two arenas. All come from what a real client receives."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.jit.structs import Struct
from arena.senses.angles import angle_apart, unit_vector
from arena.senses.queries import NO_DANGER, Senses, enemy_bearing, enemy_distance, worst_shot

_MUZZLE_RANGE = 90.0  # pixels; a shot this near, flying straight ahead, is our own
_THREAT_ALERT = 120.0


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


class LastFrame(Struct):
    """The last frame seen in this life."""

    valid: bool
    frame: int
    vx: float
    vy: float
    heading: float
    enemy_in_view: bool
    enemy_heading: float


class FlightStats(Struct):
    means: Means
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
    if last.valid:
        _add(means.echo_age, frame - echo)
        stats.oldest_echo = max(stats.oldest_echo, frame - echo)
        _log_change(stats, senses, frame - last.frame, thrusting)
    last.valid, last.frame = True, frame
    last.vx, last.vy, last.heading = senses.vx, senses.vy, senses.heading
    last.enemy_in_view, last.enemy_heading = senses.enemy_in_view, senses.enemy_heading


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


@kernel
def _log_own_shots(means: Means, senses: Senses) -> None:
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        distance = math.sqrt(shot.dx * shot.dx + shot.dy * shot.dy)
        speed = math.sqrt(shot.vx * shot.vx + shot.vy * shot.vy)
        leaving = shot.dx * shot.vx + shot.dy * shot.vy > 0.98 * distance * speed
        if leaving and distance < _MUZZLE_RANGE:
            _add(means.muzzle_speed, speed)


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


def flight_measures(stats: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Each mean and extreme as a column. A mean of nothing is NaN."""
    means: Any = stats["means"]
    with np.errstate(invalid="ignore"):
        columns = {name: means[name]["total"] / means[name]["count"] for name in means.dtype.names}
    return columns | {name: stats[name] for name in ("oldest_echo", "sharpest_turn")}
