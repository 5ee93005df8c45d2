"""The live side of a study: its agents, with no clock and no sockets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learner.rounds import LiveTrial, Round, RoundResults
from learner.simulator import Knob, Measures, Model, Simulator
from palpilot.studies.definition import Case
from palpilot.tasks.loading import load_task
from protocol.bias import Biasing
from protocol.common.errors import RunError
from protocol.common.genes import Values
from protocol.common.genomes import Genome

Indices = NDArray[np.int64]


@dataclass
class Mixture:
    """Several simulators as one."""

    members: Sequence[Simulator]

    @property
    def knobs(self) -> Mapping[str, Knob]:
        return {}

    def score(
        self, values: Values, seeds: Indices, model: Model, detailed: bool = False
    ) -> Measures:
        """A trial's seed picks who plays it."""
        return self.deal(values, seeds, seeds % len(self.members), model, detailed)

    def deal(
        self, values: Values, seeds: Indices, players: Indices, model: Model, detailed: bool
    ) -> Measures:
        """Row i is played by member `players[i]`. NaN stands where one lacks a measure."""
        measures: Measures = {}
        for player in np.unique(players):
            rows = players == player
            scored = self.members[player].score(values[rows], seeds[rows], model, detailed)
            for name, column in scored.items():
                measures.setdefault(name, np.full(len(seeds), np.nan))[rows] = column
        if not np.isfinite(measures["fitness"]).all():
            raise RunError("a trial ended with a fitness that is not a finite number")
        return measures


class LiveSide:
    """Call `enter` with a round's number, and all that follows is under its conditions."""

    def __init__(self, case: Case, threads: int) -> None:
        self._tasks = {name: load_task(settings) for name, settings in case.agents.items()}
        self._threads = threads
        self._changes = {1, *case.settings.schedule}
        self._stage = 0
        self._agents = Mixture([])

    def enter(self, round_: int) -> None:
        stage = max(start for start in self._changes if start <= round_)
        if stage != self._stage:
            self._stage = stage
            tasks = self._tasks.values()
            self._agents = Mixture([task.unpaced_live(self._threads, stage) for task in tasks])

    @property
    def stage(self) -> int:
        """The round in which the present conditions began."""
        return self._stage

    def oracles(self) -> list[Simulator]:
        return [task.oracle(self._threads, self._stage) for task in self._tasks.values()]

    def play(self, round_: Round, genome: Genome, biasing: Biasing) -> RoundResults:
        """The round's trials, dealt in its random order to each agent in turn."""
        names = list(self._tasks)
        players = np.argsort(round_.order) % len(names)
        measures = self._agents.deal(
            genome.decode(round_.chromosomes), round_.seeds, players, {}, detailed=True
        )
        trials = []
        for trial, player in enumerate(players):
            row = {name: float(column[trial]) for name, column in measures.items()}
            fitness = row.pop("fitness")
            bias = biasing.between(fitness, float(round_.sim_fitness[trial]))
            finite = {name: value for name, value in row.items() if math.isfinite(value)}
            trials.append(LiveTrial(names[player], fitness, bias, finite))
        return RoundResults(round_, trials)

    def measure(self, values: Values, seeds: Indices) -> dict[str, float]:
        """The mean of each measure over one game a row, with every agent given equal weight."""
        players = np.arange(len(seeds)) % len(self._tasks)
        measures = self._agents.deal(values, seeds, players, {}, detailed=False)
        weights = 1 / np.bincount(players)[players]
        means = {name: float(np.average(it, weights=weights)) for name, it in measures.items()}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}
