"""A small neural network: 10 senses, 6 hidden units, and turn, thrust and fire.

palpilot run --speed 50 --set optimiser=es --set pilot=neural_pilot.py
"""

import math
from typing import Annotated

from arena.pilot import (
    NO_DANGER,
    Action,
    Row,
    Struct,
    compiled,
    dense,
    direction_of,
    enemy_bearing,
    enemy_distance,
    foresee,
    gene,
    lead_aim,
    track,
    turn_between,
    wall_feeler,
    worst_shot,
)

INPUTS, HIDDEN, OUTPUTS = 10, 6, 3
TURN, THRUST, FIRE = range(OUTPUTS)


class Genes:
    into_hidden = gene(-2, 2, count=INPUTS * HIDDEN, about="They join inputs to hidden units.")
    out_of_hidden = gene(-2, 2, count=HIDDEN * OUTPUTS, about="They join those to the outputs.")


class Memory(Struct):
    hidden: Annotated[Row[float], HIDDEN]
    outputs: Annotated[Row[float], OUTPUTS]


@compiled
def look(senses):
    """Each input lies between about -1 and 1. Angles are turns from the nose."""
    aim = lead_aim(senses) if senses.enemy_in_view else enemy_bearing(senses)
    to_aim = turn_between(senses.heading, aim) * senses.enemy_on_radar
    course = track(senses)
    to_brake = turn_between(senses.heading, course + 180)
    wall = max(0.0, 1 - wall_feeler(senses, 600.0, course) / (30 * senses.speed + 1))
    threat = worst_shot(senses, 150.0, 24.0)
    danger = 1.0 if threat.alert < NO_DANGER else 0.0
    to_dodge = turn_between(senses.heading, direction_of(-threat.miss_dx, -threat.miss_dy))
    return (
        1.0,
        softsign(to_aim / 15),
        softsign(abs(to_aim) / 15),
        enemy_distance(senses) / 1000,
        senses.speed / 10,
        wall,
        4 * wall * softsign(to_brake / 15),
        math.cos(math.radians(to_brake)) * senses.speed / 10,
        danger,
        danger * softsign(to_dodge / 15),
    )


@compiled
def softsign(x):
    return x / (1 + abs(x))


@compiled
def fly(senses, genes, memory, rng):
    foresee(senses)
    dense(look(senses), genes.into_hidden, memory.hidden)
    for unit in range(HIDDEN):
        memory.hidden[unit] = softsign(memory.hidden[unit])
    dense(memory.hidden, genes.out_of_hidden, memory.outputs)
    outputs = memory.outputs
    return Action(turn=15 * outputs[TURN], thrust=outputs[THRUST] > 0, fire=outputs[FIRE] > 0)
