"""What `adaptive` does with a round."""

from collections.abc import Sequence

import numpy as np

from arena.genes import Bits
from learner.adaptive.fitting import confirmed, evolve_model, unopposed
from learner.adaptive.judging import Judgement, judge, judging_cost, race
from learner.adaptive.misfit import Sample, Yardstick, misfit_of
from learner.plan import Plan, Purpose
from learner.rounds import Evidence, Verdict
from learner.simulator import Model, Simulator
from protocol.bias import Biasing

MAX_SAMPLE = 64  # live trials in one yardstick
CONFIRMING_SHARE = 0.2  # of the budget
CHANGE_MISFIT = 10.0  # between two rounds, beyond which live conditions have changed
NEWCOMER_SHARE = 0.25
NEWCOMER_MUTATION = 0.05  # a bit


class Adaptive:
    rounds_remembered = 2

    def __init__(
        self, plan: Plan, gene_widths: Sequence[int], biasing: Biasing, simulator: Simulator
    ) -> None:
        self._widths = gene_widths
        self._plan, self._simulator, self._biasing = plan, simulator, biasing

    def conclude(self, evidence: Sequence[Evidence], previous: Verdict | None) -> Verdict:
        latest = evidence[-1]
        population = latest.round.chromosomes
        chance = self._plan.chance(Purpose.FITTING, latest.round.generation)
        old = previous.model if previous else {}
        changed = len(evidence) > 1 and self._have_changed(evidence, old, chance)
        model, misfit = self._fit([latest] if changed else evidence, old, chance)
        judgement = judge(latest, self._widths, self._simulator, model, chance)
        champion = self._choose(population, judgement, previous, model, chance)
        lowest = 0.0 if self._biasing is Biasing.RATIO else -np.inf
        expected = np.maximum(judgement.simulated + judgement.corrections, lowest)
        return Verdict(
            biases=np.array(list(map(self._biasing.between, expected, judgement.simulated))),
            champion=champion,
            model=model,
            newcomers=_variations(champion, len(population), chance) if changed else None,
            notes={
                "conditions_changed": changed,
                "model_changed": model != old,
                "misfit": misfit,
                "heritability": judgement.heritability,
            },
        )

    def _have_changed(
        self, evidence: Sequence[Evidence], model: Model, chance: np.random.Generator
    ) -> bool:
        """Whether the model errs on the latest round in other ways than on those before."""
        names = list(evidence[-1].measures)
        before, now = (
            self._yardsticks(Sample.of(rounds, names), 1, model, chance)[0]
            for rounds in (evidence[:-1], evidence[-1:])
        )
        shift = now.differences(model) - before.differences(model)
        return bool(misfit_of(shift / np.hypot(before.errors, now.errors)) > CHANGE_MISFIT)

    def _fit(
        self, evidence: Sequence[Evidence], old: Model, chance: np.random.Generator
    ) -> tuple[Model, float]:
        """The model to go on with, and its misfit on held-out trials."""
        sample = Sample.of(evidence, list(evidence[-1].measures))
        training, held_out = self._yardsticks(sample, 2, old, chance)
        budget = self._plan.fit_trials * (1 - CONFIRMING_SHARE) - judging_cost(MAX_SAMPLE)
        knobs = self._simulator.knobs
        model = confirmed(
            old, evolve_model(old, knobs, training, int(budget), chance), knobs, held_out
        )
        if model and len(set(sample.agents)) > 1:
            agents = held_out.sample.by_agent()
            yardsticks = [Yardstick(part, self._simulator, model, chance) for part in agents]
            model = unopposed(model, knobs, yardsticks)
        return model, held_out.misfit(model)

    def _yardsticks(
        self, sample: Sample, count: int, model: Model, chance: np.random.Generator
    ) -> list[Yardstick]:
        """Each on its own random part of the sample."""
        rows = chance.permutation(len(sample.chromosomes))[: count * MAX_SAMPLE]
        parts = np.array_split(rows, count)
        return [Yardstick(sample.take(part), self._simulator, model, chance) for part in parts]

    def _choose(
        self,
        field: Bits,
        judgement: Judgement,
        previous: Verdict | None,
        model: Model,
        chance: np.random.Generator,
    ) -> Bits:
        corrections = judgement.corrections
        standing = judgement.simulated + corrections
        if previous:  # the champion defends its title
            field = np.vstack([field, previous.champion])
            corrections, standing = np.append(corrections, 0), np.append(standing, np.inf)
        winner: Bits = field[race(field, corrections, standing, self._simulator, model, chance)]
        return winner


def _variations(champion: Bits, population: int, chance: np.random.Generator) -> Bits:
    """Fresh variety, for a population that has settled on conditions that no longer hold."""
    shape = int(NEWCOMER_SHARE * population), len(champion)
    return champion ^ (chance.random(shape) < NEWCOMER_MUTATION)
