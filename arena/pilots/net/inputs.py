"""From a ship's senses to the row of inputs that `layout.py` names.

Nothing here depends on a map's size or shape. The numbers only scale each input, so that it is
near 1 when it matters: how much it matters is for the weights to learn.

Many inputs rest on how near something will pass the ship, if the ship coasts, thrusts or swerves.
Those are estimates, which take a usual ship and ignore walls and gravity.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.structs import Row
from arena.pilots.net.layout import INPUT_COUNT, INPUT_LIMIT, Input
from arena.senses.angles import direction_of, turn_between, unit_vector
from arena.senses.detours import wall_feelers, way_round
from arena.senses.queries import Senses, follow_enemy, open_space, track, wall_feeler
from arena.units import NOSE

ACCELERATION = 1.8  # pixels a frame, each frame: a power of 45 over a mass of 25
TURN_RATE = 15.0  # degrees a frame
HORIZON = 27  # frames; a later pass has no weight
_BURN_FRAMES, _SWERVE_DEGREES = 8, 75.0
_SAFE_MISS, _CERTAIN_MISS = 42.0, 14.0  # pixels; a shot hits within 16
_FEELER = 600.0  # pixels
_SPREAD = 10.0  # degrees
_HULL = 20.0
_LONGEST_PACE = 4
_WIDE_MISS = 150.0  # no swerve brings the ship near a shot that will pass wider

# The feelers, in the order in which they are cast. Two lie along the axes, as the ship is moving.
_ON_TRACK, _TRACK_LEFT, _TRACK_RIGHT, _ALONG_X, _ALONG_Y, _FRONT, _LEFT, _RIGHT, _BACK = range(9)


def _path(turn_rate: float) -> NDArray[np.float64]:
    """Where a turning burn has moved the ship after each number of frames: ahead, and left."""
    frames = np.arange(HORIZON + 1)
    heading = np.radians(np.minimum(frames * turn_rate, _SWERVE_DEGREES))
    thrust = ACCELERATION * ((frames > 0) & (frames <= _BURN_FRAMES))
    pushes = thrust * np.array([np.cos(heading), np.sin(heading)])
    # Rounded, since maths libraries differ in the last place.
    path: NDArray[np.float64] = np.round(pushes.cumsum(axis=1).cumsum(axis=1), 6)
    return path


_STRAIGHT, _ = _path(0.0)
_SWERVE_AHEAD, _SWERVE_LEFT = _path(TURN_RATE)


class Vector(NamedTuple):
    """In the ship's own frame."""

    ahead: float
    left: float


class Pass(NamedTuple):
    frames: float  # until it is nearest; negative once it has gone by
    miss: float  # pixels; positive if its path lies to its own left of the ship
    direction: Vector  # of its flight
    soon: float  # 1 if it is about to pass, 0 if it is far off or has gone by


class Risks(NamedTuple):
    """Of being hit, from 0 to 1, for each thing that the ship could do now."""

    coasting: float
    thrusting: float
    swerving_left: float
    swerving_right: float


@kernel
def ramp(value: float) -> float:
    return max(0.0, min(1.0, value))


@kernel
def pass_of(place: Vector, velocity: Vector) -> Pass:
    slowness = 1 / math.sqrt(velocity.ahead * velocity.ahead + velocity.left * velocity.left + 1e-6)
    direction = Vector(velocity.ahead * slowness, velocity.left * slowness)
    frames = -(place.ahead * direction.ahead + place.left * direction.left) * slowness
    miss = place.left * direction.ahead - place.ahead * direction.left
    return Pass(frames, miss, direction, ramp((HORIZON - frames) * (1 / 24)) * (frames > 0))


@kernel
def threat_of(passing: Pass, reach: float) -> float:
    """1 for what is about to pass very near, down to 0 for what will miss by `reach` pixels."""
    return passing.soon * ramp(1.3 - abs(passing.miss) * (1.3 / reach))


@kernel
def risks_of(passing: Pass) -> Risks:
    """Only the part of the ship's move that lies across the path changes the miss."""
    frame = int(min(max(0.0, passing.frames + 0.5), HORIZON))
    swerved = passing.miss + _SWERVE_AHEAD[frame] * passing.direction.left
    aside = _SWERVE_LEFT[frame] * passing.direction.ahead
    return Risks(
        _risk(passing, passing.miss),
        _risk(passing, passing.miss + _STRAIGHT[frame] * passing.direction.left),
        _risk(passing, swerved - aside),
        _risk(passing, swerved + aside),
    )


@kernel
def worse_of(first: Risks, second: Risks) -> Risks:
    return Risks(
        max(first.coasting, second.coasting),
        max(first.thrusting, second.thrusting),
        max(first.swerving_left, second.swerving_left),
        max(first.swerving_right, second.swerving_right),
    )


@kernel
def _risk(passing: Pass, miss: float) -> float:
    return passing.soon * ramp((_SAFE_MISS - abs(miss)) * (1 / (_SAFE_MISS - _CERTAIN_MISS)))


@kernel
def fill_inputs(senses: Senses, row: Row[float]) -> None:
    """Write all INPUT_COUNT inputs. Call `foresee` first to allow for lag."""
    for index in range(INPUT_COUNT):
        row[index] = 0.0
    velocity = _in_own_frame(senses, senses.vx, senses.vy)
    row[Input.ONE] = 1.0
    row[Input.SPEED] = _speed(senses.speed)
    row[Input.VELOCITY_AHEAD] = _speed(velocity.ahead)
    row[Input.VELOCITY_LEFT] = _speed(velocity.left)
    row[Input.GUN_WAIT] = min(senses.gun_wait * (1 / 13), 2.0)
    row[Input.GUN_READY] = senses.gun_wait == 0
    course = track(senses)
    _feel_walls(senses, course)
    _fill_braking(senses, row, course)
    _fill_walls(senses, row)
    _fill_shots(senses, row)
    follow_enemy(senses, _gap(senses))
    if not senses.enemy_on_radar:
        row[Input.NO_ENEMY] = 1.0
        return
    place = _in_own_frame(senses, senses.enemy_dx, senses.enemy_dy)
    motion = _in_own_frame(senses, senses.enemy_vx - senses.vx, senses.enemy_vy - senses.vy)
    _fill_enemy(senses, row, place, motion)
    _fill_aim(senses, row, place, motion)
    if senses.enemy_in_view and not row[Input.ENEMY_HIDDEN]:
        _fill_enemy_gun(senses, row, place, motion)


@kernel
def _feel_walls(senses: Senses, course: float) -> None:
    # One feeler on the track would slip past a corner that the hull will hit.
    track_left, track_right, nose = course + _SPREAD, course - _SPREAD, senses.heading
    across, up = 0.0 if senses.vx > 0 else 180.0, 90.0 if senses.vy > 0 else 270.0
    angles = course, track_left, track_right, across, up, nose, nose + 70, nose - 70, nose + 180
    wall_feelers(senses, _FEELER, angles)


@kernel
def _fill_braking(senses: Senses, row: Row[float], course: float) -> None:
    walls = senses.fan.reach
    left, right = walls[_TRACK_LEFT], walls[_TRACK_RIGHT]
    nearness = 1 / (min(left, right, walls[_ON_TRACK]) + 1)
    turn = turn_between(senses.heading, course + 180)
    stopping = _HULL + _stopping_distance(senses.speed, abs(turn) * (_pace(senses) / TURN_RATE))
    must_brake = 2 * ramp(1.5 * stopping * nearness - 0.5)
    row[Input.WALL_URGENCY] = min(15 * senses.speed * nearness, 2.0)
    row[Input.MUST_BRAKE] = must_brake
    row[Input.BRAKE_AHEAD] = must_brake * _facing(turn)
    row[Input.BRAKE_TURN] = must_brake * _signed(turn * (1 / 30))
    row[Input.TRACK_FREER_LEFT] = must_brake * (left - right) / (left + right + 1)


@kernel
def _fill_walls(senses: Senses, row: Row[float]) -> None:
    walls = senses.fan.reach
    push_x, push_y = _push(senses.vx, walls[_ALONG_X]), _push(senses.vy, walls[_ALONG_Y])
    push = _in_own_frame(senses, push_x, push_y)
    row[Input.WALL_PUSH_AHEAD], row[Input.WALL_PUSH_LEFT] = push
    left, right = _nearness(walls[_LEFT]), _nearness(walls[_RIGHT])
    row[Input.WALL_IN_FRONT] = _nearness(walls[_FRONT])
    row[Input.WALL_BEHIND] = _nearness(walls[_BACK])
    row[Input.WALLS_BESIDE] = 0.5 * (left + right)
    row[Input.WALL_ON_LEFT] = left - right


@kernel
def _fill_enemy(senses: Senses, row: Row[float], place: Vector, motion: Vector) -> None:
    distance = math.sqrt(_along(place, place)) + 1
    toward = Vector(place.ahead / distance, place.left / distance)
    row[Input.ENEMY_DISTANCE] = min(distance * (1 / 500), 2.0)
    row[Input.ENEMY_CLOSE] = 150 / (distance + 75)
    row[Input.ENEMY_AHEAD], row[Input.ENEMY_LEFT] = toward
    row[Input.ENEMY_RECEDING] = _speed(_along(toward, motion))
    row[Input.ENEMY_CIRCLING] = _speed(_across(toward, motion))
    detour = way_round(senses, 18.0)
    if detour is not None:
        turn = turn_between(senses.heading, detour)
        row[Input.ENEMY_HIDDEN] = 1.0
        row[Input.DETOUR_AHEAD], row[Input.DETOUR_TURN] = _facing(turn), _signed(turn * (1 / 30))
    if senses.enemy_in_view:
        velocity = _in_own_frame(senses, senses.enemy_vx, senses.enemy_vy)
        nose, passing = _enemy_nose(senses), pass_of(place, motion)
        collision = threat_of(passing, 75.0)
        row[Input.ENEMY_IN_VIEW] = 1.0
        row[Input.ENEMY_VELOCITY_AHEAD] = _speed(velocity.ahead)
        row[Input.ENEMY_VELOCITY_LEFT] = _speed(velocity.left)
        row[Input.ENEMY_FACING_US] = -_along(toward, nose)
        row[Input.ENEMY_FACING_ASIDE] = _across(toward, nose)
        row[Input.COLLISION] = collision
        side = _signed(passing.miss * passing.direction.ahead * (1 / 15))
        row[Input.COLLISION_SIDE] = collision * side
        _fill_trend(senses, row)


@kernel
def _fill_trend(senses: Senses, row: Row[float]) -> None:
    thrusting = _signed(senses.trend.push * (1 / ACCELERATION))
    turning, aside = _signed(senses.trend.turn * (1 / TURN_RATE)), row[Input.ENEMY_FACING_ASIDE]
    row[Input.ENEMY_THRUSTING], row[Input.ENEMY_THRUSTING_ASIDE] = thrusting, thrusting * aside
    row[Input.ENEMY_TURNING], row[Input.ENEMY_TURNING_LEFT] = abs(turning), turning
    row[Input.ENEMY_TURNING_AWAY] = -turning * aside


@kernel
def _fill_aim(senses: Senses, row: Row[float], place: Vector, motion: Vector) -> None:
    """A gun fires before its ship turns, so a turn now aims the shot of the next command."""
    wait = _pace(senses)
    later = Vector(place.ahead + wait * motion.ahead, place.left + wait * motion.left)
    # As in `lead_aim`: a shot must match the enemy's velocity across the line of sight.
    across = _across(later, motion)
    along = math.sqrt(max(senses.shot_speed**2 * _along(later, later) - across * across, 1.0))
    turn = direction_of(
        later.ahead * along - later.left * across, later.left * along + later.ahead * across
    )
    row[Input.AIMED], row[Input.AIM_ERROR] = 5 / (5 + abs(turn)), abs(turn) * (1 / 90)
    row[Input.AIM_TURN] = _signed(turn * (1 / TURN_RATE))
    row[Input.AIM_TURN_WIDE] = _signed(turn * (1 / 90))
    row[Input.AIM_TURN_WHEN_READY] = row[Input.AIM_TURN] * ramp(1.5 - 0.25 * senses.gun_wait)
    passing = pass_of(  # of the enemy, past a shot that is fired now
        Vector(place.ahead - NOSE, place.left),
        Vector(motion.ahead - senses.shot_speed, motion.left),
    )
    if passing.frames > 0:
        hit, soon = ramp(1.2 - abs(passing.miss) * (1 / 60)), 8 / (8 + passing.frames)
        row[Input.WOULD_HIT], row[Input.WOULD_ARRIVE_SOON] = hit, soon
        row[Input.WOULD_HIT_SOON] = 2 * hit * soon


@kernel
def _fill_enemy_gun(senses: Senses, row: Row[float], place: Vector, motion: Vector) -> None:
    nose, speed = _enemy_nose(senses), senses.shot_speed
    shot = Vector(motion.ahead + speed * nose.ahead, motion.left + speed * nose.left)
    passing = pass_of(place, shot)
    threat, risks = threat_of(passing, 120.0), risks_of(passing)
    row[Input.GUN_THREAT] = threat
    row[Input.GUN_THREAT_ABEAM] = threat * abs(passing.direction.left)
    row[Input.GUN_THREAT_SIDE] = threat * _signed(passing.miss * (1 / 30))
    row[Input.GUN_RISK_COASTING], row[Input.GUN_RISK_THRUSTING] = risks.coasting, risks.thrusting
    row[Input.GUN_RISK_SWERVING] = min(risks.swerving_left, risks.swerving_right)
    row[Input.GUN_RISK_LEFT] = risks.swerving_left - risks.swerving_right


@kernel
def _fill_shots(senses: Senses, row: Row[float]) -> None:
    risks, worst = Risks(0.0, 0.0, 0.0, 0.0), 0.0
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        closing = -(shot.dx * shot.vx + shot.dy * shot.vy)
        across = shot.dx * shot.vy - shot.dy * shot.vx
        speed_squared = shot.vx * shot.vx + shot.vy * shot.vy
        soon, near = HORIZON * speed_squared - closing, _WIDE_MISS**2 * speed_squared
        if min(closing, soon, near - across * across) <= 0:
            continue  # as most are, it is leaving, far off or wide
        if _behind_wall(senses, shot.dx, shot.dy):
            continue
        place = _in_own_frame(senses, shot.dx, shot.dy)
        passing = pass_of(place, _in_own_frame(senses, shot.vx, shot.vy))
        risks, threat = worse_of(risks, risks_of(passing)), threat_of(passing, 78.0)
        if threat > worst:
            worst, (ahead, left) = threat, passing.direction
            side = threat * _signed(passing.miss * (1 / 6))
            row[Input.SHOT_THREAT] = threat
            row[Input.SHOT_PASSES_AHEAD], row[Input.SHOT_PASSES_LEFT] = -side * left, side * ahead
            row[Input.SHOT_VELOCITY_AHEAD] = threat * ahead
            row[Input.SHOT_VELOCITY_LEFT] = threat * left
            row[Input.SHOT_OBLIQUE] = threat * 2 * ahead * left
    row[Input.RISK_COASTING], row[Input.RISK_THRUSTING] = 2 * risks.coasting, 2 * risks.thrusting
    row[Input.RISK_SWERVING] = 2 * min(risks.swerving_left, risks.swerving_right)
    row[Input.RISK_LEFT] = 2 * (risks.swerving_left - risks.swerving_right)


@kernel
def _gap(senses: Senses) -> int:
    return max(senses.sent.gap, 1)


@kernel
def _pace(senses: Senses) -> float:
    """Frames from one command to the next, if frames go on being missed as they just were."""
    return 1 + (min(_gap(senses), _LONGEST_PACE) - 1) * senses.sent.link.rough


@kernel
def _behind_wall(senses: Senses, dx: float, dy: float) -> bool:
    distance = math.sqrt(dx * dx + dy * dy)
    if open_space(senses) >= distance:
        return False
    return wall_feeler(senses, distance, direction_of(dx, dy)) < distance - _HULL


@kernel
def _push(velocity: float, room: float) -> float:
    """Against the velocity on one axis: the share of the room there that a stop would take."""
    return -math.copysign(min(_stopping_distance(abs(velocity), 6.0) / (room + 1), 2.0), velocity)


@kernel
def _stopping_distance(speed: float, frames_to_turn: float) -> float:
    return speed * (frames_to_turn + speed * (0.5 / ACCELERATION))


@kernel
def _nearness(wall: float) -> float:
    return 100 / (wall + 60)


@kernel
def _in_own_frame(senses: Senses, x: float, y: float) -> Vector:
    cosine, sine = unit_vector(senses.heading)
    return Vector(x * cosine + y * sine, y * cosine - x * sine)


@kernel
def _enemy_nose(senses: Senses) -> Vector:
    return Vector(*unit_vector(senses.enemy_heading - senses.heading))


@kernel
def _along(first: Vector, second: Vector) -> float:
    return first.ahead * second.ahead + first.left * second.left


@kernel
def _across(first: Vector, second: Vector) -> float:
    return first.ahead * second.left - first.left * second.ahead


@kernel
def _facing(turn: float) -> float:
    """1 for no turn, and -1 for a half turn."""
    return 1 - abs(turn) * (1 / 90)


@kernel
def _signed(value: float) -> float:
    return max(-1.0, min(1.0, value))


@kernel
def _speed(pixels_a_frame: float) -> float:
    return max(-INPUT_LIMIT, min(INPUT_LIMIT, 0.1 * pixels_a_frame))
