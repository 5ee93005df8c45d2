"""Whole trials in batches, as fast as the cores allow."""

import atexit
from functools import cache
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.match import Match, Outcome, play_trials
from arena.game.setups import Measures, Setup
from protocol.common.genes import Values


def play(
    setup: Setup,
    values: Values,
    seeds: NDArray[np.int64],
    threads: int = 1,
    flight_stats: bool = False,
) -> Measures:
    """One trial for each row of `values` and its seed. The thread count changes no result."""
    values, seeds = np.ascontiguousarray(values), np.ascontiguousarray(seeds, np.int64)
    outcomes: Any = Outcome.array(len(seeds))
    bounds = np.linspace(0, len(seeds), min(threads, len(seeds)) + 1).astype(int)
    shares: list[tuple[Any, ...]] = []
    for first, last in pairwise(bounds):
        match = Match.new()
        setup.prepare(match, values[first], flight_stats)
        shares.append((match, values[first:last], seeds[first:last], outcomes[first:last]))
    others = [_helpers(threads - 1).apply_async(play_trials, share) for share in shares[1:]]
    play_trials(*shares[0])
    for other in others:
        other.get()
    for match, *_ in shares:
        setup.check(match)
    return setup.measures(outcomes, flight_stats)


@cache
def _helpers(count: int) -> ThreadPool:
    pool = ThreadPool(count)
    atexit.register(pool.terminate)
    return pool
