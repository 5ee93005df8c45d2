"""A small neural network: 10 senses, 6 hidden units, and turn, thrust and fire.

palpilot run --speed 50 --set pilot=neural_pilot.py
"""

import math
from typing import Annotated

from arena.pilot import (
    NO_DANGER,
    Action,
    Row,
    Struct,
    compiled,
    direction_of,
    enemy_bearing,
    enemy_distance,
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
    into_hidden = gene(-2, 2, count=HIDDEN * INPUTS)
    out_of_hidden = gene(-2, 2, count=OUTPUTS * HIDDEN)


class Memory(Struct):
    hidden: Annotated[Row[float], HIDDEN]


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
def weighted_sum(weights, row, values):
    total = 0.0
    for index in range(len(values)):
        total += weights[row * len(values) + index] * values[index]
    return total


@compiled
def fly(senses, genes, memory, rng):
    inputs = look(senses)
    for unit in range(HIDDEN):
        memory.hidden[unit] = softsign(weighted_sum(genes.into_hidden, unit, inputs))
    return Action(
        turn=15 * weighted_sum(genes.out_of_hidden, TURN, memory.hidden),
        thrust=weighted_sum(genes.out_of_hidden, THRUST, memory.hidden) > 0,
        fire=weighted_sum(genes.out_of_hidden, FIRE, memory.hidden) > 0,
    )
