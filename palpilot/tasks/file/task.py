"""A task file behind the interface that the Xpilot game has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from agent.arenas.base import Arenas
from agent.arenas.schedule import Schedule
from learner.mixtures import Randomised
from learner.simulator import Simulator
from palpilot.settings import TaskSettings
from palpilot.settings.trees import split_choices
from palpilot.tasks.file.arenas import FileArenas
from palpilot.tasks.file.conditions import Situation
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.simulators import FileSimulator, UnpacedLive
from protocol.common.errors import InputError
from protocol.common.genes import Values

XPILOT_ONLY = ("pilot", "hidden", "imitate", "fitness", "trial_seconds", "xpilot", "live_arena")
CLOSING_SHARE = 0.1  # of the rounds' live trials
FEWEST_CLOSING_TRIALS = 3


class UserTask:
    def __init__(self, path: Path, settings: TaskSettings) -> None:
        for key in XPILOT_ONLY:
            if getattr(settings, key) != TaskSettings.model_fields[key].default:
                raise InputError(f"setting {key}: it is for the Xpilot game, not for a task file")
        self._settings, self._file = settings, TaskFile(path)
        self.name, self.source = path.name, self._file.source
        self.genes, self.fitness_range = self._file.genes, self._file.fitness_range
        self.rules: dict[str, int | str] = {}

    def describe(self, values: Values) -> dict[str, Any]:
        return self.genes.named(values)

    def parse(self, described: Mapping[str, Any]) -> Values:
        return self.genes.parse(described)

    def start(self, rng: np.random.Generator) -> None:
        return None

    def simulator(self, threads: int) -> Simulator:
        usual = Situation(live=False, changes={})
        declared = self._file.conditions
        # A list is a choice, unless the condition holds several values anyway.
        own = {name: it for name, it in self._settings.sim.items() if not declared.is_single(name)}
        single, choices = split_choices(
            {k: it for k, it in self._settings.sim.items() if k not in own}
        )
        for name, options in choices.items():
            for option in options:
                declared.change(usual, {name: option}, "sim")
        simulator = FileSimulator(self._file, declared.change(usual, own | single, "sim"), threads)
        return Randomised(simulator, choices) if choices else simulator

    def oracle(self, threads: int, round_: int) -> Simulator:
        return FileSimulator(self._file, self._live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int) -> Simulator:
        return UnpacedLive(self._file, self._live_schedule().at(round_))

    def usual_conditions(self, side: str) -> dict[str, Any]:
        return self._file.conditions.values_in(Situation(live=side == "live", changes={}))

    def check_live(self) -> None:
        self._live_schedule()

    def arena_count(self, usual: int) -> int:
        return self._settings.arenas or 1  # one robot

    def arenas(self, count: int) -> Arenas:
        return FileArenas(self._file, self._live_schedule(), count, self._settings.speed)

    def defaults(self) -> dict[str, Any]:
        """For the settings whose usual values suit a game, where a live trial costs nothing."""
        settings = self._settings
        usual = TaskSettings.model_fields["closing_trials"].default
        rounds = 1 if settings.minutes else max(1, settings.generations // settings.interval)
        live_trials = rounds * (settings.round_size or settings.population)
        share = max(round(CLOSING_SHARE * live_trials), FEWEST_CLOSING_TRIALS)
        defaults = {"agents": self._file.agents, "closing_trials": min(share, usual)}
        return defaults if self._file.plays else defaults | {"play_seconds": 0}

    def _live_schedule(self) -> Schedule[Situation]:
        change = self._file.conditions.change
        return Schedule(
            change(Situation(live=True, changes={}), self._settings.live, "live"),
            self._settings.schedule,
            lambda situation, changes: change(situation, changes, "schedule"),
        )
