"""What the page's panels show of a run: its curves, and its champion's genes.

What the page plots of a run. A long one is sampled, then averaged so that it stays legible.

A champion's genes as the page lists them. Thousands of weights become a picture.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np

from arena.pilots.loading import is_built_in, load_pilot
from learner.store.reader import GenerationFigures, History, RoundSummary
from protocol.champions import ChampionFile
from protocol.plumbing.intervals import estimate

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


MAX_LISTED = 32  # numbers of a row; a longer row is drawn
MAX_CELLS = 4096  # of a picture; a longer row is sampled evenly
MAX_ENTRIES = 256

Entry = dict[str, Any]


def gene_view(champion: ChampionFile) -> dict[str, list[Entry]]:
    """Ranges and sentences are a built-in pilot's. A user's file would have to be run for them."""
    pilot = load_pilot(champion.pilot) if is_built_in(champion.pilot) else None
    genes = []
    for name, value in list(champion.genes.items())[:MAX_ENTRIES]:
        entry = {"name": name} | _shown(value)
        if pilot and (gene := pilot.genes.get(name)):
            entry |= {"about": gene.about, "range": (gene.low, gene.high)}
        genes.append(entry)
    if not (pilot and pilot.inputs):
        return {"genes": genes, "inputs": []}
    values = pilot.genes.parse(pilot.from_table(champion.genes))
    sizes = {name: float(np.sqrt(np.mean(values[at] ** 2))) for name, at in pilot.inputs.items()}
    span = 0, max(sizes.values()) or 1
    ranked = sorted(sizes, key=lambda name: -sizes[name])
    return {
        "genes": genes,
        "inputs": [{"name": it, "value": sizes[it], "range": span} for it in ranked],
    }


def _shown(value: Any) -> Entry:
    is_long_row = isinstance(value, list) and len(value) > MAX_LISTED
    if not (is_long_row and all(isinstance(it, int | float) for it in value)):
        return {"value": value}
    row = np.array(value, np.float64)
    cells = row[:: -(-len(row) // MAX_CELLS)]
    # A few large weights would leave all the others too faint to see.
    scale = np.quantile(np.abs(row), 0.98) or np.abs(row).max() or 1
    return {
        "count": len(row),
        "lowest": row.min(),
        "highest": row.max(),
        "cells": np.clip(cells / scale, -1, 1).round(2).tolist(),
    }
