"""Practice: trials in which `net` acts a little at random, and notes which way each weight helped.

A trial's fitness is one noisy number, but its frames are nearly 2,000 small experiments. A second
network, the critic, foretells the reward to come. Wherever it is surprised, the choices of the
frames just before get the credit. This is an actor-critic with eligibility traces (Sutton and
Barto, 2018, section 13.6), whose weights stay fixed through a trial.
"""

from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import DEATH_FRAMES, KILL_POINTS
from arena.game.fitness import Measures
from arena.game.scoring import Tally
from arena.game.setups import Setup
from arena.game.trials import Seeds, play
from arena.jit.compiling import kernel
from arena.jit.pointers import addresses_of, at_address
from arena.jit.rng import Rng, below
from arena.jit.structs import Row, Single, Struct, record, single, zeros
from arena.pilot import Action, Senses, foresee
from arena.pilots.loading import Pilot, load_net
from arena.pilots.net import network
from arena.pilots.net.inputs import TURN_RATE, fill_inputs
from arena.pilots.net.network import Outputs, action_of, add_slopes, outputs_of
from arena.units import DEGREES_PER_HEADING
from protocol.genes import Values

_CRITIC_UNITS = 28  # whose sums just fill the lanes of `dense`
_NOISE = 0.3  # the scale of the logistic noise on each output
_DISCOUNT, _TRACE_DECAY = 0.98, 0.93  # for each frame: gamma and lambda
_TURN_STEP = DEGREES_PER_HEADING / TURN_RATE  # of the output, from one possible turn to the next
_MOST_STEPS = int(1 / _TURN_STEP)
_FAR = 1e6

# Tables, rounded, since maths libraries differ in the last place.
_LEVELS, _REACH = 1024, 8.0
_SHARES = (np.arange(_LEVELS) + 0.5) / _LEVELS
_QUANTILES = np.round(_NOISE * np.log(_SHARES / (1 - _SHARES)), 6)
_TANH = np.round(np.tanh(_REACH * (_SHARES - 0.5)), 6)


class Notes(Struct):
    """What a ship keeps from one frame to the next, through all the lives of a trial."""

    rate: float  # the fitness that a frame on the clock usually earns
    slopes_address: int  # of its trial's row
    reward: float  # in kills, so far
    value: float  # that the critic foretold in the last frame


class _Slope(Struct, unit=4):
    value: Single


_tally_at, _slope_in = at_address(Tally), at_address(_Slope)


def practise(
    setup: Setup, values: Values, seeds: Seeds, usual_fitness: float, threads: int
) -> tuple[Measures, NDArray[Any]]:
    """The trials' measures, and a row of slopes for each: of the genes, and then of the critic.

    A row of `values` has the genes, and then what the critic has learned, if anything.
    """
    setup, hidden = copy(setup), 2 * setup.pilot.layouts[0]["to_turn"].shape[0]
    setup.pilot, first_critic, places = _practising(hidden)
    slopes = zeros((len(seeds), places[-1] + 1), np.float32)
    records = np.zeros(len(seeds), setup.pilot.gene_record)
    records["notes"]["rate"] = usual_fitness / setup.rules.frames
    records["notes"]["slopes_address"] = addresses_of(slopes)
    rows = records.view(np.float64).reshape(len(seeds), -1)
    rows[:, : values.shape[1]] = values
    rows[:, len(places) - len(first_critic) : len(places)] += first_critic
    return play(setup, rows, seeds, threads), slopes[:, places]


@cache
def _practising(hidden: int) -> tuple[Pilot, Values, NDArray[np.intp]]:
    """The pilot, its critic's first weights, and the place of each weight's slope in a row."""
    actor, critic = load_net(hidden), load_net(_CRITIC_UNITS)
    actors, critics = (network.places_of_slopes(len(net.genes.low)) for net in (actor, critic))
    # All that must outlast a life lies among its genes, since its memory is wiped for each.
    fields = [("actor", actor.layouts[0]), ("critic", critic.layouts[0]), ("notes", Notes.dtype)]
    traces = [("actor_trace", actors[-1] + 1), ("critic_trace", critics[-1] + 1)]
    rows = [(name, (np.float32, (size,))) for name, size in traces]
    genes = record([*fields, ("sums", critic.memory), *rows])
    pilot = replace(actor, fly=network.fly_for(hidden, _practise), gene_record=genes)
    first_critic = np.random.default_rng(0).uniform(-0.1, 0.1, len(critics))
    return pilot, first_critic, np.append(actors, actors[-1] + 1 + critics)


def _practise(senses: Senses, genes: Any, memory: Any, rng: Rng) -> Action:
    foresee(senses)
    inputs = memory.inputs
    fill_inputs(senses, inputs)
    wanted = outputs_of(inputs, genes.actor, memory)
    value = outputs_of(inputs, genes.critic, genes.sums).thrust
    surprise = _surprise(senses, genes.notes, value)
    first = _credit(genes.actor_trace, surprise, genes.notes.slopes_address)
    _credit(genes.critic_trace, surprise, first)
    turn, by_turn = _try_turn(wanted.turn, rng)
    (thrust, by_thrust), (fire, by_fire) = _try_key(wanted.thrust, rng), _try_key(wanted.fire, rng)
    by = Outputs(by_turn, by_thrust, by_fire * (senses.gun_wait == 0))
    add_slopes(inputs, genes.actor, memory, by, genes.actor_trace)
    add_slopes(inputs, genes.critic, genes.sums, Outputs(0.0, 1.0, 0.0), genes.critic_trace)
    return action_of(senses, inputs, Outputs(turn, thrust, fire))


@kernel
def _surprise(senses: Senses, notes: Notes, value: float) -> float:
    """The temporal-difference error. Time on the clock costs what it would usually have earned."""
    tally, frame = _tally_at(senses.tally_address), senses.sent.frame
    cost = notes.rate * (frame + DEATH_FRAMES * tally.deaths) - frame
    reward = tally.kills - cost * (1 / KILL_POINTS)
    surprise = reward - notes.reward + _DISCOUNT * value - notes.value
    notes.reward, notes.value = reward, value
    return surprise


@kernel
def _credit(trace: Row[float], surprise: float, address: int) -> int:
    """Add to the slopes at that address, and let the trace fade. Returns the address after them."""
    for index in range(len(trace)):
        _slope_in(address, index).value += single(surprise) * trace[index]
        trace[index] *= single(_DISCOUNT * _TRACE_DECAY)
    return address + 4 * len(trace)


@kernel
def _try_turn(wanted: float, rng: Rng) -> tuple[float, float]:
    """An output with noise, and how the chance of the turn that it makes grows with `wanted`."""
    tried = wanted + _QUANTILES[below(rng, _LEVELS)]
    steps = int(max(-1.0, min(1.0, tried)) * (1 / _TURN_STEP))
    low = (steps - (steps <= 0)) * _TURN_STEP if steps > -_MOST_STEPS else -_FAR
    high = (steps + (steps >= 0)) * _TURN_STEP if steps < _MOST_STEPS else _FAR
    return tried, _edge(low - wanted) + _edge(high - wanted)


@kernel
def _try_key(wanted: float, rng: Rng) -> tuple[float, float]:
    tried = wanted + _QUANTILES[below(rng, _LEVELS)]
    return tried, _edge(-wanted) + _edge(_FAR if tried > 0 else -_FAR)


@kernel
def _edge(offset: float) -> float:
    """A range's two edges sum to the slope of the log of its chance, but for a factor."""
    level = (offset * (0.5 / (_NOISE * _REACH)) + 0.5) * _LEVELS
    return float(_TANH[int(max(0.0, min(_LEVELS - 1.0, level)))])
