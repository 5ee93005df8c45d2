"""The course of a run: generations, punctuated by rounds. It does no I/O."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from arena.genes import Bits
from learner.adaptive.method import Adaptive
from learner.evolution import Evolution, Generation
from learner.plan import Plan, Purpose, draw_seeds
from learner.rounds import Evidence, FitnessBiasing, Method, Round, Verdict
from learner.simulator import Model, Simulator, mean_fitness
from protocol.bias import Biasing


class Step(Enum):
    EVOLVE = auto()
    ROUND = auto()
    CLOSE = auto()
    DONE = auto()


class Run:
    """Call `evolve`, or `open_round` and then `conclude`, as `next_step` says."""

    def __init__(
        self, plan: Plan, gene_widths: Sequence[int], biasing: Biasing, simulator: Simulator
    ) -> None:
        self.plan = plan
        self.verdict: Verdict | None = None  # of the last round that was not a closing one
        self.rounds_done = 0
        self._simulator = simulator
        self._evolution = Evolution(plan, gene_widths, biasing)
        self._method: Method = FitnessBiasing()
        if plan.method == "adaptive":
            self._method = Adaptive(plan, gene_widths, biasing, simulator)
        self._evidence: deque[Evidence] = deque(maxlen=self._method.rounds_remembered)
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
        return self.verdict.model if self.verdict else {}

    @property
    def champion(self) -> Bits:
        if self.verdict:
            return self.verdict.champion
        best: Bits = self.generation.chromosomes[self.generation.fitness.argmax()]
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
        just_judged = self.verdict if reached == self._judged_at else None
        chromosomes = self._evolution.ask(just_judged.newcomers if just_judged else None)
        chance = plan.chance(Purpose.SIMULATED_TRIALS, reached + 1)
        seeds = draw_seeds(chance, plan.population * plan.sim_trials).reshape(plan.population, -1)
        return self._evolution.tell(mean_fitness(self._simulator, chromosomes, seeds, self.model))

    def open_round(self) -> Round:
        champion = self.champion if self.next_step is Step.CLOSE else None
        return make_round(self.plan, self.rounds_done + 1, self.generation, champion)

    def conclude(self, evidence: Evidence) -> Verdict | None:
        """Take a round's results. A closing round selects nothing, and has no verdict."""
        verdict = None
        if not evidence.round.closing:
            recent = [*self._evidence, evidence][-self.rounds_remembered :]
            verdict = self._method.conclude(recent, self.verdict)
        self.recall_round(evidence, verdict)
        return verdict

    def recall_generation(self, generation: Generation) -> None:
        """To resume, recall the last generation and then the last rounds, oldest first."""
        self._evolution.latest = generation

    def recall_round(self, evidence: Evidence, verdict: Verdict | None) -> None:
        self.rounds_done = evidence.round.number
        if verdict is None:
            self._closed_at = evidence.round.generation
            return
        self._evidence.append(evidence)
        self.verdict, self._judged_at = verdict, evidence.round.generation
        if self.generation.number == self._judged_at:
            self._evolution.latest = replace(self.generation, biases=verdict.biases)


def make_round(plan: Plan, number: int, generation: Generation, champion: Bits | None) -> Round:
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
        seeds=draw_seeds(plan.chance(purpose, generation.number), len(fitness)),
        order=plan.chance(Purpose.DEALING, generation.number).permutation(len(fitness)),
    )
