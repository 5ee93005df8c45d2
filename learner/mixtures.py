"""Simulators whose trials are not all alike: lists of conditions, and several opponents.

A trial's seed decides which of the alternatives it meets. So a trial stays a pure function of its
genes and seed, and chromosomes that share a seed are compared under the same conditions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learner.simulator import (
    MAP_TEXT,
    HasMap,
    HasOpponent,
    Knob,
    Measures,
    Model,
    Seeds,
    Setting,
    Simulator,
    StandIn,
    stand_in_of,
)
from protocol.genes import Values

Choices = Mapping[str, Sequence[Setting]]


def score_in_groups(
    games: Sequence[tuple[Simulator, Model]],
    groups: NDArray[np.int64],
    values: Values,
    seeds: Seeds,
    detailed: bool,
) -> Measures:
    """Row i is played in `games[groups[i]]`. NaN stands where a game lacks a measure."""
    measures: Measures = {}
    if len(present := np.unique(groups)) == 1:  # no row need be copied
        simulator, model = games[int(present[0])]
        return simulator.score(values, seeds, model, detailed)
    for group in present:
        rows, (simulator, model) = groups == group, games[group]
        scored: Measures = simulator.score(values[rows], seeds[rows], model, detailed)
        for name, column in scored.items():
            measures.setdefault(name, np.full(len(seeds), np.nan))[rows] = column
    return measures


@dataclass
class Mixture:
    """Several simulators as one."""

    members: Sequence[Simulator]

    @property
    def knobs(self) -> Mapping[str, Knob]:
        return {}

    def score(self, values: Values, seeds: Seeds, model: Model, detailed: bool = False) -> Measures:
        games = [(member, model) for member in self.members]
        return score_in_groups(games, seeds % len(games), values, seeds, detailed)


@dataclass(frozen=True)
class Delegating:
    """For a simulator that wraps another, and has its knobs and its map."""

    simulator: Simulator

    @property
    def knobs(self) -> Mapping[str, Knob]:
        return self.simulator.knobs

    @property
    def stand_in(self) -> StandIn | None:
        return stand_in_of(self.simulator)

    @property
    def map_text(self) -> str:
        return self.simulator.map_text if isinstance(self.simulator, HasMap) else ""

    def is_new_map(self, text: str) -> bool:
        return isinstance(self.simulator, HasMap) and self.simulator.is_new_map(text)

    def close(self) -> None:
        getattr(self.simulator, "close", lambda: None)()


@dataclass(frozen=True)
class Randomised(Delegating):
    """Each trial draws a value for each condition in `choices`, unless the model sets it."""

    choices: Choices

    @property
    def knobs(self) -> Mapping[str, Knob]:
        """A condition that was given as a list is not fitted, and nor is one that depends on it."""
        return {
            name: knob
            for name, knob in self.simulator.knobs.items()
            if name not in self.choices and not (knob.only_if and knob.only_if[0] in self.choices)
        }

    def against(self, values: Values) -> Simulator:
        assert isinstance(self.simulator, HasOpponent)
        return Randomised(self.simulator.against(values), self.choices)

    def score(self, values: Values, seeds: Seeds, model: Model, detailed: bool = False) -> Measures:
        # A value that is listed twice is drawn twice as often, and its trials are played together.
        draws = [
            np.array([*map(options.index, options)])[_draw(seeds, name, len(options))]
            for name, options in self.choices.items()
        ]
        combinations, groups = np.unique(np.column_stack(draws), axis=0, return_inverse=True)
        games = [(self.simulator, {**self._chosen(picks), **model}) for picks in combinations]
        return score_in_groups(games, groups, values, seeds, detailed)

    def _chosen(self, picks: NDArray[np.int64]) -> Model:
        return {
            name: self.choices[name][pick] for name, pick in zip(self.choices, picks, strict=True)
        }


def _draw(seeds: Seeds, name: str, count: int) -> NDArray[np.int64]:
    """A number below `count` for each seed, unrelated to that of any other name."""
    salt = np.random.SeedSequence(list(name.encode())).generate_state(1, np.uint64) | np.uint64(1)
    return ((seeds.astype(np.uint64) * salt >> np.uint64(32)) % np.uint64(count)).astype(np.int64)


def on_maps(simulator: Simulator, texts: Sequence[str]) -> Simulator:
    """The simulator on an even mix of these maps. An empty text stands for its own."""
    return Randomised(simulator, {MAP_TEXT: texts}) if texts else simulator


def in_league(simulator: Simulator, past_champions: Values) -> Simulator:
    """Half of the trials are against the usual opponents, and half against past champions."""
    if not len(past_champions):
        return simulator
    assert isinstance(simulator, HasOpponent)
    rivals = [simulator.against(values) for values in past_champions]
    return Mixture([*rivals, *[simulator] * len(rivals)])
