"""The network: one hidden layer, and direct weights from the inputs to the outputs.

It is built to act alike in a mirror image of the game, so it need not learn left and right
apart. Its hidden units come in pairs that share their weights. Where `even` and `odd` are the
weighted sums of the even and the odd inputs, a pair is relu(even + odd) and relu(even - odd), and
a mirror swaps the two. Their sum drives thrust and fire, and their difference drives the turn.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.structs import Single, single
from arena.pilot import Action, Rng, Row, Senses, Struct, compiled, dense, foresee, gene
from arena.pilots.net.inputs import TURN_RATE, fill_inputs
from arena.pilots.net.layout import EVEN_COUNT, INPUT_COUNT, ODD_COUNT, Input
from arena.senses.commands import command_of, is_uneven
from arena.units import DEGREES_PER_HEADING

MAX_WEIGHT = 4.0
# The mean product of each two inputs in duels, for the optimiser. A test measures them anew.
MOMENTS = Path(__file__).with_name("moments.json")
# The sums of the pairs come after these direct sums.
THRUST, FIRE, EVEN_OUTPUTS = 0, 1, 2
TURN, ODD_OUTPUTS = 0, 1
_AIM_TURN, _RISK = int(Input.AIM_TURN), int(Input.RISK_COASTING)
_AIMING_FRAMES = 4  # before the gun is ready
_SAFE = 0.3  # below this risk of being hit, a turn away from the aim is taken for no dodge


class Outputs(NamedTuple):
    turn: float  # 1 for a full turn to the left
    thrust: float  # on above 0
    fire: float


def declarations(hidden: int) -> tuple[type, type[Struct]]:
    """The Genes and the Memory of a network with this many hidden units."""
    pairs = hidden // 2

    moments = json.loads(MOMENTS.read_text())

    def weights(count: int, about: str, inputs: str = "") -> object:
        row = gene(-MAX_WEIGHT, MAX_WEIGHT, bits=8, count=count, about=about)
        return replace(row, moments=np.array(moments[inputs])) if inputs else row

    class Genes:
        from_even = weights(
            EVEN_COUNT * (EVEN_OUTPUTS + pairs),
            "They weigh the inputs that a mirror leaves alone, such as the enemy's distance.",
            "even",
        )
        from_odd = weights(
            ODD_COUNT * (ODD_OUTPUTS + pairs),
            "They weigh the inputs that tell left from right, such as the turn to aim.",
            "odd",
        )
        to_turn = weights(pairs, "Each says how far a pair of hidden units turns the ship.")
        to_thrust = weights(pairs, "Each says how much a pair of hidden units calls for thrust.")
        to_fire = weights(pairs, "Each says how much a pair of hidden units calls for a shot.")

    class Memory(Struct):
        inputs: Annotated[Row[Single], INPUT_COUNT]
        even: Annotated[Row[float], EVEN_OUTPUTS + pairs]
        odd: Annotated[Row[float], ODD_OUTPUTS + pairs]

    return Genes, Memory


def fly_for(hidden: int, fly: Any = None) -> Any:
    """`fly`, under a name of its own. Cached code of one name cannot be told apart when loaded."""
    fly = fly or _fly
    copy = FunctionType(fly.__code__, fly.__globals__)
    copy.__qualname__ = f"{fly.__name__}_{hidden}"
    return compiled(copy)


def _fly(senses: Senses, genes: Any, memory: Any, rng: Rng) -> Action:
    """`genes` and `memory` are those of `declarations`."""
    foresee(senses)
    fill_inputs(senses, memory.inputs)
    return action_of(senses, memory.inputs, outputs_of(memory.inputs, genes, memory))


@compiled
def outputs_of(inputs: Any, weights: Any, sums: Any) -> Outputs:
    """It leaves the weighted sums in `sums.even` and `sums.odd`."""
    dense(inputs[:EVEN_COUNT], weights.from_even, sums.even)
    dense(inputs[EVEN_COUNT:], weights.from_odd, sums.odd)
    turn, thrust, fire = sums.odd[TURN], sums.even[THRUST], sums.even[FIRE]
    for pair in range(len(weights.to_turn)):
        one, other = _units_of(sums, pair)
        turn += weights.to_turn[pair] * (one - other)
        thrust += weights.to_thrust[pair] * (one + other)
        fire += weights.to_fire[pair] * (one + other)
    return Outputs(turn, thrust, fire)


@kernel
def _units_of(sums: Any, pair: int) -> tuple[float, float]:
    even, odd = sums.even[EVEN_OUTPUTS + pair], sums.odd[ODD_OUTPUTS + pair]
    return max(even + odd, 0.0), max(even - odd, 0.0)


@kernel
def add_slopes(
    inputs: Row[float], weights: Any, sums: Any, by: Outputs, slopes: Row[float]
) -> None:
    """Back-propagate from the slopes of something `by` the outputs, just after `outputs_of`.

    `slopes` is laid out as `places_of_slopes` says. The sums give way to their own slopes.
    """
    pairs = len(weights.to_turn)
    for pair in range(pairs):
        (one, other), place = _units_of(sums, pair), len(sums.even) * INPUT_COUNT + pair
        slopes[place] += by.turn * (one - other)
        slopes[place + pairs] += by.thrust * (one + other)
        slopes[place + 2 * pairs] += by.fire * (one + other)
        by_sum = by.thrust * weights.to_thrust[pair] + by.fire * weights.to_fire[pair]
        by_difference = by.turn * weights.to_turn[pair]
        by_one = (by_sum + by_difference) * (one > 0)
        by_other = (by_sum - by_difference) * (other > 0)
        sums.even[EVEN_OUTPUTS + pair] = by_one + by_other
        sums.odd[ODD_OUTPUTS + pair] = by_one - by_other
    sums.odd[TURN], sums.even[THRUST], sums.even[FIRE] = by
    for column in range(len(sums.even)):
        even, odd = single(sums.even[column]), single(sums.odd[min(column, len(sums.odd) - 1)])
        for index in range(INPUT_COUNT):
            slopes[column * INPUT_COUNT + index] += inputs[index] * (
                even if index < EVEN_COUNT else odd
            )


def places_of_slopes(count: int) -> NDArray[np.intp]:
    """Of each weight's. They lie by sum and then by input, where they fill whole vectors."""
    from_even, _, to_outputs = matrices(np.arange(count))
    table = np.arange(from_even.shape[1] * INPUT_COUNT).reshape(-1, INPUT_COUNT).T
    parts = table[:EVEN_COUNT], table[EVEN_COUNT:, :-1], table.size + np.arange(to_outputs.size)
    return np.concatenate([part.ravel() for part in parts])


@kernel
def action_of(senses: Senses, inputs: Row[float], outputs: Outputs) -> Action:
    turn, thrust, fire = outputs
    action = Action(TURN_RATE * max(-1.0, min(1.0, turn)), thrust > 0, fire > 0)
    return _steadied(senses, inputs, action) if is_uneven(senses.sent) else action


@kernel
def _steadied(senses: Senses, inputs: Row[float], action: Action) -> Action:
    """The action for a link on which a command may be late or lost, or the next frame missed.

    A network learns to sweep its nose at full rate, and to fire in the one frame that is right.
    That frame cannot be picked on such a link, so the nose stops on its aim. And the fire key stays
    down for one more frame, in case the next command overtakes the one that shoots.
    """
    turn, aim = action.turn, TURN_RATE * inputs[_AIM_TURN]
    is_aiming = senses.enemy_in_view and senses.gun_wait <= _AIMING_FRAMES and abs(aim) < TURN_RATE
    if is_aiming and (turn * aim > 0 or inputs[_RISK] < _SAFE):
        turn = aim + math.copysign(0.5 * DEGREES_PER_HEADING, aim)  # a turn is rounded down
    has_shot = command_of(senses.sent, senses.sent.frame - 1).shoots and senses.gun_wait > 0
    return Action(turn, action.thrust, action.fire or has_shot)


def matrices(values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Views of flat values. The first two have a row for each input; the last, for each output."""
    direct = EVEN_COUNT * EVEN_OUTPUTS + ODD_COUNT * ODD_OUTPUTS
    pairs = (len(values) - direct) // (INPUT_COUNT + EVEN_OUTPUTS + ODD_OUTPUTS)
    ends = np.cumsum([EVEN_COUNT * (EVEN_OUTPUTS + pairs), ODD_COUNT * (ODD_OUTPUTS + pairs)])
    from_even, from_odd, to_outputs = np.split(values, ends)
    return (
        from_even.reshape(EVEN_COUNT, -1),
        from_odd.reshape(ODD_COUNT, -1),
        to_outputs.reshape(-1, pairs),
    )


def places_of_inputs(count: int) -> dict[str, NDArray[np.intp]]:
    """Which of a network's `count` values carry each input."""
    from_even, from_odd, _ = matrices(np.arange(count))
    rows = (*from_even, *from_odd)
    return {name.name.lower().replace("_", " "): rows[name] for name in Input}
