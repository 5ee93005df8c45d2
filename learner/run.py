"""The course of a run: generations, punctuated by rounds. It does no I/O."""

from collections import deque
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from learner.methods.adaptive.method import Adaptive
from learner.optimisers.ga import Evolution, Generation
from learner.plan import Plan, Purpose, draw_seeds
from learner.rounds import FitnessBiasing, Method, Round, RoundResults, Update
from learner.simulator import Model, Simulator, mean_fitness
from protocol.bias import Biasing
from protocol.common.genomes import BitGenome, Chromosomes


class Step(Enum):
    EVOLVE = auto()
    ROUND = auto()
    CLOSE = auto()
    DONE = auto()


class Run:
    """Call `evolve`, or `open_round` and then `conclude`, as `next_step` says."""

    def __init__(
        self, plan: Plan, genome: BitGenome, biasing: Biasing, simulator: Simulator
    ) -> None:
        self.plan, self.genome = plan, genome
        self.update: Update | None = None  # of the last round that was not a closing one
        self.rounds_done = 0
        self._simulator = simulator
        self._evolution = Evolution(plan, genome.widths.tolist(), biasing)
        self._method: Method = FitnessBiasing()
        if plan.method == "adaptive":
            self._method = Adaptive(plan, genome, biasing, simulator)
        self._results: deque[RoundResults] = deque(maxlen=self._method.rounds_remembered)
        self._judged_at = self._closed_at = 0  # generations

    @property
    def rounds_remembered(self) -> int:
        return self._method.rounds_remembered

    @property
    def generation(self) -> Generation:
        if self._evolution.latest is None:
            raise RuntimeError("nothing has evolved yet")
        return self._evolution.latest

    @property
    def model(self) -> Model:
        return self.update.model if self.update else {}

    @property
    def champion(self) -> Chromosomes:
        if self.update:
            return self.update.champion
        best: Chromosomes = self.generation.chromosomes[self.generation.fitness.argmax()]
        return best

    @property
    def next_step(self) -> Step:
        reached = self._evolution.generation
        if reached % self.plan.interval == 0 and reached > self._judged_at:
            return Step.ROUND
        if not self.plan.generations or reached < self.plan.generations:
            return Step.EVOLVE
        return Step.DONE if self._closed_at == reached else Step.CLOSE

    def evolve(self) -> Generation:
        plan, reached = self.plan, self._evolution.generation
        just_judged = self.update if reached == self._judged_at else None
        chromosomes = self._evolution.ask(just_judged.newcomers if just_judged else None)
        rng = plan.rng(Purpose.SIMULATED_TRIALS, reached + 1)
        seeds = draw_seeds(rng, plan.population * plan.sim_trials).reshape(plan.population, -1)
        return self._evolution.tell(
            mean_fitness(self._simulator, self.genome.decode(chromosomes), seeds, self.model)
        )

    def open_round(self) -> Round:
        champion = self.champion if self.next_step is Step.CLOSE else None
        return make_round(self.plan, self.rounds_done + 1, self.generation, champion)

    def conclude(self, results: RoundResults) -> Update | None:
        """Take a round's results. A closing round selects nothing, and has no verdict."""
        update = None
        if not results.round.closing:
            recent = [*self._results, results][-self.rounds_remembered :]
            update = self._method.conclude(recent, self.update)
        self.recall_round(results, update)
        return update

    def recall_generation(self, generation: Generation) -> None:
        """To resume, recall the last generation and then the last rounds, oldest first."""
        self._evolution.latest = generation

    def recall_round(self, results: RoundResults, update: Update | None) -> None:
        self.rounds_done = results.round.number
        if update is None:
            self._closed_at = results.round.generation
            return
        self._results.append(results)
        self.update, self._judged_at = update, results.round.generation
        if self.generation.number == self._judged_at:
            self._evolution.latest = replace(self.generation, biases=update.biases)


def make_round(
    plan: Plan, number: int, generation: Generation, champion: Chromosomes | None
) -> Round:
    """A round for the generation, or a closing round if a champion is given."""
    chromosomes, fitness, purpose = generation.chromosomes, generation.fitness, Purpose.LIVE_TRIALS
    if champion is not None:
        chromosomes = np.tile(champion, (plan.closing_trials, 1))
        fitness, purpose = np.zeros(plan.closing_trials), Purpose.CLOSING_TRIALS
    return Round(
        number=number,
        generation=generation.number,
        closing=champion is not None,
        chromosomes=chromosomes,
        sim_fitness=fitness,
        seeds=draw_seeds(plan.rng(purpose, generation.number), len(fitness)),
        order=plan.rng(Purpose.DEALING, generation.number).permutation(len(fitness)),
    )
