"""A task file behind the interface that the Xpilot game has."""

from pathlib import Path
from typing import Any

from agent.arenas import Arenas
from agent.schedule import Schedule
from arena.errors import InputError
from arena.genes import Bits
from learner.simulator import Simulator
from palpilot.settings import Settings
from palpilot.user_task.arenas import FileArenas
from palpilot.user_task.file import TaskFile
from palpilot.user_task.simulators import FileSimulator, UnpacedLive

XPILOT_ONLY = ("pilot", "fitness", "trial_seconds", "xpilot", "live_arena")


class UserTask:
    def __init__(self, path: Path, settings: Settings) -> None:
        for key in XPILOT_ONLY:
            if getattr(settings, key) != Settings.model_fields[key].default:
                raise InputError(f"setting {key}: it is for the Xpilot game, not for a task file")
        self._settings, self._file = settings, TaskFile(path)
        self.name, self.source = path.name, self._file.path
        self.genome, self.fitness_range = self._file.genome, self._file.fitness_range
        self.rules: dict[str, int | str] = {}

    def describe(self, chromosome: Bits) -> dict[str, Any]:
        return self.genome.named(self.genome.decode(chromosome))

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
