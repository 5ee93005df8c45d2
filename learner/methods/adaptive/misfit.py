"""How far a model's trials lie from the live trials of the same chromosomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from learner.plan import draw_seeds
from learner.rounds import Notes, RoundResults
from learner.simulator import MAP_TEXT, Model, Seeds, Simulator, score_in_groups
from protocol.genes import Values
from protocol.genomes import Genome

CHANCE = 2.0  # standard errors; a smaller gap counts for nothing
TOLERANCE = 0.015  # of a measure's size: the least error, for measures that hardly vary
MIN_PAIRS = 4
MAX_MISFIT = 15.0  # standard errors beyond chance, summed over the measures


@dataclass(frozen=True)
class Sample:
    """Live trials, a row each."""

    values: Values
    agents: NDArray[np.str_]
    maps: NDArray[np.str_]  # the id of each one's map
    names: tuple[str, ...]
    measures: Values  # (trials, names); NaN where there is none

    @classmethod
    def of(cls, rounds: Sequence[RoundResults], names: Sequence[str], genome: Genome) -> Self:
        columns = [
            [results.measures.get(name, np.full(len(results.trials), np.nan)) for name in names]
            for results in rounds
        ]
        values = genome.decode(np.concatenate([results.round.chromosomes for results in rounds]))
        agents = np.array([trial.agent for results in rounds for trial in results.trials])
        maps = np.array([trial.map for results in rounds for trial in results.trials])
        return cls(values, agents, maps, tuple(names), np.concatenate(columns, axis=1).T)

    def take(self, rows: NDArray[np.int64]) -> "Sample":
        return Sample(
            self.values[rows], self.agents[rows], self.maps[rows], self.names, self.measures[rows]
        )

    def by_agent(self) -> list["Sample"]:
        """For each agent that played enough trials to tell anything."""
        parts = (np.flatnonzero(self.agents == agent) for agent in np.unique(self.agents))
        return [self.take(rows) for rows in parts if len(rows) >= MIN_PAIRS]


class MisfitScorer:
    """Replays a sample under models, always on the same seeds and in the same units.

    A trial whose map is among `maps`, which holds their texts by id, is replayed on that map.
    """

    def __init__(
        self,
        sample: Sample,
        simulator: Simulator,
        maps: Mapping[str, str],
        first: Model,
        rng: np.random.Generator,
    ) -> None:
        self.cost = len(sample.values)  # trials for each model
        self.spent = 0
        self.sample, self._simulator = sample, simulator
        ids, self._groups = np.unique(sample.maps, return_inverse=True)
        self._maps = [{MAP_TEXT: maps[map_id]} if map_id in maps else {} for map_id in ids]
        self._seeds = draw_seeds(rng, self.cost)
        replayed = self._replay(first)
        differences = sample.measures - replayed
        mean = _means(differences)
        pairs = np.maximum(np.isfinite(differences).sum(axis=0) - 1, 1)
        sampling = np.sqrt(_means((differences - mean) ** 2) / pairs)
        size = np.maximum(np.abs(_means(sample.measures)), np.abs(_means(replayed)))
        self.errors: Values = np.maximum(sampling, TOLERANCE * size) + 1e-12
        self._known = {_key(first): mean}

    def differences(self, model: Model) -> Values:
        """Live minus simulated, for each measure's mean."""
        if _key(model) not in self._known:
            self._known[_key(model)] = _means(self.sample.measures - self._replay(model))
        return self._known[_key(model)]

    def gaps(self, model: Model) -> Values:
        """The differences, in standard errors."""
        return self.differences(model) / self.errors

    def misfit(self, model: Model) -> float:
        return float(misfit_of(self.gaps(model)))

    def rough_gaps(self, model: Model, trials: int, rng: np.random.Generator) -> Values:
        """The gaps from a few fresh trials, for comparing many models at once."""
        rows = rng.integers(self.cost, size=trials)
        differences = _means(self.sample.measures) - self._play(
            model, rows, draw_seeds(rng, trials)
        )
        counts = np.isfinite(differences).sum(axis=0)
        told = np.isfinite(self.sample.measures).sum(axis=0) >= MIN_PAIRS
        gaps: Values = told * np.nansum(differences, axis=0) / np.maximum(counts, 1) / self.errors
        return gaps

    def _replay(self, model: Model) -> Values:
        return self._play(model, np.arange(self.cost), self._seeds)

    def _play(self, model: Model, rows: NDArray[np.int64], seeds: Seeds) -> Values:
        self.spent += len(rows)
        games = [(self._simulator, {**model, **on_map}) for on_map in self._maps]
        scores = score_in_groups(games, self._groups[rows], self.sample.values[rows], seeds, True)
        missing = np.full(len(rows), np.nan)
        return np.column_stack([scores.get(name, missing) for name in self.sample.names])


def misfit_of(gaps: Values) -> Values:
    """Summed, not squared, so that one measure that no model explains does not rule the fit."""
    beyond_chance: Values = np.maximum(np.abs(gaps) - CHANCE, 0).sum(axis=-1)
    return beyond_chance


def is_explained(notes: Notes) -> bool:
    return notes.misfit <= MAX_MISFIT


def _means(columns: Values) -> Values:
    """0 for a column that holds too few numbers to tell."""
    counts = np.isfinite(columns).sum(axis=0)
    return np.where(counts >= MIN_PAIRS, np.nansum(columns, axis=0) / np.maximum(counts, 1), 0.0)


def _key(model: Model) -> frozenset[object]:
    return frozenset(model.items())
