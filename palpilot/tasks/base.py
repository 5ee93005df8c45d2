"""A task: all that a run needs to know of the Xpilot game, or of a user's file in its place.

It makes the learner's simulator and an agent's arenas. `load_task` gives the one that is set, and
`new_run` adds the genome, optimiser and method that the settings ask for.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from agent.arenas.base import Arenas
from learner.adapting import AdaptiveRun
from learner.beliefs import Estimator
from learner.methods.biases import Method, as_in_the_paper
from learner.optimisers.base import FileOptimiser
from learner.optimisers.es import EvolutionStrategy
from learner.optimisers.ga import GeneticAlgorithm
from learner.optimisers.pg import PolicyGradient
from learner.plan import OPTIMISERS, Plan, Purpose
from learner.rounds import FailureLog
from learner.run import Run, Search
from learner.simulator import Simulator
from palpilot.settings import Settings, validated
from palpilot.settings.files import names_a_bot
from palpilot.settings.models import BOT_DEFAULTS, has_slopes
from protocol.bias import Biasing
from protocol.champions import read_champion
from protocol.genes import GeneTable, Values
from protocol.genomes import BitGenome, Genome, genome_of
from protocol.plumbing.errors import InputError

if TYPE_CHECKING:
    from palpilot.tasks.file.task import UserTask


class Task(Protocol):
    """Creating one checks its settings and files, and compiles nothing."""

    name: str  # of the built-in pilot, or of the user's file
    source: Path | None  # the user's file
    genes: GeneTable
    rules: dict[str, int | str]  # what the learner tells its agents about a trial
    fitness_range: tuple[float, float]

    def describe(self, values: Values) -> dict[str, Any]:
        """These genes, for a champion file."""

    def parse(self, described: Mapping[str, Any], /) -> Values:
        """The inverse of `describe`."""

    def start(self, rng: np.random.Generator) -> Values | None:
        """Where the search begins, if the task has a better idea than the optimiser's own."""

    def simulator(self, threads: int) -> Simulator:
        """The learner's, under the `sim` conditions."""

    def estimator(self, simulator: Simulator) -> Estimator:
        """What turns live play into beliefs about that simulator's knobs. This may compile."""

    def repertoire(self) -> dict[str, Values]:
        """The shipped champions by name, from which a run or one of its groups may start."""

    def oracle(self, threads: int, round_: int) -> Simulator:
        """The learner's simulator, were it told the live conditions of that round."""

    def unpaced_live(self, threads: int, round_: int, failures: FailureLog) -> Simulator:
        """The live trials of that round, played here and now with no clock, for studies."""

    def usual_conditions(self, side: str) -> dict[str, Any]:
        """What holds on the `sim` or the `live` side where nothing is set, by dotted keys."""

    def check_live(self) -> None:
        """Raise now for anything wrong with the `live` conditions."""

    def arena_count(self, usual: int) -> int:
        """How many trials an agent plays at once. `usual` suits arenas that cost nothing."""

    def arenas(self, count: int) -> Arenas:
        """An agent's, under the `live` conditions. This may compile."""


def load_task(settings: Settings) -> Task:
    # Imported here so that commands with no game to play do not wait for numba.
    if settings.task:
        from palpilot.tasks.file.task import UserTask

        return UserTask(Path(settings.task), settings)
    from palpilot.tasks.xpilot.task import XpilotTask

    return XpilotTask(settings)


def with_task_defaults(settings: Settings) -> Settings:
    """With a task file's own defaults, or a bot's, wherever nothing else was given."""
    if not settings.task:
        if settings.past_trials:
            raise InputError("setting past_trials: it is for a task file")
        is_bot = names_a_bot({"pilot": settings.pilot})
        return validated(BOT_DEFAULTS | settings.given()) if is_bot else settings
    task = cast("UserTask", load_task(settings))
    task.check_plan()
    return validated(task.defaults() | settings.given())


def new_run(
    settings: Settings,
    task: Task,
    simulator: Simulator,
    method: Method | None = None,
    optimiser: Search | None = None,
) -> Run:
    """The method and the optimiser are those of the settings, unless others are given."""
    genome, biasing = genome_for(settings, task), biasing_for(task)
    if settings.league and settings.task:
        raise InputError("setting league: a task file has no opponent for past champions to play")
    optimiser = optimiser or optimiser_for(settings, task)
    if method or settings.method != "adaptive":
        return Run(settings, genome, optimiser, biasing, simulator, method or as_in_the_paper)
    make: Callable[..., AdaptiveRun] = AdaptiveRun
    if settings.chooses_trials:
        make = cast("UserTask", task).sparing_run(simulator, _start(settings, task))
    return make(
        settings,
        genome,
        optimiser,
        biasing,
        simulator,
        task.estimator(simulator),
        lambda start: new_optimiser(settings, genome, genome.decode(start)),
        [genome.encode(values) for values in task.repertoire().values()],
    )


def genome_for(plan: Plan, task: Task) -> Genome:
    return genome_of(task.genes, "bits" if plan.optimiser == "ga" else "real")


def biasing_for(task: Task) -> Biasing:
    return Biasing.for_fitness_from(task.fitness_range[0])


def optimiser_for(settings: Settings, task: Task, resuming: bool = False) -> Search:
    """One that is about to be restored needs no start, which can be slow to work out."""
    for key, field in Plan.model_fields.items():
        takers = [name for name, its_own in OPTIMISERS.items() if key in its_own]
        if takers and settings.optimiser not in takers and getattr(settings, key) != field.default:
            raise InputError(f"setting {key}: it is for the optimiser {' or '.join(takers)}")
    if settings.optimiser == "pg" and not has_slopes(settings.given()):
        raise InputError("setting optimiser: pg is for the pilot net, under the fitness combat")
    start = None if resuming else _start(settings, task)
    return new_optimiser(settings, genome_for(settings, task), start)


def new_optimiser(plan: Plan, genome: Genome, start: Values | None) -> Search:
    genes = genome.genes
    centre = genome.encode(genes.defaults if start is None else start)
    if plan.optimiser not in OPTIMISERS:
        return FileOptimiser(Path(plan.optimiser), centre, plan.population)
    if isinstance(genome, BitGenome):
        return GeneticAlgorithm(genome, plan, None if start is None else centre)
    if plan.optimiser == "pg":
        return PolicyGradient(genome, centre)
    search = centre, plan.population, plan.step_size, genes.whole / (genes.high - genes.low)
    if plan.optimiser == "es":
        return EvolutionStrategy(*search)
    from learner.optimisers.cma import CmaEs  # slow to import

    return CmaEs(*search)


def _start(settings: Settings, task: Task) -> Values | None:
    if not settings.start:
        return task.start(settings.rng(Purpose.STARTING, 0))
    if (shipped := task.repertoire().get(settings.start.lower())) is not None:
        return shipped
    champion = read_champion(Path(settings.start))
    try:
        if (pilot := champion.pilot).lower() != task.name.lower():
            raise InputError(f"it is a champion of {pilot}, and this run evolves {task.name}")
        return task.parse(champion.genes)
    except InputError as error:
        raise InputError(f"setting start: {settings.start}: {error}") from None
