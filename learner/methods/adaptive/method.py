"""What `adaptive` does with a round: it fits the simulator, and biases only for what is left."""

from collections.abc import Mapping, Sequence

import numpy as np

from learner.methods.adaptive.fitting import confirmed, evolve_model, unopposed
from learner.methods.adaptive.judging import Judgement, judge, judging_cost, race
from learner.methods.adaptive.misfit import (
    MAX_MISFIT,
    MIN_PAIRS,
    MisfitScorer,
    Sample,
    is_explained,
    misfit_of,
)
from learner.methods.adaptive.stand_in import with_stand_in, without_opponent
from learner.mixtures import Randomised, on_maps
from learner.plan import Plan, Purpose
from learner.rounds import RoundResults, Update
from learner.simulator import HasMap, Model, Simulator, stand_in_of
from protocol.bias import Biasing
from protocol.genomes import Chromosomes, Genome

MAX_SAMPLE = 64  # live trials that one scorer replays
CONFIRMING_SHARE = 0.2  # of the budget
CHANGE_MISFIT = 10.0  # between two rounds, beyond which live conditions have changed
NEWCOMER_SHARE = 0.25
NEWCOMER_MUTATION = 0.05


class Adaptive:
    rounds_remembered = 2

    def __init__(self, plan: Plan, genome: Genome, biasing: Biasing, simulator: Simulator) -> None:
        self.biasing = biasing
        self._plan, self._genome, self._simulator = plan, genome, simulator
        self._stand_in = stand_in_of(simulator)

    def conclude(self, rounds: Sequence[RoundResults], last: Update | None) -> Update:
        latest = rounds[-1]
        rng = self._plan.rng(Purpose.FITTING, latest.round.generation)
        old, new_maps = last.model if last else {}, self._new_maps(rounds)
        seen = sorted({new_maps.get(trial.map, "") for trial in latest.trials})
        maps = seen if any(seen) else []

        changed = len(rounds) > 1 and self._have_changed(rounds, new_maps, old, rng)
        model, misfit = self._explain([latest] if changed else rounds, new_maps, old, changed, rng)
        fitted = on_maps(self._simulator, maps)
        judgement = judge(latest, self._genome, fitted, model, rng)
        champion = self._choose(latest.round.chromosomes, judgement, last, fitted, model, rng)

        lowest = 0.0 if self.biasing is Biasing.RATIO else -np.inf
        expected = np.maximum(judgement.simulated + judgement.corrections, lowest)
        maps_changed = maps != list(last.maps if last else ())
        was_explained = is_explained(last.notes if last else {})
        return Update(
            biases=np.array(list(map(self.biasing.between, expected, judgement.simulated))),
            champion=champion,
            model=model,
            maps=maps,
            newcomers=self._variations(champion, rng) if changed else None,
            notes={
                "conditions_changed": changed or (maps_changed and last is not None),
                "model_changed": model != old or maps_changed,
                "explanation_changed": is_explained({"misfit": misfit}) != was_explained,
                "misfit": misfit,
                "heritability": judgement.heritability,
                "maps": len(maps),
            },
        )

    def _new_maps(self, rounds: Sequence[RoundResults]) -> dict[str, str]:
        """Of the maps that agents saw, the texts of those that are not the simulator's own."""
        if not isinstance(self._simulator, HasMap):
            return {}
        seen = {name: text for results in rounds for name, text in results.maps.items()}
        return {name: text for name, text in seen.items() if self._simulator.is_new_map(text)}

    def _have_changed(
        self,
        rounds: Sequence[RoundResults],
        maps: Mapping[str, str],
        model: Model,
        rng: np.random.Generator,
    ) -> bool:
        """Whether the model errs on the latest round in other ways than on those before."""
        names = self._knob_measures(rounds)
        samples = (Sample.of(part, names, self._genome) for part in (rounds[:-1], rounds[-1:]))
        before, now = (
            self._scorers(self._simulator, sample, 1, maps, model, rng)[0] for sample in samples
        )
        shift = now.differences(model) - before.differences(model)
        return bool(misfit_of(shift / np.hypot(before.errors, now.errors)) > CHANGE_MISFIT)

    def _knob_measures(self, rounds: Sequence[RoundResults]) -> list[str]:
        others = self._stand_in.measures if self._stand_in else ()
        return [name for name in rounds[-1].measures if name not in others]

    def _explain(
        self,
        rounds: Sequence[RoundResults],
        maps: Mapping[str, str],
        old: Model,
        changed: bool,
        rng: np.random.Generator,
    ) -> tuple[Model, float]:
        """By the knobs alone if they can, and otherwise with a stand-in if it does far better."""
        simulator, stand_in, knobs = self._simulator, self._stand_in, self._simulator.knobs
        sample = Sample.of(rounds, list(rounds[-1].measures), self._genome)
        if not stand_in or knobs.keys().isdisjoint(stand_in.choice):  # as with a list of opponents
            return self._fit(simulator, rounds, maps, old, rng)
        model, misfit = old, 0.0
        if changed or not stand_in.is_in(old):
            start = without_opponent(old, stand_in, knobs) if stand_in.is_in(old) else old
            model, misfit = self._fit(simulator, rounds, maps, start, rng)
        if (misfit > MAX_MISFIT or stand_in.is_in(model)) and len(sample.values) >= 2 * MIN_PAIRS:
            training, held_out = self._scorers(simulator, sample, 2, maps, model, rng)
            model = with_stand_in(model, stand_in, knobs, training, held_out, rng)
        if not stand_in.is_in(model):
            return model, misfit
        # The opponent's share of the gap may have hidden a smaller one, such as lag.
        own = without_opponent(model, stand_in, knobs)
        opponent = {name: value for name, value in model.items() if name not in own}
        against_it = Randomised(simulator, {name: [value] for name, value in opponent.items()})
        own, misfit = self._fit(against_it, rounds, maps, own, rng)
        return {**own, **opponent}, misfit

    def _fit(
        self,
        simulator: Simulator,
        rounds: Sequence[RoundResults],
        maps: Mapping[str, str],
        old: Model,
        rng: np.random.Generator,
    ) -> tuple[Model, float]:
        """The model to go on with, and its misfit on held-out trials."""
        sample = Sample.of(rounds, self._knob_measures(rounds), self._genome)
        if len(sample.values) < 2:
            return old, 0.0
        training, held_out = self._scorers(simulator, sample, 2, maps, old, rng)
        budget = self._plan.fit_trials * (1 - CONFIRMING_SHARE) - judging_cost(MAX_SAMPLE)
        knobs = simulator.knobs
        model = confirmed(
            old, evolve_model(old, knobs, training, int(budget), rng), knobs, held_out
        )
        if model and len(set(sample.agents)) > 1:
            agents = held_out.sample.by_agent()
            scorers = [MisfitScorer(part, simulator, maps, model, rng) for part in agents]
            model = unopposed(model, knobs, scorers)
        return model, held_out.misfit(model)

    def _scorers(
        self,
        simulator: Simulator,
        sample: Sample,
        count: int,
        maps: Mapping[str, str],
        model: Model,
        rng: np.random.Generator,
    ) -> list[MisfitScorer]:
        """Each on its own random part of the sample."""
        parts = np.array_split(rng.permutation(len(sample.values))[: count * MAX_SAMPLE], count)
        return [MisfitScorer(sample.take(it), simulator, maps, model, rng) for it in parts]

    def _choose(
        self,
        field: Chromosomes,
        judgement: Judgement,
        last: Update | None,
        simulator: Simulator,
        model: Model,
        rng: np.random.Generator,
    ) -> Chromosomes:
        corrections = judgement.corrections
        standing = judgement.simulated + corrections
        if self._plan.champion == "contest":  # which has the last word, so a race would be wasted
            best = int(standing.argmax())
        else:
            if last:  # the champion defends its title
                field = np.vstack([field, last.champion])
                corrections, standing = np.append(corrections, 0), np.append(standing, np.inf)
            best = race(field, self._genome, corrections, standing, simulator, model, rng)
        winner: Chromosomes = field[best]
        return winner

    def _variations(self, champion: Chromosomes, rng: np.random.Generator) -> Chromosomes | None:
        """Fresh variety, for a population that has settled on conditions that no longer hold."""
        count = int(NEWCOMER_SHARE * self._plan.population)
        if not count or self._plan.optimiser != "ga":  # the others keep their own spread
            return None
        return self._genome.vary(np.tile(champion, (count, 1)), NEWCOMER_MUTATION, rng)
