"""The live side of a study: its agents, with no clock and no sockets."""

import math

import numpy as np
from numpy.typing import NDArray

from learner.mixtures import score_in_groups
from learner.rounds import Failure, LiveTrial, Round, RoundOutcome
from learner.simulator import HasMap, Measures, Model, Simulator
from palpilot.studies.definition import Case
from palpilot.tasks.loading import load_task
from protocol.bias import Biasing
from protocol.common.errors import RunError
from protocol.common.genes import Values
from protocol.common.genomes import Genome
from protocol.messages import map_id

Indices = NDArray[np.int64]


class LiveSide:
    """Call `enter` with a round's number, and all that follows is under its conditions."""

    def __init__(self, case: Case, threads: int) -> None:
        self._tasks = {name: load_task(settings) for name, settings in case.agents.items()}
        self._threads = threads
        self._changes = {1, *case.settings.schedule}
        self._stage = 0
        self._agents: list[Simulator] = []

    def enter(self, round_: int) -> None:
        stage = max(start for start in self._changes if start <= round_)
        if stage != self._stage:
            self._stage = stage
            tasks = self._tasks.values()
            self._agents = [task.unpaced_live(self._threads, stage) for task in tasks]

    @property
    def stage(self) -> int:
        """The round in which the present conditions began."""
        return self._stage

    def oracles(self) -> list[Simulator]:
        return [task.oracle(self._threads, self._stage) for task in self._tasks.values()]

    def play(self, round_: Round, genome: Genome, biasing: Biasing) -> RoundOutcome:
        """The round's trials, dealt in its random order to each agent in turn."""
        names = list(self._tasks)
        players = np.argsort(round_.order) % len(names)
        measures = self._deal(genome.decode(round_.chromosomes), round_.seeds, players, True)
        maps = [agent.map_text if isinstance(agent, HasMap) else "" for agent in self._agents]
        endings: list[LiveTrial | Failure] = []
        for trial, player in enumerate(players):
            row = {name: float(column[trial]) for name, column in measures.items()}
            if not math.isfinite(fitness := row.pop("fitness")):
                endings.append(Failure(names[player], "its live trial failed"))
                continue
            bias = biasing.between(fitness, float(round_.sim_fitness[trial]))
            finite = {name: value for name, value in row.items() if math.isfinite(value)}
            endings.append(LiveTrial(names[player], fitness, bias, finite, map_id(maps[player])))
        return RoundOutcome(round_, endings, {map_id(text): text for text in maps if text})

    def _deal(self, values: Values, seeds: Indices, players: Indices, detailed: bool) -> Measures:
        games: list[tuple[Simulator, Model]] = [(agent, {}) for agent in self._agents]
        return score_in_groups(games, players, values, seeds, detailed)

    def measure(self, values: Values, seeds: Indices) -> dict[str, float]:
        """The mean of each measure over one game a row, with every agent given equal weight."""
        players = np.arange(len(seeds)) % len(self._tasks)
        measures = self._deal(values, seeds, players, detailed=False)
        if not np.isfinite(measures["fitness"]).all():
            raise RunError("a trial ended with a fitness that is not a finite number")
        weights = 1 / np.bincount(players)[players]
        means = {name: float(np.average(it, weights=weights)) for name, it in measures.items()}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}
