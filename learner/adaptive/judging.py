"""Biases and a champion from all the evidence: one live trial is mostly noise."""

import math
from typing import NamedTuple

import numpy as np

from arena.genes import Bits, Values
from learner.plan import draw_seeds
from learner.simulator import Model, Simulator, mean_fitness

FIRST_TRIALS = 4  # for every chromosome
HEATS = ((16, 16), (4, 64))  # those who go on, and the trials that each then plays


class Judgement(NamedTuple):
    simulated: Values  # each chromosome's fitness under the model
    corrections: Values  # what live play adds to that, beyond what it adds for all
    weight: float  # of a live trial in its correction, from 0 to 1


def judging_cost(population: int) -> int:
    return population * FIRST_TRIALS + sum(field * trials for field, trials in HEATS)


def judge(
    chromosomes: Bits, live: Values, simulator: Simulator, model: Model, chance: np.random.Generator
) -> Judgement:
    """A live trial counts by how much more the live trials scatter than noise would make them."""
    repeated = np.repeat(chromosomes, FIRST_TRIALS, axis=0)
    scores = simulator.score(repeated, draw_seeds(chance, len(repeated)), model)["fitness"]
    scores = scores.reshape(-1, FIRST_TRIALS)
    simulated = scores.mean(axis=1)
    surprises = live - simulated - (live - simulated).mean()
    excess = surprises**2 - scores.var(axis=1, ddof=1) * (1 + 1 / FIRST_TRIALS)
    proven = excess.mean() - 2 * excess.std() / math.sqrt(len(excess))
    weight = float(proven / (surprises**2).mean()) if proven > 0 else 0.0
    return Judgement(simulated, weight * surprises, weight)


def race(
    field: Bits,
    corrections: Values,
    standing: Values,
    simulator: Simulator,
    model: Model,
    chance: np.random.Generator,
) -> int:
    """The best of the field, by heats in simulation. A standing of infinity skips the first cut."""
    entrants = np.arange(len(field))
    totals, played = np.zeros(len(field)), 0
    for size, trials in HEATS:
        entrants = entrants[np.argsort(-standing[entrants], kind="stable")[:size]]
        seeds = np.tile(draw_seeds(chance, trials), (len(entrants), 1))
        totals[entrants] += trials * mean_fitness(simulator, field[entrants], seeds, model)
        played += trials
        standing = totals / played + corrections
    return int(entrants[standing[entrants].argmax()])
