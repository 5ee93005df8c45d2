"""A policy gradient: it follows slopes that the simulator works out from each frame of practice.

Its steps are too quick to wait for a whole generation. So a generation is several steps, and its
chromosomes are the networks that played them. The steps grow fewer and surer as the search ages.
Beside the genes it learns a critic, whose numbers mean something only to the simulator.
"""

from typing import Any

import numpy as np

from learner.optimisers.base import State, set_attributes
from learner.simulator import BATCH_VALUES, PRACTICE, SLOPES, Model, Seeds, Simulator
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome

_MOST_STEPS, _FEWEST_STEPS = 16, 2  # in a generation
_FEWEST_TRIALS = 8  # in a step
_RATE, _CRITIC_RATE = 0.01, 0.02  # of a weight, in a first step
_HALF_RATE_AT, _OLDEST = 8000, 400_000  # trials; a long run must still follow a change
_WARMING_TRIALS = 400  # in which the genes hardly move, since the critic knows nothing yet
_TRAINED_SPREAD = 0.4  # of a network's weights; a new one has 0.25
# Large weights drown the noise of practice. So they decay, and a start's are first shrunk to fit.
_DECAY, _WIDEST_START = 0.02, 0.7
_MOMENTUM, _SCALE_MEMORY, _FITNESS_MEMORY = 0.9, 0.995, 0.95
_AVERAGED_SHARE = 0.1  # of the trials, in the recommendation
_STATE = "weights", "average", "head_start", "momentum", "mean_square", "steps", "trials", "fitness"
_DAMPING = 0.2  # of the mean direction's variance, added to each, so that no step grows unbounded


class PolicyGradient:
    def __init__(self, genome: Genome, start: Chromosomes) -> None:
        self._genome, self._count = genome, len(start)
        self._whiteners = [(places, _whitener(moments)) for places, moments in genome.genes.layers]
        weights = genome.decode(start)
        weights *= _WIDEST_START / max(weights.std(), _WIDEST_START)
        self._weights = self._average = weights  # the critic's will follow the genes
        # A trained network skips the first, coarse steps, which would undo its training.
        self._head_start = _HALF_RATE_AT * int(weights.std() > _TRAINED_SPREAD)
        self._momentum = self._mean_square = np.zeros(1)
        self._steps, self._trials, self._fitness = 0, 0, 0.0

    def practise(
        self, simulator: Simulator, model: Model, seeds: Seeds
    ) -> tuple[Chromosomes, Values]:
        """A generation: a chromosome for each row of seeds, and its mean fitness in those."""
        steps = max(round(_MOST_STEPS / self._maturity), _FEWEST_STEPS)
        steps = min(steps, max(1, seeds.size // _FEWEST_TRIALS))
        steps = max(steps, seeds.size * self._count // BATCH_VALUES)
        played, fitness = [], []
        for share in np.array_split(seeds.ravel(), steps):
            played += [self._genome.encode(self._weights[: self._count])] * len(share)
            rows = np.broadcast_to(self._weights, (len(share), len(self._weights)))
            measures = simulator.score(rows, share, {**model, PRACTICE: self._fitness})
            fitness.append(measures["fitness"])
            self._step(measures[SLOPES].sum(axis=0, dtype=np.float64), measures["fitness"])
        table = np.concatenate(fitness).reshape(seeds.shape)
        return np.array(played[:: seeds.shape[1]]), table.mean(axis=1)

    def recommend(self) -> Chromosomes:
        """The weights jitter with the noise of the trials, so their recent average is better."""
        return self._genome.encode(self._average)

    def state(self) -> State:
        return {name: np.array(getattr(self, f"_{name}")) for name in _STATE}

    def restore(self, state: State) -> None:
        set_attributes(self, {f"_{name}": array for name, array in state.items()})

    @property
    def _maturity(self) -> float:
        return 1 + min(self._head_start + self._trials, _OLDEST) / _HALF_RATE_AT

    def _step(self, slopes: Values, fitness: Values) -> None:
        count, trials = self._count, len(fitness)
        self._steps, self._trials = self._steps + 1, self._trials + trials
        self._fitness = self._blended(self._fitness, fitness.mean(), _FITNESS_MEMORY)
        move = self._whitened(self._adam(self._whitened(slopes / np.sqrt(trials))))
        move[:count] -= _DECAY * self._weights[:count]
        move *= min(np.sqrt(trials / _FEWEST_TRIALS) / self._maturity, 2)  # more trials err less
        move[:count] *= _RATE * min(1, self._trials / _WARMING_TRIALS)
        move[count:] *= _CRITIC_RATE
        self._weights = np.pad(self._weights, (0, len(move) - len(self._weights))) + move
        genes = self._genome.genes.within_range(self._weights[:count], out=self._weights[:count])
        share = min(trials / (_AVERAGED_SHARE * min(self._trials, _OLDEST)), 1)
        self._average = self._average + share * (genes - self._average)

    def _whitened(self, slopes: Values) -> Values:
        """A network's inputs differ in size and move together. This evens out their directions."""
        for places, whitener in self._whiteners:
            by_input = slopes[places].reshape(len(whitener), -1)
            # Not a matrix product, whose sums differ from one CPU to another.
            slopes[places] = np.einsum("ij,jk->ik", whitener, by_input).ravel()
        return slopes

    def _adam(self, slopes: Values) -> Values:
        """Kingma and Ba, 2015."""
        self._momentum = self._blended(self._momentum, slopes, _MOMENTUM)
        self._mean_square = self._blended(self._mean_square, slopes * slopes, _SCALE_MEMORY)
        step: Values = self._momentum / (np.sqrt(self._mean_square) + 1e-12)
        return step

    def _blended(self, mean: Any, news: Any, memory: float) -> Any:
        """A running mean, which at first weighs all steps alike."""
        return mean + max(1 - memory, 1 / self._steps) * (news - mean)


def _whitener(moments: Values) -> Values:
    """Their inverse square root, scaled so that a step changes the sums as much as before."""
    variances, directions = np.linalg.eigh(moments)
    gains = (variances + _DAMPING * variances.mean()) ** -0.5
    gains *= np.sqrt(variances.sum() / (variances * gains**2).sum())
    # Rounded, since linear algebra libraries differ in the last places.
    whitener: Values = np.round((directions * gains) @ directions.T, 4)
    return whitener
