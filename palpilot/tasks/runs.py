"""Putting a run together: the genome, optimiser and method that the settings ask for."""

from pathlib import Path

from learner.methods.adaptive.method import Adaptive
from learner.methods.base import Method
from learner.methods.paper import FitnessBiasing
from learner.optimisers.base import Optimiser
from learner.optimisers.es import EvolutionStrategy
from learner.optimisers.file import FileOptimiser
from learner.optimisers.ga import GeneticAlgorithm
from learner.plan import Breeding, Plan, Purpose
from learner.run import Run
from learner.simulator import Simulator
from palpilot.settings import Settings
from palpilot.tasks.base import Task
from protocol.bias import Biasing
from protocol.champions import read_champion
from protocol.genes import Values
from protocol.genomes import BitGenome, Genome, genome_of
from protocol.plumbing.errors import InputError


def new_run(
    settings: Settings,
    task: Task,
    simulator: Simulator,
    method: Method | None = None,
    optimiser: Optimiser | None = None,
) -> Run:
    """The method and the optimiser are those of the settings, unless others are given."""
    genome, biasing = genome_for(settings, task), biasing_for(task)
    if settings.league and settings.task:
        raise InputError("setting league: a task file has no opponent for past champions to play")
    if method is None and settings.method == "adaptive":
        method = Adaptive(settings, genome, biasing, simulator)
    optimiser = optimiser or new_optimiser(settings, task)
    return Run(settings, genome, optimiser, method or FitnessBiasing(biasing), simulator)


def genome_for(plan: Plan, task: Task) -> Genome:
    return genome_of(task.genes, "bits" if plan.optimiser == "ga" else "real")


def biasing_for(task: Task) -> Biasing:
    return Biasing.for_fitness_from(task.fitness_range[0])


def new_optimiser(settings: Settings, task: Task, resuming: bool = False) -> Optimiser:
    """One that is about to be restored needs no start, which can be slow to work out."""
    _refuse_idle_settings(settings)
    genome, start = genome_for(settings, task), None if resuming else _start(settings, task)
    if isinstance(genome, BitGenome):
        first = None if start is None else genome.encode(start)
        return GeneticAlgorithm(genome, settings.population, settings, first)
    centre = genome.encode(task.genes.defaults if start is None else start)
    grain = task.genes.whole / (task.genes.high - task.genes.low)
    if settings.optimiser == "es":
        return EvolutionStrategy(centre, settings.population, settings.step_size, grain)
    if settings.optimiser == "cma":
        from learner.optimisers.cma import CmaEs  # its library is slow to import

        return CmaEs(centre, settings.population, settings.step_size, grain)
    return FileOptimiser(Path(settings.optimiser), centre, settings.population)


def _refuse_idle_settings(plan: Plan) -> None:
    meant_for = dict.fromkeys(Breeding.model_fields, ("ga",)) | {"step_size": ("cma", "es")}
    for key, optimisers in meant_for.items():
        if (
            plan.optimiser not in optimisers
            and getattr(plan, key) != Plan.model_fields[key].default
        ):
            raise InputError(f"setting {key}: it is for the optimiser {' or '.join(optimisers)}")


def _start(settings: Settings, task: Task) -> Values | None:
    if not settings.start:
        return task.start(settings.rng(Purpose.STARTING, 0))
    champion = read_champion(Path(settings.start))
    try:
        if champion.pilot.lower() != task.name.lower():
            raise InputError(
                f"it is a champion of {champion.pilot}, and this run evolves {task.name}"
            )
        return task.parse(champion.genes)
    except InputError as error:
        raise InputError(f"setting start: {settings.start}: {error}") from None
