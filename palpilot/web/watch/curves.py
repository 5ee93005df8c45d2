"""What the page plots of a run. A long one is sampled, then averaged so that it stays legible."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np

from learner.store.reader import History
from learner.store.records import GenerationFigures, RoundSummary
from protocol.common.intervals import estimate

T = TypeVar("T")


class CurveLimit(NamedTuple):
    rows: int  # that are read
    points: int  # that they are averaged into


GENERATIONS = CurveLimit(rows=4000, points=200)
ROUNDS = CurveLimit(rows=300, points=30)
MAX_TRIALS = 1000


def read_curves(history: History) -> dict[str, Any]:
    generations, rounds = history.generations(GENERATIONS.rows), history.rounds()
    changes = [change.after_generation for change in history.changes()]
    finished = [it for it in rounds if it.finished and (it.judged or it.closing)]
    sample = np.linspace(0, len(finished) - 1, min(len(finished), ROUNDS.rows)).round().astype(int)
    tests = [finished[place] for place in sample if not finished[place].closing]
    closings = [[finished[place]] for place in sample if finished[place].closing]
    by_generation = _stretches(generations, GENERATIONS, lambda it: bisect_left(changes, it.number))
    return {
        "generations": [_means(stretch) for stretch in by_generation],
        "rounds": _live(history, _stretches(tests, ROUNDS, lambda it: it.changes_before)),
        "closings": _live(history, closings),
        "averaged": len(generations) > GENERATIONS.points or len(tests) > ROUNDS.points,
        "trials": _latest_trials(history, rounds),
    }


def _stretches(
    rows: list[T], limit: CurveLimit, changes_before: Callable[[T], int]
) -> list[list[T]]:
    """None spans an accepted change."""
    length = max(1, -(-len(rows) // limit.points))
    parts = [list(part) for _, part in groupby(rows, changes_before)]
    return [part[first : first + length] for part in parts for first in range(0, len(part), length)]


def _means(rows: list[GenerationFigures]) -> dict[str, float]:
    names = "number", "mean_fitness", "best_fitness"
    return {name: fmean([getattr(row, name) for row in rows]) for name in names}


def _live(history: History, stretches: Sequence[list[RoundSummary]]) -> list[dict[str, float]]:
    """For each stretch of rounds, the mean of all its trials."""
    points = []
    for rounds in stretches:
        fitness = np.concatenate([history.trial_figures(it.number).fitness for it in rounds])
        if len(fitness) > 1:
            generation = fmean(it.generation for it in rounds)
            points.append({"generation": generation} | estimate(fitness)._asdict())
    return points


def _latest_trials(history: History, rounds: list[RoundSummary]) -> list[dict[str, Any]]:
    """Of the latest round that tests a population and has a result."""
    for round_ in reversed(rounds):
        agents, fitness, simulated, _ = history.trial_figures(round_.number)
        if agents and not round_.closing:
            return [
                {"round": round_.number, "agent": agent, "fitness": live, "sim_fitness": sim}
                for agent, live, sim in zip(agents[:MAX_TRIALS], fitness, simulated, strict=False)
            ]
    return []
