"""The live side of a study: its agents, with no clock and no sockets."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from learner.mixtures import score_in_groups
from learner.rounds import Failure, LiveTrial, Round, RoundOutcome
from learner.simulator import HasMap, Measures, Model, Simulator
from palpilot.studies.definition import Case
from palpilot.tasks.base import load_task
from palpilot.tasks.file.task import UnpacedLive
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Genome
from protocol.messages import map_id
from protocol.plumbing.errors import InputError

Indices = NDArray[np.int64]


NO_FITNESS = "its fitness was not a finite number"
MEASURING_FAILURES = 3  # in a row, after which a chromosome's other measuring games are not played


class LiveSide:
    """It begins in round 1. Call `enter` with a round's number to get that round's conditions."""

    def __init__(self, case: Case, threads: int) -> None:
        self._tasks = {name: load_task(settings) for name, settings in case.agents.items()}
        self._threads = threads
        self._changes = {1, *case.settings.schedule}
        self._stage = 0
        self._agents: dict[str, Simulator] = {}
        self._set_aside: dict[bytes, str] = {}  # the causes, by gene values
        self.enter(1)

    def enter(self, round_: int) -> None:
        stage = max(start for start in self._changes if start <= round_)
        if stage != self._stage:
            self._stage = stage
            for name, task in self._tasks.items():
                agent = task.unpaced_live(self._threads, stage)
                if isinstance(agent, UnpacedLive):
                    agent = _Cautious(agent, self._set_aside)
                self._agents[name] = agent

    @property
    def stage(self) -> int:
        """The round in which the present conditions began."""
        return self._stage

    def oracles(self) -> list[Simulator]:
        return [task.oracle(self._threads, self._stage) for task in self._tasks.values()]

    def play(self, round_: Round, genome: Genome, biasing: Biasing) -> RoundOutcome:
        outcome = play_round(self._agents, round_, genome, biasing, detailed=True)
        endings = [
            replace(it, cause=self._set_aside.get(values.tobytes(), it.cause))
            if isinstance(it, Failure)
            else it
            for it, values in zip(outcome.endings, genome.decode(round_.chromosomes), strict=True)
        ]
        if outcome.failed.all():
            raise InputError(f"every live trial of a round failed, the last because {self._cause}")
        return replace(outcome, endings=endings)

    def measure(self, values: Values, seeds: Indices) -> dict[str, float]:
        """The mean of each measure over one game a row, with every agent given equal weight.

        Games that failed are left out, and their share is the measure `failed`.
        """
        players = np.arange(len(seeds)) % len(self._tasks)
        measures = _deal(self._agents, values, seeds, players, detailed=False)
        played, weights = np.isfinite(measures["fitness"]), 1 / np.bincount(players)[players]
        if not played.any():
            raise InputError(
                f"every game that measures a pilot failed, the last because {self._cause}. "
                "For a study to go on past such a pilot, live_trial must give it a fitness"
            )
        means = {
            name: float(np.average(column[played], weights=weights[played]))
            for name, column in measures.items()
        }
        if not played.all():
            means["failed"] = float(np.average(~played, weights=weights))
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}

    @property
    def _cause(self) -> str:
        causes = (it.last_cause for it in self._agents.values() if isinstance(it, _Cautious))
        return next(filter(None, causes), NO_FITNESS)


def play_round(
    agents: Mapping[str, Simulator], round_: Round, genome: Genome, biasing: Biasing, detailed: bool
) -> RoundOutcome:
    """The round's trials, dealt in its random order to each agent in turn."""
    names = list(agents)
    players = np.argsort(round_.order) % len(names)
    measures = _deal(agents, genome.decode(round_.chromosomes), round_.seeds, players, detailed)
    maps = [agent.map_text if isinstance(agent, HasMap) else "" for agent in agents.values()]
    ids = [*map(map_id, maps)]
    endings: list[LiveTrial | Failure] = []
    for trial, player in enumerate(players):
        row = {name: float(column[trial]) for name, column in measures.items()}
        if not math.isfinite(fitness := row.pop("fitness")):
            endings.append(Failure(names[player], NO_FITNESS))
            continue
        bias = biasing.between(fitness, float(round_.sim_fitness[trial]))
        finite = {name: value for name, value in row.items() if math.isfinite(value)}
        endings.append(LiveTrial(names[player], fitness, bias, finite, ids[player]))
    return RoundOutcome(
        round_, endings, {it: text for it, text in zip(ids, maps, strict=True) if text}
    )


def _deal(
    agents: Mapping[str, Simulator],
    values: Values,
    seeds: Indices,
    players: Indices,
    detailed: bool,
) -> Measures:
    games: list[tuple[Simulator, Model]] = [(agent, {}) for agent in agents.values()]
    return score_in_groups(games, players, values, seeds, detailed)


class _Cautious:
    """A task file's live trials, which may drive hardware. None that fails is repeated for long.

    A chromosome that fails in a round, which asks for `detailed` measures, is set aside for good.
    Measuring games must select nothing, so their failures count only within their batch.
    """

    def __init__(self, live: UnpacedLive, set_aside: dict[bytes, str]) -> None:
        self._live, self._set_aside, self.knobs = live, set_aside, live.knobs
        self.last_cause = ""

    def score(
        self, values: Values, seeds: Indices, model: Model, detailed: bool = False
    ) -> Measures:
        measures = {"fitness": np.full(len(seeds), np.nan)}
        failures: Counter[bytes] = Counter()
        for row, genes in enumerate(map(np.ndarray.tobytes, values)):
            if genes in self._set_aside or failures[genes] >= MEASURING_FAILURES:
                continue
            for name, (value,) in self._live.score(values[[row]], seeds[[row]], model).items():
                measures.setdefault(name, np.full(len(seeds), np.nan))[row] = value
            failures[genes] = failures[genes] + 1 if self._live.failures else 0
            if self._live.failures:
                self.last_cause = self._live.failures[0].cause
                if detailed:
                    self._set_aside[genes] = self.last_cause
        return measures
