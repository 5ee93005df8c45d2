"""An evolution strategy that follows an estimate of the gradient (Salimans et al., 2017).

Each generation is pairs of chromosomes on opposite sides of one centre. The two of a pair play on
the same seeds, so what differs between them is mostly due to the genes. The centre moves toward
the better sides. Its cost grows only in proportion to the number of genes, so it suits networks.
"""

import numpy as np

from learner.optimisers.base import MOST_SPREAD, Batch, Grain, State, ranks, set_attributes
from protocol.genes import Values
from protocol.genomes import Chromosomes

_MOMENTUM, _SCALE_MEMORY = 0.9, 0.99
_RATE = 0.4  # the centre's first moves, as a share of the step size
_HALF_RATE_AT = 500  # generations
_LEAST_RATE = 0.04  # so that a long run can still follow a change of conditions
_AVERAGED_SHARE, _MOST_AVERAGED = 0.1, 1000  # of the generations, in the recommendation
_LEAST_SPREAD = 0.3  # of a whole gene's grain, so that one sample in 20 tries the next value
_STATE = "centre", "average", "momentum", "mean_square", "generation", "spread", "noise_seed"


class EvolutionStrategy:
    def __init__(
        self, start: Chromosomes, population: int, step_size: float | None = None, grain: Grain = 0
    ) -> None:
        """`step_size` is the first spread of a gene, as a share of its range."""
        self._population = population
        # A step's length is this times the root of the gene count, so that length stays the same.
        step_size = step_size or min(0.1, 0.45 / np.sqrt(len(start)))
        self._spread = self._step_size = np.maximum(step_size, _LEAST_SPREAD * grain)
        self._centre = self._average = start.astype(np.float64)
        self._momentum, self._mean_square = np.zeros(len(start)), 0.0
        self._generation = 0
        self._draw_noise(0)

    def ask(self, rng: np.random.Generator) -> Batch:
        self._draw_noise(int(rng.integers(1 << 63)))
        centre, steps = self._centre.astype(np.float32), np.float32(self._spread) * self._noise
        spare = [centre] * (self._population % 2)  # it has no partner, and moves nothing
        pairs = np.arange(len(steps))
        groups = np.concatenate([pairs, pairs, np.full(len(spare), len(pairs))])
        return Batch(np.vstack([centre + steps, centre - steps, *spare]), seed_groups=groups)

    def tell(self, fitness: Values) -> None:
        ahead, behind = ranks(fitness[: 2 * len(self._noise)]).reshape(2, -1)
        # Not a matrix product, whose sums differ from one CPU to another.
        gradient = ((ahead - behind)[:, None] * self._noise).mean(axis=0).astype(np.float64)
        self._generation += 1
        rate = max(_RATE / (1 + self._generation / _HALF_RATE_AT), _LEAST_RATE)
        self._centre = np.clip(self._centre + rate * self._spread * self._adam(gradient), 0, 1)
        averaged = min(max(_AVERAGED_SHARE * self._generation, 1), _MOST_AVERAGED)
        self._average = self._average + (self._centre - self._average) / averaged
        # On a plateau it looks ever wider, until an edge is in reach.
        spread = np.minimum(self._spread * (0.5 if np.ptp(fitness) else 2), MOST_SPREAD)
        self._spread = np.maximum(spread, self._step_size)

    def recommend(self) -> Chromosomes:
        """The centre jitters with the noise of the trials, so its recent average is better."""
        return self._average.astype(np.float32)

    def state(self) -> State:
        return {name: np.array(getattr(self, f"_{name}")) for name in _STATE}

    def restore(self, state: State) -> None:
        set_attributes(self, {f"_{name}": array for name, array in state.items()})
        self._draw_noise(self._noise_seed)

    def _draw_noise(self, seed: int) -> None:
        shape = self._population // 2, len(self._centre)
        self._noise_seed = seed
        self._noise = np.random.default_rng(seed).standard_normal(shape, np.float32)

    def _adam(self, gradient: Values) -> Values:
        """Adam's step (Kingma and Ba, 2015), with one scale: all genes' estimates are as noisy."""
        self._momentum = self._momentum + (1 - _MOMENTUM) * (gradient - self._momentum)
        self._mean_square += (1 - _SCALE_MEMORY) * (float(np.mean(gradient**2)) - self._mean_square)
        scale = np.sqrt(self._mean_square / (1 - _SCALE_MEMORY**self._generation)) + 1e-12
        step: Values = self._momentum / ((1 - _MOMENTUM**self._generation) * scale)
        return step
