"""Biases and a champion from all the evidence: one live trial is mostly noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learner.methods.biases import penalties, softened
from learner.plan import draw_seeds
from learner.rounds import RoundResults
from learner.simulator import Scorer
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome

FIRST_TRIALS = 4  # for every chromosome
FIELD, FINALISTS = 16, 4  # pilots in a race of a population, and in any final
HEAT_TRIALS = 16  # for each, to choose the finalists
MARGIN = 0.5  # standard errors by which the first of the field must be beaten
SHARES = tuple(twentieths / 20 for twentieths in range(20))
SIGNIFICANT = 5.4  # a fall in deviance that chance gives once in a hundred rounds


class Finish(NamedTuple):
    winner: int  # its place in the field
    fitness: float  # its mean in the final, without its bias
    spread: float  # of one of those trials
    defender: float  # the mean of the first of the field


def judge(
    results: RoundResults, genome: Genome, score: Scorer, rng: np.random.Generator
) -> tuple[Values, Values, float]:
    """Each chromosome's simulated fitness, what live play adds to that beyond what it adds for
    all, and the share of the live surprises that the genes explain."""
    chromosomes = results.round.chromosomes
    seeds = draw_seeds(rng, len(chromosomes) * FIRST_TRIALS).reshape(-1, FIRST_TRIALS)
    simulated = score(chromosomes, seeds).mean(axis=1)
    scores = np.stack([results.fitness, simulated])
    surprises = np.subtract(*softened(scores))
    agents = np.array([trial.agent for trial in results.trials])
    for agent in set(agents):  # a harder arena says nothing of the chromosomes that it was dealt
        surprises[agents == agent] -= surprises[agents == agent].mean()
    corrections, heritability = _heritable_part(genome.decode(chromosomes), surprises)
    in_play, in_simulation = penalties(scores)
    unforeseen = in_play & ~in_simulation  # a huge penalty is no noise, so it counts in full
    corrections[unforeseen] = (scores[0] - simulated)[unforeseen]
    return simulated, corrections, heritability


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
    score: Scorer,
    biasing: Biasing,
    biases: Values,
    finals: int,
    rng: np.random.Generator,
) -> Finish:
    """The best of the field in simulation, on common seeds. The first defends its title."""

    def play(runners: NDArray[np.int64], trials: int) -> tuple[Values, Values]:
        table = score(field[runners], np.tile(draw_seeds(rng, trials), (len(runners), 1)))
        return table, biasing.apply(table.mean(axis=1), biases[runners])

    runners = np.arange(len(field))
    if len(field) > FINALISTS:
        ranks = np.argsort(-play(runners[1:], HEAT_TRIALS)[1], kind="stable")
        runners = np.append(0, 1 + ranks[: FINALISTS - 1])
    table, standing = play(runners, finals)
    standing[0] += MARGIN * table[0].std() * math.sqrt(2 / finals)
    won = table[standing.argmax()]
    winner = int(runners[standing.argmax()])
    return Finish(winner, float(won.mean()), float(won.std()), float(table[0].mean()))
