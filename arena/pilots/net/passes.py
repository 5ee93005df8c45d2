"""How near something will pass the ship, if the ship coasts, thrusts or swerves.

These are estimates for a network to weigh. They take a usual ship, and ignore walls and gravity.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel

ACCELERATION = 1.8  # pixels a frame, each frame: a power of 45 over a mass of 25
TURN_RATE = 15.0  # degrees a frame
HORIZON = 27  # frames; a later pass has no weight
_BURN_FRAMES, _SWERVE_DEGREES = 8, 75.0
_SAFE_MISS, _CERTAIN_MISS = 42.0, 14.0  # pixels; a shot hits within 16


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
