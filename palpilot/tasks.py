"""A task: all that a run needs to know of the game, or of whatever takes its place."""

from pathlib import Path
from typing import Any, Protocol

from agent.arenas import Arenas
from arena.genes import Bits, Genome
from learner.run import Run
from learner.simulator import Simulator
from palpilot.settings import Settings
from protocol.bias import Biasing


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
    def genome(self) -> Genome: ...

    @property
    def rules(self) -> dict[str, int | str]:
        """What the learner tells its agents about a trial."""
        ...

    @property
    def fitness_range(self) -> tuple[float, float]: ...

    def describe(self, chromosome: Bits) -> dict[str, Any]:
        """Its genes, for a champion file."""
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
        from palpilot.user_task.task import UserTask

        return UserTask(Path(settings.task), settings)
    from palpilot.xpilot_task import XpilotTask

    return XpilotTask(settings)


def new_run(settings: Settings, task: Task, simulator: Simulator) -> Run:
    biasing = Biasing.for_fitness_from(task.fitness_range[0])
    return Run(settings, task.genome.widths, biasing, simulator)
