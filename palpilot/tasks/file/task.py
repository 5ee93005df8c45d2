"""A task file behind the interface that the Xpilot game has."""

from pathlib import Path
from typing import Any

from agent.arenas.base import Arenas
from agent.arenas.schedule import Schedule
from learner.simulator import Simulator
from palpilot.settings import Settings
from palpilot.tasks.file.arenas import FileArenas
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.simulators import FileSimulator, UnpacedLive
from protocol.common.errors import InputError
from protocol.common.genes import Values

XPILOT_ONLY = ("pilot", "fitness", "trial_seconds", "xpilot", "live_arena")


class UserTask:
    def __init__(self, path: Path, settings: Settings) -> None:
        for key in XPILOT_ONLY:
            if getattr(settings, key) != Settings.model_fields[key].default:
                raise InputError(f"setting {key}: it is for the Xpilot game, not for a task file")
        self._settings, self._file = settings, TaskFile(path)
        self.name, self.source = path.name, self._file.path
        self.genes, self.fitness_range = self._file.genes, self._file.fitness_range
        self.rules: dict[str, int | str] = {}

    def describe(self, values: Values) -> dict[str, Any]:
        return self.genes.named(values)

    def simulator(self, threads: int) -> Simulator:
        conditions = self._file.changed(self._file.usual, self._settings.sim, "sim")
        return FileSimulator(self._file, conditions, threads)

    def oracle(self, threads: int, round_: int) -> Simulator:
        return FileSimulator(self._file, self._live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int) -> Simulator:
        return UnpacedLive(self._file, self._live_schedule().at(round_), processes=1)

    def check_live(self) -> None:
        self._live_schedule()

    def arena_count(self, usual: int) -> int:
        return self._settings.arenas or 1  # one robot

    def arenas(self, count: int) -> Arenas:
        return FileArenas(self._file, self._live_schedule(), count, self._settings.speed)

    def _live_schedule(self) -> Schedule[dict[str, Any]]:
        file = self._file
        return Schedule(
            file.changed(file.usual_live, self._settings.live, "live"),
            self._settings.schedule,
            lambda conditions, changes: file.changed(conditions, changes, "schedule"),
        )
