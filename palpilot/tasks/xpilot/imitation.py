"""The weights from which `net` starts: fitted to the games of another pilot, or random.

The fit is ordinary supervised learning. It uses `einsum` rather than BLAS, whose sums differ from
one CPU to another, so that a seed gives the same start everywhere.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.hindsight import Understudy
from arena.game.setups import Setup
from arena.jit.rng import Rng
from arena.pilots.loading import Flyer, Pilot, load_flyer
from arena.pilots.net.inputs import TURN_RATE
from arena.pilots.net.layout import EVEN_COUNT
from arena.pilots.net.network import EVEN_OUTPUTS, MAX_WEIGHT, ODD_OUTPUTS, matrices
from arena.units import DEGREES_PER_HEADING
from protocol.genes import Values
from protocol.plumbing.errors import InputError

USUAL_TEACHER, NO_TEACHER = "expert", "none"
_GAMES, _FRAMES_APART = 32, 4  # frames that follow each other are too alike to teach much
_PROMPT = {"lag": 0, "jitter": 0, "every": 1, "drop": 0}  # the papers' pilots fly badly otherwise
_SPREAD = 0.2  # of a random weight
_STEPS, _BATCH, _RATE, _DECAY = 1500, 128, 0.02, 0.003
_COPYING_STEPS, _SEARCHING_STEPS = 300, 24
_LOYALTY = 2.0  # of a copy to the genes that it starts from, against the sum of its errors

_Error = Callable[[Values, Values], Values]  # the slope of a loss, by outputs and their targets


class _Examples(NamedTuple):
    """What a pilot saw, and the outputs that would act as it did, with a row for each frame."""

    inputs: Values
    turns: Values
    keys: Values  # thrust and fire

    @classmethod
    def of(cls, inputs: Any, degrees: Any, thrust: Any, fire: Any) -> Self:
        keys = np.where(np.column_stack([thrust, fire]), 1.0, -1.0)
        return cls(inputs.astype(np.float64), np.clip(degrees / TURN_RATE, -1, 1), keys)


def load_teacher(name: str | None) -> Flyer | None:
    if name is not None and name.lower() == NO_TEACHER:
        return None
    try:
        teacher = load_flyer(name or USUAL_TEACHER)
    except InputError as error:
        raise InputError(f"setting imitate: {error}") from None
    if teacher.pilot.fly is None:
        raise InputError(f"setting imitate: {name} is not a compiled pilot")
    return teacher


def start_weights(
    net: Pilot, teacher: Flyer | None, conditions: Conditions, rng: np.random.Generator
) -> Values:
    count = len(net.genes.defaults)
    if teacher is None:
        return random_weights(count, rng)
    examples = _watch(net, teacher, conditions.changed(_PROMPT), rng)
    return _descend(random_weights(count, rng), examples, _error, _STEPS, 0.0, _DECAY, rng)


def _watch(
    net: Pilot, teacher: Flyer, conditions: Conditions, rng: np.random.Generator
) -> _Examples:
    """Play the teacher's games, and show the network each moment to get its inputs."""
    games = Games(Setup(teacher.pilot, conditions, Rules()).lineup(teacher.values), _GAMES)
    games.reset(np.arange(_GAMES), rng.integers(1 << 62, size=_GAMES))
    genes, memory = (np.zeros(1, layout)[0] for layout in net.layouts)
    _, unused_rng, rows = net.address, Rng.new(), []  # asking for the address compiles it
    while not games.over.all():
        for game in np.flatnonzero(~games.over).tolist():
            state = games.pilot(game, 0)
            if state.has_seen:
                net.fly(state.senses, genes, memory, unused_rng)
                did = state.decision
                rows.append((memory.inputs.copy(), did.turn, did.thrust, did.fire))
        games.step(_FRAMES_APART)
    return _Examples.of(*map(np.array, zip(*rows, strict=True)))


def random_weights(count: int, rng: np.random.Generator) -> Values:
    values = rng.normal(0, _SPREAD, count)
    to_outputs = matrices(values)[-1]
    to_outputs *= min(1, np.sqrt(8 / to_outputs.shape[1]))  # wider networks give no larger outputs
    return values


def copy_of(seat: Understudy, moments: NDArray[Any], rng: np.random.Generator) -> Flyer:
    """That pilot, with its genes moved toward doing what the enemy did in these moments."""
    pilot, start = seat.flyer
    if not pilot.inputs:
        return Flyer(pilot, _searched_genes(seat, moments, rng))
    (_, inputs), did = seat.guess(moments), moments["did"]
    # A turn is cut to whole headings, so on average half of one more was asked for.
    turns = did["turn"] + np.sign(did["turn"]) * DEGREES_PER_HEADING / 2
    seen, pull = _Examples.of(inputs, turns, did["thrust"], did["fire"]), _LOYALTY / len(turns)
    seen.keys[~moments["fire_shows"] & ~did["fire"], 1] = np.nan
    return Flyer(pilot, _descend(start, seen, _forgiving_error, _COPYING_STEPS, start, pull, rng))


def _searched_genes(seat: Understudy, moments: NDArray[Any], rng: np.random.Generator) -> Values:
    """Rules have no gradient, but few genes."""
    from cmaes import SepCMA  # slow to import

    genes = seat.flyer.pilot.genes
    span = genes.high - genes.low
    start = (seat.flyer.values - genes.low) / span
    search = SepCMA(start.copy(), 0.15, seed=int(rng.integers(2**31)), population_size=16)

    def cost(point: Values) -> float:
        errors = seat.errors(moments, genes.within_range(genes.low + point * span))
        return float(errors.sum() + _LOYALTY * ((point - start) ** 2).sum())

    for _ in range(_SEARCHING_STEPS):
        points = [search.ask() for _ in range(search.population_size)]
        search.tell([(point, cost(point)) for point in points])
    return genes.within_range(genes.low + search.mean * span)


def _descend(
    start: Values,
    examples: _Examples,
    error: _Error,
    steps: int,
    anchor: Values | float,
    pull: float,
    rng: np.random.Generator,
) -> Values:
    """By Adam (Kingma and Ba, 2015), with a rate that falls to 0 and a pull toward the anchor."""
    values, mean, square = start.copy(), np.zeros(len(start)), np.zeros(len(start))
    for step in range(steps):
        rows = rng.integers(len(examples.turns), size=_BATCH)
        slope = _gradient(values, examples, rows, error) / _BATCH + pull * (values - anchor)
        mean += 0.1 * (slope - mean)
        square += max(0.01, 1 / (step + 1)) * (slope * slope - square)
        values -= _RATE * (1 - step / steps) * mean / (np.sqrt(square) + 1e-8)
    return np.clip(values, -MAX_WEIGHT, MAX_WEIGHT)


def _gradient(values: Values, examples: _Examples, rows: NDArray[Any], error: _Error) -> Values:
    """Subscripts: n counts examples, i inputs, p sums or pairs, and k the two keys."""
    inputs, turns, keys = (column[rows] for column in examples)
    from_even, from_odd, to_outputs = matrices(values)
    to_turn, to_keys = to_outputs[0], to_outputs[1:]
    even_inputs, odd_inputs = inputs[:, :EVEN_COUNT], inputs[:, EVEN_COUNT:]
    direct_keys, even = np.hsplit(np.einsum("ni,ip->np", even_inputs, from_even), [EVEN_OUTPUTS])
    direct_turn, odd = np.hsplit(np.einsum("ni,ip->np", odd_inputs, from_odd), [ODD_OUTPUTS])
    one, other = np.maximum(even + odd, 0), np.maximum(even - odd, 0)
    turn_error = error(direct_turn[:, 0] + np.einsum("np,p->n", one - other, to_turn), turns)
    key_errors = error(direct_keys + np.einsum("np,kp->nk", one + other, to_keys), keys)

    by_sum = np.einsum("nk,kp->np", key_errors, to_keys)
    by_difference = np.outer(turn_error, to_turn)
    by_one, by_other = (by_sum + by_difference) * (one > 0), (by_sum - by_difference) * (other > 0)
    slopes = (
        np.einsum("ni,np->ip", even_inputs, np.column_stack([key_errors, by_one + by_other])),
        np.einsum("ni,np->ip", odd_inputs, np.column_stack([turn_error, by_one - by_other])),
        np.einsum("n,np->p", turn_error, one - other),
        np.einsum("nk,np->kp", key_errors, one + other),
    )
    return np.concatenate([slope.ravel() for slope in slopes])


def _forgiving_error(outputs: Values, targets: Values) -> Values:
    """For targets that were seen from afar: some are wrong, and NaN where nothing showed."""
    errors: Values = np.nan_to_num((outputs.clip(-1, 1) - targets) / (1 + (outputs / 2) ** 2))
    return errors


def _error(outputs: Values, targets: Values) -> Values:
    """Of half the square. An output beyond a target of 1 or -1 acts rightly, so has none."""
    return np.where((abs(targets) == 1) & (outputs * targets > 1), 0.0, outputs - targets)
