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
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.structs import Single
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


def fly_for(hidden: int) -> Any:
    """`fly`, under a name of its own. Cached code of one name cannot be told apart when loaded."""
    copy = FunctionType(_fly.__code__, globals())
    copy.__qualname__ = f"fly_{hidden}"
    return compiled(copy)


def _fly(senses: Senses, genes: Any, memory: Any, rng: Rng) -> Action:
    """`genes` and `memory` are those of `declarations`."""
    foresee(senses)
    fill_inputs(senses, memory.inputs)
    dense(memory.inputs[:EVEN_COUNT], genes.from_even, memory.even)
    dense(memory.inputs[EVEN_COUNT:], genes.from_odd, memory.odd)
    turn, thrust, fire = memory.odd[TURN], memory.even[THRUST], memory.even[FIRE]
    for pair in range(len(genes.to_turn)):
        even, odd = memory.even[EVEN_OUTPUTS + pair], memory.odd[ODD_OUTPUTS + pair]
        one, other = max(even + odd, 0.0), max(even - odd, 0.0)
        turn += genes.to_turn[pair] * (one - other)
        thrust += genes.to_thrust[pair] * (one + other)
        fire += genes.to_fire[pair] * (one + other)
    action = Action(TURN_RATE * max(-1.0, min(1.0, turn)), thrust > 0, fire > 0)
    return _steadied(senses, memory.inputs, action) if is_uneven(senses.sent) else action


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
