"""Weights to start from: random ones, or ones fitted to what another pilot did.

The fit is ordinary supervised learning. It uses `einsum` rather than BLAS, whose sums differ from
one CPU to another, so that a seed gives the same start everywhere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.pilots.net.layout import EVEN_COUNT
from arena.pilots.net.network import EVEN_OUTPUTS, MAX_WEIGHT, ODD_OUTPUTS, matrices
from arena.pilots.net.passes import TURN_RATE
from protocol.common.genes import Values

_SPREAD = 0.2  # of a random weight
_STEPS, _BATCH, _RATE, _DECAY = 1500, 128, 0.02, 0.003


class Examples(NamedTuple):
    """What a pilot saw and did, with a row for each frame."""

    inputs: NDArray[np.float32]
    turn: NDArray[np.float64]  # degrees
    thrust: NDArray[np.bool_]
    fire: NDArray[np.bool_]


def random_weights(count: int, rng: np.random.Generator) -> Values:
    values = rng.normal(0, _SPREAD, count)
    to_outputs = matrices(values)[-1]
    to_outputs *= min(1, np.sqrt(8 / to_outputs.shape[1]))  # wider networks give no larger outputs
    return values


def fitted_weights(count: int, examples: Examples, rng: np.random.Generator) -> Values:
    """By Adam (Kingma and Ba, 2015), from random weights, with a rate that falls to 0."""
    values, mean, square = random_weights(count, rng), np.zeros(count), np.zeros(count)
    turns = np.clip(examples.turn / TURN_RATE, -1, 1)
    keys = np.where(np.column_stack([examples.thrust, examples.fire]), 1.0, -1.0)
    for step in range(_STEPS):
        rows = rng.integers(len(turns), size=_BATCH)
        inputs = examples.inputs[rows].astype(np.float64)
        slope = _gradient(values, inputs, turns[rows], keys[rows]) / _BATCH + _DECAY * values
        mean += 0.1 * (slope - mean)
        square += max(0.01, 1 / (step + 1)) * (slope * slope - square)
        values -= _RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-8)
    return np.clip(values, -MAX_WEIGHT, MAX_WEIGHT)


def _gradient(values: Values, inputs: Values, turns: Values, keys: Values) -> Values:
    """Of half the squared error. An output beyond a target of 1 or -1 acts rightly, so has none.

    Subscripts: n counts examples, i inputs, p sums or pairs, and k the two keys.
    """
    from_even, from_odd, to_outputs = matrices(values)
    to_turn, to_keys = to_outputs[0], to_outputs[1:]
    even_inputs, odd_inputs = inputs[:, :EVEN_COUNT], inputs[:, EVEN_COUNT:]
    direct_keys, even = np.hsplit(np.einsum("ni,ip->np", even_inputs, from_even), [EVEN_OUTPUTS])
    direct_turn, odd = np.hsplit(np.einsum("ni,ip->np", odd_inputs, from_odd), [ODD_OUTPUTS])
    one, other = np.maximum(even + odd, 0), np.maximum(even - odd, 0)
    turn_error = _error(direct_turn[:, 0] + np.einsum("np,p->n", one - other, to_turn), turns)
    key_errors = _error(direct_keys + np.einsum("np,kp->nk", one + other, to_keys), keys)

    by_sum, by_difference = (
        np.einsum("nk,kp->np", key_errors, to_keys),
        np.outer(turn_error, to_turn),
    )
    by_one, by_other = (by_sum + by_difference) * (one > 0), (by_sum - by_difference) * (other > 0)
    slopes = (
        np.einsum("ni,np->ip", even_inputs, np.column_stack([key_errors, by_one + by_other])),
        np.einsum("ni,np->ip", odd_inputs, np.column_stack([turn_error, by_one - by_other])),
        np.einsum("n,np->p", turn_error, one - other),
        np.einsum("nk,np->kp", key_errors, one + other),
    )
    return np.concatenate([slope.ravel() for slope in slopes])


def _error(outputs: Values, targets: Values) -> Values:
    return np.where((abs(targets) == 1) & (outputs * targets > 1), 0.0, outputs - targets)
