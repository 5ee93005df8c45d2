"""Biases and a champion from all the evidence: one live trial is mostly noise."""

import math
from typing import NamedTuple

import numpy as np

from learner.plan import draw_seeds
from learner.rounds import RoundResults
from learner.simulator import Model, Simulator, mean_fitness
from protocol.common.genes import Values
from protocol.common.genomes import Genome

FIRST_TRIALS = 4  # for every chromosome
HEATS = ((16, 16), (4, 64))  # those who go on, and the trials that each then plays
SHARES = tuple(twentieths / 20 for twentieths in range(20))
SIGNIFICANT = 5.4  # a fall in deviance that chance gives once in a hundred rounds


class Judgement(NamedTuple):
    simulated: Values  # each chromosome's fitness under the model
    corrections: Values  # what live play adds to that, beyond what it adds for all
    heritability: float  # the share of the live surprises that the genes explain


def judging_cost(population: int) -> int:
    return population * FIRST_TRIALS + sum(field * trials for field, trials in HEATS)


def judge(
    results: RoundResults,
    genome: Genome,
    simulator: Simulator,
    model: Model,
    rng: np.random.Generator,
) -> Judgement:
    values = genome.decode(results.round.chromosomes)
    seeds = draw_seeds(rng, len(values) * FIRST_TRIALS).reshape(-1, FIRST_TRIALS)
    simulated = mean_fitness(simulator, values, seeds, model)
    surprises = results.measures["fitness"] - simulated
    agents = np.array([trial.agent for trial in results.trials])
    for agent in set(agents):  # a harder arena says nothing of the chromosomes that it was dealt
        surprises[agents == agent] -= surprises[agents == agent].mean()
    return Judgement(simulated, *_heritable_part(values, surprises))


def _heritable_part(genes: Values, surprises: Values) -> tuple[Values, float]:
    """What the genes predict of the surprises, and its share of their variance.

    This is ridge regression with the share chosen by likelihood, and 0 unless that is significant.
    """
    varied = genes[:, genes.std(axis=0) > 0]
    if not varied.size or not surprises.any():
        return np.zeros_like(surprises), 0.0
    scaled = (varied - varied.mean(axis=0)) / varied.std(axis=0) / math.sqrt(varied.shape[1])
    directions, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    along, count = directions.T @ surprises, len(surprises)
    unexplained = max(surprises @ surprises - along @ along, 0.0)

    def deviance(share: float) -> float:
        variances = share * lengths**2 + 1 - share
        scatter = (along**2 / variances).sum() + unexplained / (1 - share)
        spread = np.log(variances).sum() + (count - len(lengths)) * math.log(1 - share)
        return float(count * math.log(scatter) + spread)

    share = min(SHARES, key=deviance)
    if deviance(0) - deviance(share) < SIGNIFICANT:
        return np.zeros_like(surprises), 0.0
    trust = share * lengths**2 / (share * lengths**2 + 1 - share)
    return directions @ (trust * along), share


def race(
    field: Values,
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
        totals[entrants] += trials * mean_fitness(simulator, field[entrants], seeds, model)
        played += trials
        standing = totals / played + corrections
    return int(entrants[standing[entrants].argmax()])
