"""A study's agents between their trials: each flies its champion in one arena, on game time.

These are an agent's own arenas and meter, with a made-up clock and no sockets. So `adaptive` is
told just what a live learner would be.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from agent.agent import OBSERVED_SECONDS
from agent.meter import Meter
from learner.adapting import AdaptiveRun
from learner.beliefs import Belief, Company, Estimator, Evidence, Stretch
from learner.simulator import Model
from palpilot.tasks.base import Task

_POLLS = 4  # for each stretch; an arena that is a second behind its clock skips frames


class Flights:
    def __init__(self, tasks: Mapping[str, Task], seed: int) -> None:
        self.seconds = 0.0
        self._agents = {name: (task.arenas(1), Meter()) for name, task in tasks.items()}
        for place, (arenas, _) in enumerate(self._agents.values()):
            arenas.rng = np.random.default_rng([seed, place])
            arenas.poll(0.0)

    def fly(self, run: AdaptiveRun, stage: int, until: float) -> Iterator[list[Stretch]]:
        """Every agent's next stretch, each time that one is due. The champions may then change."""
        while self.seconds + OBSERVED_SECONDS <= until:
            stretches = [self._stretch(run, agent, stage) for agent in self._agents]
            self.seconds += OBSERVED_SECONDS
            yield stretches

    def close(self) -> None:
        for arenas, _ in self._agents.values():
            arenas.close()

    def _stretch(self, run: AdaptiveRun, agent: str, stage: int) -> Stretch:
        (arenas, meter), champion = self._agents[agent], run.champion_of(run.group_of(agent))
        arenas.fly(None if champion is None else run.genome.decode(champion), stage)
        for poll in range(1, _POLLS + 1):
            arenas.poll(self.seconds + OBSERVED_SECONDS * poll / _POLLS)
        meter.credit(None if champion is None else run.id_of(champion), arenas.totals, 1)
        return Stretch(agent, *arenas.observe(), meter.take_flight())


class Told:
    """An estimator that needs no evidence. It is told each agent's conditions as they change."""

    watches = True

    def __init__(self, estimator: Estimator) -> None:
        self.worth = estimator.worth
        self.truths: Mapping[str, Model] = {}  # by agent

    def revise(
        self, belief: Belief, evidence: Evidence, company: Company, rng: np.random.Generator
    ) -> Belief | None:
        assert isinstance(evidence[0], Stretch)
        truth = self.truths[evidence[0].agent]
        changes = belief.changes + (bool(belief.grounds) and truth != belief.model)
        return replace(belief, model=truth, grounds="told", changes=changes)
