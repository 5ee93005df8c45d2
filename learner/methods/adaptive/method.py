"""What `adaptive` does with a round."""

from collections.abc import Sequence

import numpy as np

from learner.methods.adaptive.fitting import confirmed, evolve_model, unopposed
from learner.methods.adaptive.judging import Judgement, judge, judging_cost, race
from learner.methods.adaptive.misfit import MisfitScorer, Sample, misfit_of
from learner.plan import Plan, Purpose
from learner.rounds import RoundResults, Update
from learner.simulator import Model, Simulator
from protocol.bias import Biasing
from protocol.common.genomes import Chromosomes, Genome

MAX_SAMPLE = 64  # live trials in one yardstick
CONFIRMING_SHARE = 0.2  # of the budget
CHANGE_MISFIT = 10.0  # between two rounds, beyond which live conditions have changed
NEWCOMER_SHARE = 0.25
NEWCOMER_MUTATION = 0.05  # a bit


class Adaptive:
    rounds_remembered = 2

    def __init__(self, plan: Plan, genome: Genome, biasing: Biasing, simulator: Simulator) -> None:
        self._genome = genome
        self._plan, self._simulator, self._biasing = plan, simulator, biasing

    def conclude(self, results: Sequence[RoundResults], previous: Update | None) -> Update:
        latest = results[-1]
        population = latest.round.chromosomes
        rng = self._plan.rng(Purpose.FITTING, latest.round.generation)
        old = previous.model if previous else {}
        changed = len(results) > 1 and self._have_changed(results, old, rng)
        model, misfit = self._fit([latest] if changed else results, old, rng)
        judgement = judge(latest, self._genome, self._simulator, model, rng)
        champion = self._choose(population, judgement, previous, model, rng)
        lowest = 0.0 if self._biasing is Biasing.RATIO else -np.inf
        expected = np.maximum(judgement.simulated + judgement.corrections, lowest)
        return Update(
            biases=np.array(list(map(self._biasing.between, expected, judgement.simulated))),
            champion=champion,
            model=model,
            newcomers=_variations(champion, len(population), rng) if changed else None,
            notes={
                "conditions_changed": changed,
                "model_changed": model != old,
                "misfit": misfit,
                "heritability": judgement.heritability,
            },
        )

    def _have_changed(
        self, results: Sequence[RoundResults], model: Model, rng: np.random.Generator
    ) -> bool:
        """Whether the model errs on the latest round in other ways than on those before."""
        names = list(results[-1].measures)
        before, now = (
            self._scorers(Sample.of(rounds, names, self._genome), 1, model, rng)[0]
            for rounds in (results[:-1], results[-1:])
        )
        shift = now.differences(model) - before.differences(model)
        return bool(misfit_of(shift / np.hypot(before.errors, now.errors)) > CHANGE_MISFIT)

    def _fit(
        self, results: Sequence[RoundResults], old: Model, rng: np.random.Generator
    ) -> tuple[Model, float]:
        """The model to go on with, and its misfit on held-out trials."""
        sample = Sample.of(results, list(results[-1].measures), self._genome)
        training, held_out = self._scorers(sample, 2, old, rng)
        budget = self._plan.fit_trials * (1 - CONFIRMING_SHARE) - judging_cost(MAX_SAMPLE)
        knobs = self._simulator.knobs
        model = confirmed(
            old, evolve_model(old, knobs, training, int(budget), rng), knobs, held_out
        )
        if model and len(set(sample.agents)) > 1:
            agents = held_out.sample.by_agent()
            scorers = [MisfitScorer(part, self._simulator, model, rng) for part in agents]
            model = unopposed(model, knobs, scorers)
        return model, held_out.misfit(model)

    def _scorers(
        self, sample: Sample, count: int, model: Model, rng: np.random.Generator
    ) -> list[MisfitScorer]:
        """Each on its own random part of the sample."""
        rows = rng.permutation(len(sample.values))[: count * MAX_SAMPLE]
        parts = np.array_split(rows, count)
        return [MisfitScorer(sample.take(part), self._simulator, model, rng) for part in parts]

    def _choose(
        self,
        field: Chromosomes,
        judgement: Judgement,
        previous: Update | None,
        model: Model,
        rng: np.random.Generator,
    ) -> Chromosomes:
        corrections = judgement.corrections
        standing = judgement.simulated + corrections
        if previous:  # the champion defends its title
            field = np.vstack([field, previous.champion])
            corrections, standing = np.append(corrections, 0), np.append(standing, np.inf)
        winner: Chromosomes = field[
            race(self._genome.decode(field), corrections, standing, self._simulator, model, rng)
        ]
        return winner


def _variations(champion: Chromosomes, population: int, rng: np.random.Generator) -> Chromosomes:
    """Fresh variety, for a population that has settled on conditions that no longer hold."""
    shape = int(NEWCOMER_SHARE * population), len(champion)
    return champion ^ (rng.random(shape) < NEWCOMER_MUTATION)
