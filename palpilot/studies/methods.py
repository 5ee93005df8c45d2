"""The methods that a study compares. Each picks its champion only from what it saw."""

import math
import time
from abc import ABC, abstractmethod

import numpy as np

from learner.optimisers.ga import Evolution, Generation
from learner.run import Run, Step, make_round
from learner.simulator import Simulator
from palpilot.settings import Settings
from palpilot.studies.definition import MethodName
from palpilot.studies.live import LiveSide, Mixture
from palpilot.studies.records import RoundRecord
from palpilot.tasks.base import Task
from palpilot.tasks.loading import new_run
from protocol.bias import Biasing
from protocol.common.genomes import BitGenome, Chromosomes, Genome


class MethodRunner(ABC):
    """One method's way through the generations."""

    genome: Genome
    population: Chromosomes
    champion: Chromosomes

    def __init__(self) -> None:
        self.live_trials = 0
        self.rounds: list[RoundRecord] = []
        self.simulated: dict[str, float] = {}  # what its own simulator made of the population

    @abstractmethod
    def advance(self, generation: int) -> None:
        """Reach this generation, the next one, and play the round that falls on it."""


class Simulated(MethodRunner):
    """The learner alone, with no round."""

    def __init__(self, settings: Settings, task: Task, simulator: Simulator) -> None:
        super().__init__()
        self._run: Run = new_run(settings, task, simulator)
        self.genome = self._run.genome
        self._best = -math.inf

    def advance(self, generation: int) -> None:
        latest = self._run.evolve()
        self.population, self.champion = latest.chromosomes, self._run.champion
        self._best = max(self._best, float(latest.fitness.max()))
        self.simulated = {"sim_fitness": float(latest.fitness.mean()), "best_sim_yet": self._best}


class Oracle(Simulated):
    def __init__(self, settings: Settings, task: Task, live: LiveSide) -> None:
        self._live, self._truth, self._stage = live, Mixture([]), 0
        super().__init__(settings, task, self._truth)

    def advance(self, generation: int) -> None:
        if self._stage != self._live.stage:
            self._stage, self._truth.members = self._live.stage, self._live.oracles()
        super().advance(generation)


class Punctuated(Simulated):
    """The learner with its rounds, as in a live run."""

    def __init__(
        self, settings: Settings, task: Task, simulator: Simulator, live: LiveSide
    ) -> None:
        super().__init__(settings, task, simulator)
        self._live, self._biasing = live, Biasing.for_fitness_from(task.fitness_range[0])

    def advance(self, generation: int) -> None:
        super().advance(generation)
        if self._run.next_step is not Step.ROUND:
            return
        played = self._live.play(self._run.open_round(), self.genome, self._biasing)
        started = time.process_time()
        update = self._run.conclude(played)
        cpu_seconds = time.process_time() - started
        assert update is not None  # only a closing round has none
        self.champion = self._run.champion
        self.live_trials += len(played.trials)
        self.rounds.append(
            RoundRecord(
                round=played.round.number,
                generation=generation,
                sim_mean=float(played.round.sim_fitness.mean()),
                live_mean=float(played.measures["fitness"].mean()),
                bias_quartiles=np.quantile(update.biases, [0.25, 0.5, 0.75]).tolist(),
                model=dict(update.model),
                notes=update.notes,
                cpu_seconds=cpu_seconds,
            )
        )


class LiveOnly(MethodRunner):
    """A GA with no simulator. It gets through one generation for each round of the others."""

    def __init__(self, settings: Settings, task: Task, live: LiveSide) -> None:
        super().__init__()
        self._plan, self._live = settings, live
        self._biasing = Biasing.for_fitness_from(task.fitness_range[0])
        self.genome = BitGenome(task.genes)
        self._evolution = Evolution(settings, task.genes.widths.tolist(), self._biasing)
        self.population = self._evolution.ask()
        self.champion = self.population[0]  # having seen nothing, any is as good

    def advance(self, generation: int) -> None:
        number, since_round = divmod(generation, self._plan.interval)
        if since_round:
            return
        if number > 1:
            self.population = self._evolution.ask()
        unknown = np.zeros(len(self.population))
        untried = Generation(generation, self.population, unknown, unknown)
        played = self._live.play(
            make_round(self._plan, number, untried, None), self.genome, self._biasing
        )
        fitness = played.measures["fitness"]
        self._evolution.tell(fitness)
        self.champion = self.population[fitness.argmax()]
        self.live_trials += len(fitness)


def begin(
    method: MethodName, settings: Settings, task: Task, live: LiveSide, threads: int
) -> MethodRunner:
    match method:
        case "sim-only":
            return Simulated(settings, task, task.simulator(threads))
        case "oracle":
            return Oracle(settings, task, live)
        case "live-only":
            return LiveOnly(settings, task, live)
        case _:
            settings = settings.model_copy(update={"method": method})
            return Punctuated(settings, task, task.simulator(threads), live)
