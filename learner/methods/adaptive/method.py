"""What `adaptive` does with a round: it fits the simulator, and biases only for what is left.

One live trial is mostly noise, so biases and the champion are judged from all the evidence.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from learner.methods.adaptive.fitting import (
    MAX_MISFIT,
    MIN_PAIRS,
    MisfitScorer,
    Sample,
    confirmed,
    evolve_model,
    is_explained,
    misfit_of,
    unopposed,
    with_stand_in,
    without_opponent,
)
from learner.methods.biases import penalties, softened
from learner.plan import Plan, Purpose, draw_seeds
from learner.rounds import Notes, RoundResults, Update
from learner.simulator import Model, Randomised, Simulator, fitness_table, on_maps
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome

FIRST_TRIALS = 4  # for every chromosome
HEATS = ((16, 16), (4, 64))  # those who go on, and the trials that each then plays
SHARES = tuple(twentieths / 20 for twentieths in range(20))
SIGNIFICANT = 5.4  # a fall in deviance that chance gives once in a hundred rounds
MAX_SAMPLE = 64  # live trials that one scorer replays
CONFIRMING_SHARE = 0.2  # of the budget
CHANGE_MISFIT = 10.0  # between two rounds, beyond which live conditions have changed
NEWCOMER_SHARE = 0.25
NEWCOMER_MUTATION = 0.05


class Judgement(NamedTuple):
    simulated: Values  # each chromosome's fitness under the model
    corrections: Values  # what live play adds to that, beyond what it adds for all
    heritability: float  # the share of the live surprises that the genes explain


class Adaptive:
    rounds_remembered = 2

    def __init__(self, plan: Plan, genome: Genome, biasing: Biasing, simulator: Simulator) -> None:
        self.biasing = biasing
        self._plan, self._genome, self._simulator = plan, genome, simulator
        self._stand_in = simulator.stand_in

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
        was_explained = is_explained(last.notes if last else Notes())
        return Update(
            biases=np.array(list(map(self.biasing.between, expected, judgement.simulated))),
            champion=champion,
            model=model,
            maps=maps,
            newcomers=self._variations(champion, rng) if changed else None,
            notes=Notes(
                conditions_changed=changed or (maps_changed and last is not None),
                model_changed=model != old or maps_changed,
                explanation_changed=is_explained(Notes(misfit=misfit)) != was_explained,
                misfit=misfit,
                heritability=judgement.heritability,
                maps=len(maps),
            ),
        )

    def _new_maps(self, rounds: Sequence[RoundResults]) -> dict[str, str]:
        """Of the maps that agents saw, the texts of those that are not the simulator's own."""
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
        return [MisfitScorer(sample.take(rows), simulator, maps, model, rng) for rows in parts]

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


def judging_cost(population: int) -> int:
    return population * FIRST_TRIALS + sum(field * trials for field, trials in HEATS)


def judge(
    results: RoundResults,
    genome: Genome,
    simulator: Simulator,
    model: Model,
    rng: np.random.Generator,
) -> Judgement:
    chromosomes = results.round.chromosomes
    seeds = draw_seeds(rng, len(chromosomes) * FIRST_TRIALS).reshape(-1, FIRST_TRIALS)
    simulated = fitness_table(simulator, genome.decode, chromosomes, seeds, model).mean(axis=1)
    scores = np.stack([results.measures["fitness"], simulated])
    surprises = np.subtract(*softened(scores))
    agents = np.array([trial.agent for trial in results.trials])
    for agent in set(agents):  # a harder arena says nothing of the chromosomes that it was dealt
        surprises[agents == agent] -= surprises[agents == agent].mean()
    corrections, heritability = _heritable_part(genome.decode(chromosomes), surprises)
    in_play, in_simulation = penalties(scores)
    unforeseen = in_play & ~in_simulation  # a huge penalty is no noise, so it counts in full
    corrections[unforeseen] = (scores[0] - simulated)[unforeseen]
    return Judgement(simulated, corrections, heritability)


def _heritable_part(genes: Values, surprises: Values) -> tuple[Values, float]:
    """What the genes predict of the surprises, and its share of their variance.

    The surprises y are taken to be normal, with the covariance s (h G G' + (1 - h) I). G holds the
    standardised genes, h is their share, and s is a scale. With the singular values d and the left
    singular vectors U of G, y has the variance s (h d^2 + 1 - h) along each column of U, and
    s (1 - h) in every other direction. `deviance` is minus twice the log-likelihood of h, at the
    best s. The prediction is the mean of the genes' part given y, which is ridge regression: it
    shrinks each component of y by h d^2 / (h d^2 + 1 - h). It is 0 unless h is significant.
    """
    spans = np.ptp(genes, axis=0)  # the deviation of equal numbers may round to above 0
    varied = (genes - genes[0])[:, spans > 0] / spans[spans > 0]
    if not varied.size or surprises @ surprises < np.finfo(float).tiny:
        return np.zeros_like(surprises), 0.0
    scaled = (varied - varied.mean(axis=0)) / varied.std(axis=0) / math.sqrt(varied.shape[1])
    directions, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    components, count = directions.T @ surprises, len(surprises)
    unexplained = max(surprises @ surprises - components @ components, 0.0)

    def deviance(share: float) -> float:
        variances = share * lengths**2 + 1 - share
        squares = (components**2 / variances).sum() + unexplained / (1 - share)
        log_determinant = np.log(variances).sum() + (count - len(lengths)) * math.log(1 - share)
        return float(count * math.log(squares) + log_determinant)

    share = min(SHARES, key=deviance)
    if deviance(0) - deviance(share) < SIGNIFICANT:
        return np.zeros_like(surprises), 0.0
    shrinkage = share * lengths**2 / (share * lengths**2 + 1 - share)
    return directions @ (shrinkage * components), share


def race(
    field: Chromosomes,
    genome: Genome,
    corrections: Values,
    standing: Values,
    simulator: Simulator,
    model: Model,
    rng: np.random.Generator,
) -> int:
    """The best of the field, by heats in simulation. A standing of infinity skips the first cut."""
    entrants = np.arange(len(field))
    totals, played = np.zeros(len(field)), 0
    for size, trials in HEATS:
        entrants = entrants[np.argsort(-standing[entrants], kind="stable")[:size]]
        seeds = np.tile(draw_seeds(rng, trials), (len(entrants), 1))
        fitness = fitness_table(simulator, genome.decode, field[entrants], seeds, model)
        totals[entrants] += trials * fitness.mean(axis=1)
        played += trials
        standing = totals / played + corrections
    return int(entrants[standing[entrants].argmax()])
