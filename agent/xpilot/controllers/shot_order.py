"""Shots in a steady order, oldest first, as the arena lists them.

A server shuffles its shots in every frame. Where two trails fit one shot, the senses take the one
at the shot's own place in the list, so a shuffled list would now and then give a false velocity.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # it imports a part at its first use, so only the real game waits for `optimize`
from numpy.typing import NDArray

_REACH = 64  # pixels between where a shot is expected and where it may be found


class ShotOrder:
    """Positions are complex numbers here. `size` is the map's, if its edges are joined."""

    def __init__(self, size: tuple[int, int] | None) -> None:
        self._size, self._frame = size, 0
        self._points = self._velocities = np.zeros(0, complex)

    def arrange(self, shots: Sequence[tuple[int, int]], frame: int) -> NDArray[np.float64]:
        """A row of x and y for each shot. Those of the last frame keep their order."""
        points = np.array(shots, float).reshape(-1).view(complex)
        velocities, frames = np.zeros_like(points), max(1, frame - self._frame)
        if len(points) and len(self._points):
            expected = self._points + frames * self._velocities
            misses = self._short_way(points - expected[:, np.newaxis])
            distances = np.minimum(abs(misses), _REACH)
            old, new = scipy.optimize.linear_sum_assignment(distances)
            found = distances[old, new] < _REACH
            old, new = old[found], new[found]
            velocities[new] = self._velocities[old] + misses[old, new] / frames
            places = np.full(len(points), len(self._points))
            places[new] = old
            order = places.argsort(kind="stable")
            points, velocities = points[order], velocities[order]
        self._points, self._velocities, self._frame = points, velocities, frame
        return points.view(float).reshape(-1, 2)

    def _short_way(self, offsets: NDArray[np.complex128]) -> NDArray[np.complex128]:
        if self._size:
            for part, length in zip((offsets.real, offsets.imag), self._size, strict=True):
                part -= np.rint(part / length) * length
        return offsets
