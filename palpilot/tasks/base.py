"""A task: all that a run needs to know of the game, or of whatever takes its place.

The task that the settings ask for.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from agent.arenas.base import Arenas
from learner.simulator import Simulator
from palpilot.settings import Settings, validated
from protocol.genes import GeneTable, Values


class Task(Protocol):
    """Creating one checks its settings and files, and compiles nothing."""

    @property
    def name(self) -> str:
        """Of the built-in pilot, or of the user's file."""
        ...

    @property
    def source(self) -> Path | None:
        """The user's file."""
        ...

    @property
    def genes(self) -> GeneTable: ...

    @property
    def rules(self) -> dict[str, int | str]:
        """What the learner tells its agents about a trial."""
        ...

    @property
    def fitness_range(self) -> tuple[float, float]: ...

    def describe(self, values: Values) -> dict[str, Any]:
        """These genes, for a champion file."""
        ...

    def parse(self, described: Mapping[str, Any]) -> Values:
        """The inverse of `describe`."""
        ...

    def start(self, rng: np.random.Generator) -> Values | None:
        """Where the search begins, if the task has a better idea than the optimiser's own."""
        ...

    def simulator(self, threads: int) -> Simulator:
        """The learner's, under the `sim` conditions."""
        ...

    def oracle(self, threads: int, round_: int) -> Simulator:
        """The learner's simulator, were it told the live conditions of that round."""
        ...

    def unpaced_live(self, threads: int, round_: int) -> Simulator:
        """The live trials of that round, played here and now with no clock, for studies."""
        ...

    def usual_conditions(self, side: str) -> dict[str, Any]:
        """What holds on the `sim` or the `live` side where nothing is set, by dotted keys."""
        ...

    def check_live(self) -> None:
        """Raise now for anything wrong with the `live` conditions."""
        ...

    def arena_count(self, usual: int) -> int:
        """How many trials an agent plays at once. `usual` suits arenas that cost nothing."""
        ...

    def arenas(self, count: int) -> Arenas:
        """An agent's, under the `live` conditions. This may compile."""
        ...


def load_task(settings: Settings) -> Task:
    # Imported here so that commands with no game to play do not wait for numba.
    if settings.task:
        from palpilot.tasks.file.task import UserTask

        return UserTask(Path(settings.task), settings)
    from palpilot.tasks.xpilot.task import XpilotTask

    return XpilotTask(settings)


def with_task_defaults(settings: Settings) -> Settings:
    """With a task file's own defaults, wherever nothing else was given."""
    if not settings.task:
        return settings
    from palpilot.tasks.file.task import UserTask

    return validated(UserTask(Path(settings.task), settings).defaults() | settings.given())
