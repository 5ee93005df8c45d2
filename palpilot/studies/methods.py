"""The methods that a study compares. Each picks its champion only from what it saw."""

import math
import time
from abc import ABC, abstractmethod

import numpy as np

from learner.mixtures import Mixture
from learner.plan import Purpose
from learner.rounds import make_round
from learner.run import Run, Step
from learner.simulator import Simulator
from palpilot.settings import Settings
from palpilot.studies.definition import MethodName
from palpilot.studies.live import LiveSide
from palpilot.studies.records import RoundRecord
from palpilot.tasks.base import Task
from palpilot.tasks.runs import biasing_for, genome_for, new_optimiser, new_run
from protocol.bias import Biasing
from protocol.common.errors import InputError
from protocol.common.genomes import Chromosomes, Genome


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
        self.population = latest.chromosomes
        self._note_champion()
        self._best = max(self._best, float(latest.fitness.max()))
        self.simulated = {"sim_fitness": float(latest.fitness.mean()), "best_sim_yet": self._best}

    def _note_champion(self) -> None:
        if (champion := self._run.champion) is None:
            raise InputError("there is no champion: the live trial of every candidate has failed")
        self.champion = champion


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
        self._live, self._biasing = live, biasing_for(task)

    def advance(self, generation: int) -> None:
        super().advance(generation)
        if self._run.next_step is not Step.ROUND:
            return
        played = self._live.play(self._run.open_round(), self.genome, self._biasing)
        started = time.process_time()
        update = self._run.conclude(played)
        cpu_seconds = time.process_time() - started
        assert update is not None  # only a closing round has none
        self._note_champion()
        self.live_trials += len(played.endings)
        self.rounds.append(
            RoundRecord(
                round=played.round.number,
                generation=generation,
                sim_mean=float(played.round.sim_fitness.mean()),
                live_mean=float(played.results.measures["fitness"].mean()),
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
        self._biasing = biasing_for(task)
        self.genome, self._optimiser = genome_for(settings, task), new_optimiser(settings, task)
        self.population = self._ask(1)
        self.champion = self.population[0]  # having seen nothing, any is as good

    def advance(self, generation: int) -> None:
        number, since_round = divmod(generation, self._plan.interval)
        if since_round:
            return
        if number > 1:
            self.population = self._ask(number)
        unknown = np.zeros(len(self.population))
        round_ = make_round(self._plan, number, generation, self.population, unknown)
        played = self._live.play(round_, self.genome, self._biasing)
        fitness = np.zeros(len(self.population))
        if len(live := played.results.measures["fitness"]):
            fitness[~played.failed] = live - (
                live.min() if self._biasing is Biasing.DIFFERENCE else 0
            )
            self.champion = played.results.round.chromosomes[live.argmax()]
        self._optimiser.tell(fitness)
        self.live_trials += len(fitness)

    def _ask(self, number: int) -> Chromosomes:
        return self._optimiser.ask(self._plan.rng(Purpose.BREEDING, number)).chromosomes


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
