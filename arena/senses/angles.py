"""Angles in degrees, anticlockwise from east, by tables and arithmetic that any CPU repeats."""

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.lanes import Lanes, as_whole, rounded

DIRECTIONS = 1024
_RADIANS = np.arange(DIRECTIONS) * (2 * np.pi / DIRECTIONS)
# Rounded, since maths libraries differ in the last place.
_COSINES = np.round(np.cos(_RADIANS), 9)
_SINES = np.round(np.sin(_RADIANS), 9)
SECANTS = 1 / np.maximum(np.abs(_COSINES), 1e-9)  # how far a ray goes to move by 1 in x
COSECANTS = 1 / np.maximum(np.abs(_SINES), 1e-9)  # and in y


@kernel
def turn_between(start: float, goal: float) -> float:
    """The short turn from `start` to `goal`: -180 to 180, positive anticlockwise."""
    turn = goal - start
    return turn - 360.0 * float(np.rint(turn * (1 / 360)))


@kernel
def angle_apart(first: float, second: float) -> float:
    return abs(turn_between(first, second))


@kernel
def direction_index(angle: Lanes) -> Lanes:
    """Of the nearest of 1,024 directions."""
    return as_whole(rounded(angle * (DIRECTIONS / 360))) & (DIRECTIONS - 1)


@kernel
def unit_vector(angle: float) -> tuple[float, float]:
    """Cosine and sine, of the nearest of 1,024 directions."""
    return _COSINES[direction_index(angle)], _SINES[direction_index(angle)]


@kernel
def direction_of(x: float, y: float) -> float:
    """The angle of a vector, -180 to 180, within 0.005 degrees. It is 0 for no vector."""
    across, up = abs(x), abs(y)
    # The tangent of the angle from the diagonal covers a quadrant without a branch.
    tangent = (up - across) / (up + across + 1e-300)
    square = tangent * tangent
    odd_terms = (57.25074 - 18.40197 * square) + (8.38034 - 2.23376 * square) * (square * square)
    in_quadrant = 45.0 + tangent * odd_terms if up + across > 0 else 0.0
    return float(np.copysign(90.0 - np.copysign(90.0 - in_quadrant, x + 0.0), y + 0.0))
