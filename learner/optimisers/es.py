"""An evolution strategy that follows an estimate of the gradient (Salimans et al., 2017).

Each generation is pairs of chromosomes on opposite sides of one centre. The two of a pair play on
the same seeds, so what differs between them is mostly due to the genes. The centre moves toward
the better sides. Its cost grows only in proportion to the number of genes, so it suits networks.

A network's inputs differ in size and move together, so equal steps in its weights mostly test the
same few directions, and hardly those of rare inputs such as a shot that is about to hit. Those few
teach a new network most. As it matures its steps are whitened, so that all directions change its
sums alike, and they widen as its weights grow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learner.optimisers.base import MOST_SPREAD, Batch, Grain, State, ranks
from protocol.genes import Layer, Values
from protocol.genomes import Chromosomes

_MOMENTUM, _SCALE_MEMORY = 0.9, 0.99
_RATE = 0.4  # the centre's first moves, as a share of the step size
_HALF_RATE_AT = 500  # generations
_LEAST_RATE = 0.04  # so that a long run can still follow a change of conditions
_AVERAGED_SHARE, _MOST_AVERAGED = 0.1, 1000  # of the generations, in the recommendation
_LEAST_SPREAD = 0.3  # of a whole gene's grain, so that one sample in 20 tries the next value

_MATURE_AT = 500  # generations, from which a network's steps are fully whitened
_TRAINED_SPREAD = 0.06  # of its weights, as a share of their range; a new network has half as much
_WIDENING, _HALF_WIDENED_AT = 0.6, 1000  # a share of the step size, and generations
_DAMPING = 0.2  # of the mean direction's variance, added to each, so that no step grows unbounded


class EvolutionStrategy:
    def __init__(
        self,
        start: Chromosomes,
        population: int,
        step_size: float | None = None,
        grain: Grain = 0,
        layers: Sequence[Layer] = (),
    ) -> None:
        """`step_size` is the first spread of a gene, as a share of its range."""
        self._population = population
        self._whiteners = [(places, _whitener(moments)) for places, moments in layers]
        # A trained network skips the first, coarse steps, which would undo its training.
        self._head_start = _MATURE_AT if layers and start.std() > _TRAINED_SPREAD else 0
        # A step's length is this times the root of the gene count, so that length stays the same.
        step_size = step_size or min(0.1, 0.45 / np.sqrt(len(start)))
        self._spread = self._step_size = np.maximum(step_size, _LEAST_SPREAD * grain)
        self._centre = self._average = start.astype(np.float64)
        self._momentum, self._mean_square = np.zeros(len(start)), 0.0
        self._generation = 0
        self._draw_noise(0)

    def ask(self, rng: np.random.Generator) -> Batch:
        self._draw_noise(int(rng.integers(1 << 63)))
        widening = _WIDENING * self._age / (self._age + _HALF_WIDENED_AT) if self._whiteners else 0
        steps = np.float32(self._spread * (1 + widening)) * self._whitened(self._noise)
        centre = self._centre.astype(np.float32)
        spare = [centre] * (self._population % 2)  # it has no partner, and moves nothing
        pairs = np.arange(len(steps))
        groups = np.concatenate([pairs, pairs, np.full(len(spare), len(pairs))])
        return Batch(np.vstack([centre + steps, centre - steps, *spare]), seed_groups=groups)

    def tell(self, fitness: Values) -> None:
        ahead, behind = ranks(fitness[: 2 * len(self._noise)]).reshape(2, -1)
        # Not a matrix product, whose sums differ from one CPU to another.
        gradient = ((ahead - behind)[:, None] * self._noise).mean(axis=0).astype(np.float64)
        self._generation += 1
        rate = max(_RATE / (1 + self._age / _HALF_RATE_AT), _LEAST_RATE)
        move = rate * self._spread * self._whitened(self._adam(gradient))
        self._centre = np.clip(self._centre + move, 0, 1)
        averaged = min(max(_AVERAGED_SHARE * self._generation, 1), _MOST_AVERAGED)
        self._average = self._average + (self._centre - self._average) / averaged
        # On a plateau it looks ever wider, until an edge is in reach.
        spread = np.minimum(self._spread * (0.5 if np.ptp(fitness) else 2), MOST_SPREAD)
        self._spread = np.maximum(spread, self._step_size)

    def recommend(self) -> Chromosomes:
        """The centre jitters with the noise of the trials, so its recent average is better."""
        return self._average.astype(np.float32)

    def state(self) -> State:
        return {
            "centre": self._centre,
            "average": self._average,
            "momentum": self._momentum,
            "mean_square": np.array(self._mean_square),
            "generation": np.array(self._generation),
            "head_start": np.array(self._head_start),
            "spread": np.array(self._spread),
            "noise_seed": np.array(self._noise_seed),
        }

    def restore(self, state: State) -> None:
        self._centre, self._average = state["centre"], state["average"]
        self._momentum, self._mean_square = state["momentum"], float(state["mean_square"])
        self._generation = int(state["generation"])
        self._head_start = int(state.get("head_start", 0))
        self._spread = state.get("spread", self._step_size)
        self._draw_noise(int(state["noise_seed"]))

    @property
    def _age(self) -> int:
        return self._head_start + self._generation

    def _whitened(self, steps: NDArray[Any]) -> NDArray[Any]:
        """One step or a row for each, whitened as far as the network's age calls for."""
        share, steps = min(self._age / _MATURE_AT, 1) ** 2, steps.copy()
        for places, whitener in self._whiteners:
            blend = share * whitener + (1 - share) * np.eye(len(whitener))
            grouped = steps[..., places].reshape(*steps.shape[:-1], len(blend), -1)
            by_input = np.moveaxis(grouped, -2, 0)
            mixed = np.einsum("ij,j...->i...", blend.astype(steps.dtype), by_input.copy())
            steps[..., places] = np.moveaxis(mixed, 0, -2).reshape(*steps.shape[:-1], -1)
        return steps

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


def _whitener(moments: Values) -> Values:
    """Their inverse square root, scaled so that a step changes the sums as much as before."""
    variances, directions = np.linalg.eigh(moments)
    gains = (variances + _DAMPING * variances.mean()) ** -0.5
    gains *= np.sqrt(variances.sum() / (variances * gains**2).sum())
    # Rounded, since linear algebra libraries differ in the last places.
    whitener: Values = np.round((directions * gains) @ directions.T, 4)
    return whitener
