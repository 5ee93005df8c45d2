"""Scoring batches of gene values, for a caller who brings their own search."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from learner.plan import Purpose, draw_seeds
from learner.simulator import Simulator, fitness_table
from palpilot.jobs.cluster import on_cores
from palpilot.settings import Scope, Settings, script_settings, validated
from palpilot.settings.files import named_files
from palpilot.tasks.base import load_task
from protocol.bundles import Bundle
from protocol.genes import GeneTable, Values
from protocol.plumbing.errors import InputError

MAX_TRIALS = 10_000_000  # in one call


def evaluate(candidates: Any, trials: int, given: Mapping[str, Any]) -> Values:
    """Each candidate's mean fitness. All meet the same seeds, so that luck sets none apart."""
    settings = evaluation_settings(given)
    game = settings.model_dump(mode="json", exclude_unset=True, exclude={"seed"})
    bundles = [Bundle.of(Path(name)) for name in named_files(game)]
    files = tuple((file.digest, file.inputs) for file in bundles)
    genes, simulator = _prepared(json.dumps(game), files, live="live" in given)
    values = _values(genes, candidates)
    most = MAX_TRIALS // max(len(values), 1)
    if not isinstance(trials, int | np.integer) or not 1 <= trials <= most:
        raise InputError(f"trials is a whole number from 1 to {most:,} here, not {trials!r}")
    seeds = np.tile(draw_seeds(settings.rng(Purpose.MEASURING, 0), trials), (len(values), 1))
    means: Values = fitness_table(simulator, np.ascontiguousarray, values, seeds, {}).mean(axis=1)
    return means


def evaluation_settings(given: Mapping[str, Any]) -> Settings:
    settings = script_settings(given, Scope.EVALUATE, "an evaluation")
    if {"sim", "live"} <= given.keys():
        raise InputError("an evaluation has sim or live conditions, not both")
    return settings.with_presets()


@lru_cache(1)
def _prepared(given: str, files: tuple[object, ...], live: bool) -> tuple[GeneTable, Simulator]:
    """A loop calls with the same game again and again, so the last one is kept ready."""
    settings = validated(json.loads(given))
    task, threads = load_task(settings), settings.threads or cpu_count()
    return task.genes, task.oracle(threads, 1) if live else on_cores(settings, task, threads)


def _values(genes: GeneTable, candidates: Any) -> Values:
    size = len(genes.low)
    wanted = f"the candidates must be dicts of genes, or rows of {size} numbers"
    try:
        if len(candidates) == 0:
            return np.zeros((0, size))
        if isinstance(candidates, list | tuple) and isinstance(candidates[0], Mapping):
            return np.array([genes.parse(named, genes.defaults) for named in candidates])
        values = np.asarray(candidates, np.float64)
    except (TypeError, ValueError, AttributeError):
        raise InputError(wanted) from None
    if values.ndim != 2 or values.shape[1] != size:
        raise InputError(f"{wanted}, not an array of shape {values.shape}")
    slack = 1e-6 * (genes.high - genes.low)  # for the rounding of float32
    outside = ~((values >= genes.low - slack) & (values <= genes.high + slack))
    for row, column in np.argwhere(outside)[:1]:
        name = np.repeat(list(genes), [gene.count or 1 for gene in genes.values()])[column]
        raise InputError(
            f"candidate {row}: the gene {name} runs from {genes.low[column]:g} "
            f"to {genes.high[column]:g}, not {values[row, column]:g}"
        )
    return genes.within_range(values)
