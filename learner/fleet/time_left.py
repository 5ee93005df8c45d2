"""How long the round that is out will still take.

Trials end in waves and differ in length, so the rate at which results have come says little. The
rest of the round is played out instead, many times, with lengths drawn from recent trials'.
"""

import heapq
from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

REMEMBERED_TRIALS = 256
DRAWS = 2000  # of a trial's length, for one estimate
MAX_PLAYOUTS = 32
TAIL_POINTS = 64


class TrialLengths:
    def __init__(self) -> None:
        self._ended: deque[float] = deque(maxlen=REMEMBERED_TRIALS)

    def add(self, seconds: float) -> None:
        self._ended.append(seconds)

    def seconds_left(
        self, ages: Sequence[float], waiting: int, arenas: int, longest: float
    ) -> float:
        """`ages` are of the trials under way. None is expected to take over `longest`."""
        under_way = np.asarray(ages, float)
        lengths, ended_by = self._distribution(under_way, longest)
        rng = np.random.default_rng(0)
        playouts = []
        for _ in range(int(np.clip(DRAWS // max(1, len(ages) + waiting), 1, MAX_PLAYOUTS))):
            # A trial under way is drawn from among those that lasted as long as it has.
            drawn = rng.uniform(np.interp(under_way, lengths, ended_by), 1)
            left = np.maximum(0, np.interp(drawn, ended_by, lengths) - under_way)
            free_at = [0.0] * min(waiting, max(0, arenas - len(ages))) + sorted(left.tolist())
            for length in np.interp(rng.random(waiting), ended_by, lengths).tolist():
                heapq.heapreplace(free_at, free_at[0] + length)
            playouts.append(max(free_at, default=0.0))
        return float(np.median(playouts))

    def _distribution(
        self, under_way: NDArray[np.float64], longest: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Lengths, and the share of trials that have ended by each.

        Short trials end first, so the ended ones alone would understate. Kaplan and Meier's
        estimate counts each trial under way as lasting at least its age. The share that it leaves
        over goes on ending at the rate at which trials ended last, and all of it by `longest`.
        """
        seen = np.concatenate([self._ended, under_way, [0.0]])
        order = np.argsort(seen, kind="stable")
        has_ended, at_risk = order < len(self._ended), np.arange(len(seen), 0, -1)
        ended_by = 1 - np.cumprod(1 - has_ended / at_risk)
        lengths, oldest, left_over = seen[order], seen.max(), 1 - ended_by[-1]
        beyond = np.linspace(oldest, max(longest, oldest) if left_over else oldest, TAIL_POINTS)
        halfway = np.searchsorted(ended_by, ended_by[-1] / 2)
        rate = 0.0
        if left_over and oldest > lengths[halfway]:
            rate = np.log((1 - ended_by[halfway]) / left_over) / (oldest - lengths[halfway])
        tail = 1 - left_over * np.exp(-rate * (beyond - oldest))
        steps = np.r_[0.0, ended_by].repeat(2)[1:-1]
        return np.r_[lengths.repeat(2), beyond, beyond[-1]], np.r_[steps, tail, 1.0]
