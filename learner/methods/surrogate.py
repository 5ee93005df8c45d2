"""What a robot would score with any genes, and so which genes to try next.

The prediction has three parts: the calibrated simulator, a Gaussian process that corrects its
measures, and another for the fitness that is still left. The search meets another draw from the
calibration's posterior in each generation, so genes that work under one fit only lose.
"""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Kernel, Matern

from learner.methods.calibration import DRAWS, Calibration, ScaledSimulator
from learner.optimisers.cma import CmaEs
from protocol.genes import GeneTable, Values
from protocol.plumbing.intervals import Estimate

SOFT = 4.0  # usual spreads of fitness, beyond which a trial counts by its logarithm
# The processes among which the trials choose: a length, and noise as a share of the variance.
KERNELS = [(length, noise) for length in (0.5, 1.5, 4.5) for noise in (0.003, 0.03, 0.3, 3.0)]
BOLD = 0.5  # standard deviations of bonus, until the last few trials
SPREADS = (0.12, 0.04)  # of the search, by turns
POPULATION = 16


class Surrogate:
    """Genes run from 0 to 1, and measures are in the simulator's units."""

    def __init__(
        self, simulator: ScaledSimulator, fit: Calibration, genes: Values, outcomes: Values
    ) -> None:
        self.fit, self.genes, self._simulator = fit, genes, simulator
        count, fitness = len(genes), outcomes[:, 0] * simulator.summary[0, 0]
        self._median = np.quantile(fitness, 0.5, method="higher")
        replayed = simulator.replay(genes, fit.draws, fit.seeds)
        rows, misses = simulator.summarise(replayed), simulator.misses(outcomes, replayed).mean(0)
        features, squares = _features(genes, rows), (misses**2).sum(1)
        # A wild trial says little of its neighbours.
        doubts = 0.15 * (1 + squares / (np.median(squares) + 1e-9))
        self._bias = _process(Matern(2.0), doubts, features, misses)
        self._scatter = np.sqrt(((misses - self._correction(features)) ** 2).mean(0))

        simulated = self._corrected(rows, features)
        left = self._squash(fitness) - simulated
        models = [_process(Matern(length), noise, features, left) for length, noise in KERNELS]
        sizes = np.array([(left @ model.alpha_ + 0.1**2) / (count + 1) for model in models])
        volumes = np.array([np.log(model.L_.diagonal()).sum() for model in models])
        self._odds = softmax(-(count + 1) / 2 * np.log(sizes) - volumes)
        self._noises, top = sizes * np.array(KERNELS)[:, 1], self._odds.argmax()
        self._process, self._size = models[top], np.sqrt(sizes[top])

        # A trial is judged by all the models, since few trials cannot tell noise from detail.
        means, spreads = np.stack([model.predict(features, True) for model in models], 1)
        self._means, self._variances = simulated + means, sizes[:, None] * spreads**2
        mean = self._odds @ self._means
        doubt = np.sqrt(self._odds @ (self._variances + (self._means - mean) ** 2))
        self.ranking: list[int] = np.argsort(doubt - mean, kind="stable").tolist()  # best first

    @property
    def champion(self) -> Values:
        return self.genes[self.ranking[0], :]

    def expected(self, trial: int) -> Estimate:
        """The mean live fitness of that trial's genes. A lucky one is drawn to its neighbours."""
        rng, repeats = np.random.default_rng(0), (self.genes == self.genes[trial]).all(1).sum()
        # Some of what looks like noise is these genes' own, until they have been repeated.
        errors = np.sqrt(self._variances[:, trial] + self._noises / 2 / repeats)
        picks = rng.choice(len(errors), 4000, p=self._odds)
        luck = rng.standard_t(len(self.genes), 4000)
        ends = np.quantile(self._means[picks, trial] + errors[picks] * luck, [0.5, 0.025, 0.975])
        fitness = self._median + SOFT * np.sinh((ends / SOFT).clip(-10, 10))
        return Estimate(*(fitness / self._simulator.summary[0, 0]).tolist())

    def predict(self, genes: Values, draws: slice = slice(None)) -> tuple[Values, Values]:
        """The mean and the standard deviation of squashed fitness."""
        replayed = self._simulator.replay(genes, self.fit.draws[draws], self.fit.seeds[draws])
        features = _features(genes, rows := self._simulator.summarise(replayed))
        mean, spread = self._process.predict(features, return_std=True)
        return self._corrected(rows, features) + mean, self._size * spread

    def shortfall(self, genes: Values, outcomes: Values) -> float:
        """The standard deviations by which these trials' fitness is too low, at the median."""
        mean, spread = self.predict(genes)
        fitness = self._squash(outcomes[:, 0] * self._simulator.summary[0, 0])
        return float(np.median((mean - fitness) / np.sqrt(spread**2 + self._odds @ self._noises)))

    def strangeness(self, genes: Values, outcomes: Values) -> float:
        """How badly it predicts the worst measure of these trials. Its own score under 1."""
        replayed = self._simulator.replay(genes, self.fit.draws, self.fit.seeds)
        features = _features(genes, self._simulator.summarise(replayed))
        misses = self._simulator.misses(outcomes, replayed).mean(0)
        errors = np.median(abs(misses - self._correction(features)), 0)
        return float((errors / np.minimum(0.25 + 2 * self._scatter, 0.75)).max())

    def _correction(self, features: Values) -> Values:
        return np.asarray(self._bias.predict(features).reshape(len(features), -1))

    def _corrected(self, rows: Values, features: Values) -> Values:
        worth = self._simulator.worth
        fitness = rows[..., 0] + worth(rows + self._correction(features)) - worth(rows)
        return np.asarray(self._squash(fitness).mean(0))

    def _squash(self, fitness: Values) -> Values:
        """Keeps one wild trial from drowning the rest."""
        return np.asarray(SOFT * np.arcsinh((fitness - self._median) / SOFT))


def _process(
    kernel: Kernel, noise: float | Values, features: Values, targets: Values
) -> GaussianProcessRegressor:
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(features, targets)


def _features(genes: Values, rows: Values) -> Values:
    """Trials are alike if their genes and their simulated behaviour are."""
    features = np.hstack([genes / 0.15, rows[..., 1:].mean(0)])
    return np.asarray(features / features.shape[1] ** 0.5)


class Reach:
    """Where a trial may go: within a step of a safe one, and well away from the unsafe."""

    def __init__(self, table: GeneTable, step: float, safe: Values, unsafe: Values) -> None:
        self._table, self._safe, self._unsafe = table, safe, unsafe
        self.step, self.grain = step, table.whole / (table.high - table.low)
        # A whole gene may always move by one, or it might never move. A hair allows for rounding.
        levels = np.maximum(step // np.where(table.whole, self.grain, 1), 1)
        self._steps = np.where(table.whole, levels * self.grain, step - 1e-6)

    def nearest(self, genes: Values) -> Values:
        apart = cdist(genes / self._steps, self._safe / self._steps, "chebyshev")
        safe = self._safe[apart.argmin(1)]
        inside = genes.clip(safe - self._steps, safe + self._steps)
        return self._table.to_unit(self._table.from_unit(inside))

    def risk(self, genes: Values) -> Values:
        """0 up to a third of the way from a safe trial to an unsafe one, and over 1 beyond."""
        clearance = cdist(genes, self._unsafe).min(1, initial=np.inf)
        excess = 2 * cdist(genes, self._safe).min(1) - clearance
        return np.where(excess < 0, 0, 1 + excess)

    def first(self, rng: Generator) -> Values:
        """While no trial has succeeded: the start, and then ever further from what has not."""
        start, unsafe = self._safe[0], self._unsafe
        near = self.nearest(rng.normal(start, 0.1 * len(unsafe), (POPULATION, len(start))))
        return np.asarray(near[cdist(near, unsafe).min(1, initial=np.inf).argmax()])


def propose(surrogate: Surrogate, reach: Reach, left: int, effort: int, rng: Generator) -> Values:
    """The genes to try when `left` trials remain, after a search of `effort` simulated ones."""
    bold = BOLD * min(1, (left - 1) / 4)

    def promise(genes: Values, draws: slice = slice(None)) -> Values:
        mean, spread = surrogate.predict(genes, draws)
        return mean + bold * spread - 100 * reach.risk(genes)

    starts = reach.nearest(np.array([surrogate.champion, surrogate.genes[-1]]))
    finalists = [starts[promise(starts).argmax()]]
    search = CmaEs(finalists[0], POPULATION, min(SPREADS[left % 2], reach.step), 2 * reach.grain)
    generations = effort // POPULATION
    for generation in range(generations):
        asked, draw = search.ask(rng).chromosomes, generation % DRAWS
        values = promise(genes := reach.nearest(asked), slice(draw, draw + 1))
        outside = ((asked - genes)[:, reach.grain == 0] ** 2).sum(1)
        search.tell(values - 10 * values.std() * outside)
        if (generations - 1 - generation) % (generations // 4) == 0:
            finalists += [reach.nearest(search.recommend()[None])[0], genes[values.argmax()]]
    return np.asarray(finalists[promise(np.array(finalists)).argmax()])
