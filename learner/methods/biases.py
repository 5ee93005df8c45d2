"""Fitness biasing (Parker and Fritzsche, 2011), and how biases reach later generations.

In the paper a round tests the whole population, and a child takes the mean of its parents' biases.
Where there are no parents, or the population has moved on since the round went out, a chromosome
takes the bias of the tested one that is most like it.

A huge penalty, such as -1e20 for genes that break a constraint, ranks below every other score. But
in a sum, a variance or a roulette wheel its size would swamp the differences among those scores,
so there it is softened first.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from learner.optimisers.base import Batch
from learner.rounds import Generation, RoundOutcome, RoundResults, Update
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Chromosomes

HUGE = 1000  # times the size of every better score, or of 1 if that is more
_BATCH_NUMBERS = 2**22

Method = Callable[[RoundResults, Biasing], Update]  # pure; the round has at least one trial


def as_in_the_paper(results: RoundResults, biasing: Biasing) -> Update:
    """Its section III: the agents' biases stand, and the best live trial wins."""
    best = results.round.chromosomes[results.fitness.argmax()]
    return Update(np.array([trial.bias for trial in results.trials]), best)


def uncorrected(results: RoundResults, biasing: Biasing) -> Update:
    """It trusts the simulator, and takes nothing from live trials."""
    best = results.round.chromosomes[results.round.sim_fitness.argmax()]
    return Update(np.full(len(results.trials), biasing.neutral), best)


def inherited(batch: Batch, before: Values) -> Values:
    assert batch.parents is not None
    mothers, fathers = batch.parents.T
    biases: Values = (before[mothers] + before[fathers]) / 2
    return biases


def by_likeness(chromosomes: Chromosomes, tested: Chromosomes, biases: Values) -> Values:
    if np.array_equal(chromosomes, tested):
        return biases
    if not np.ptp(biases):
        return np.full(len(chromosomes), biases[0])
    centre = tested[0].astype(np.float32)  # near the others, so that rounding stays small
    others = tested - centre
    squares = (others * others).sum(axis=1)
    step = max(1, _BATCH_NUMBERS // max(tested.shape))
    # |x - t|^2 = |x|^2 - 2 x.t + |t|^2, and the first term is the same for every t.
    nearest = [
        (squares - 2 * (chromosomes[first : first + step] - centre) @ others.T).argmin(axis=1)
        for first in range(0, len(chromosomes), step)
    ]
    found: Values = biases[np.concatenate(nearest)]
    return found


def with_failures(outcome: RoundOutcome, biases: Values, biasing: Biasing) -> Values:
    """Biases for all the round's rows, from those of the played ones. Failures rank last."""
    failed, simulated = outcome.failed, outcome.round.sim_fitness
    whole = np.zeros(len(failed))
    whole[~failed] = biases
    # A bias that undoes a huge penalty would be a huge prize for a neighbour that has none.
    in_simulation, in_play = penalties(np.stack([simulated, simulated + whole]))
    whole[in_simulation & ~in_play] = 0 if in_simulation.all() else np.median(whole[~in_simulation])
    if biasing is Biasing.DIFFERENCE and failed.any():
        expected = simulated + whole
        whole[failed] = expected.min() - np.ptp(expected) - simulated[failed]
    return whole


def corrected(generation: Generation, biasing: Biasing) -> Values:
    """The fitness that the optimiser is told. It is never negative, as a roulette wheel needs."""
    if biasing is Biasing.RATIO:
        return biasing.apply(generation.fitness, generation.biases)
    biases = generation.biases - generation.biases.max()  # what all share may be huge, too
    fitness = softened(biasing.apply(generation.fitness, biases))
    above_the_worst: Values = fitness - fitness.min()
    return above_the_worst


def penalties(fitness: Values) -> NDArray[np.bool_]:
    """Which of these scores are huge penalties."""
    ordered = np.sort(fitness, axis=None)[::-1]
    sizes = np.maximum.accumulate(np.maximum(np.abs(ordered), 1))
    huge = ordered[1:][ordered[1:] < -HUGE * sizes[:-1]]
    return fitness <= float(huge.max(initial=-np.inf))


def softened(fitness: Values) -> Values:
    """In the same order, with the penalties below the other scores by at most their spread."""
    penalised = penalties(fitness)
    if not penalised.any():
        return fitness
    others, soft = fitness[~penalised], fitness.copy()
    ranks = 1 + np.unique(-fitness[penalised], return_inverse=True)[1]
    soft[penalised] = others.min() - (np.ptp(others) or 1) * ranks / ranks.max()
    return soft
