"""A stand-in for an opponent that the learner can watch but cannot run.

Its genes are habits that show from another ship, so `adaptive` can fit them to an enemy's moves:
from a ship that spins and sprays until it meets a wall, to one that leads its aim and dodges.
"""

from arena.pilot import (
    NO_DANGER,
    Action,
    Rng,
    Senses,
    Struct,
    angle_apart,
    compiled,
    direction_of,
    enemy_bearing,
    enemy_distance,
    gene,
    lead_aim,
    open_space,
    track,
    turn_between,
    uniform,
    wall_feeler,
    worst_shot,
)

RULES = ("avoid wall", "dodge", "aim", "wander")
AVOID_WALL, DODGE, AIM, WANDER = range(len(RULES))
_SPELL = 16  # frames for which a choice between aiming and wandering holds
_FEELER = 1000.0


class Genes:
    turn_rate: float = gene(0, 25, default=12, about="Degrees that it turns in a frame, at most.")
    spin: float = gene(-1, 1, default=0, about="How much its wandering favours left turns.")
    restless: float = gene(0, 1, default=0.5, about="The share of its wandering spent turning.")
    aiming: float = gene(0, 1, default=0.5, about="The share of its time spent aiming.")
    lead: float = gene(0, 1, default=0.5, about="How far it leads its aim: 1 is exactly.")
    wobble: float = gene(0, 30, default=6, about="Degrees by which its aim strays, at most.")
    reach: float = gene(100, 1100, default=500, about="Pixels within which it aims.")
    trigger: float = gene(0, 1, default=0.5, about="How readily it fires while it aims.")
    spray: float = gene(0, 1, default=0.3, about="How readily it fires at nothing.")
    speed: float = gene(0, 20, default=6, about="The speed below which it thrusts.")
    throttle: float = gene(0, 1, default=0.6, about="The share of its thrusts that it makes.")
    caution: float = gene(0, 30, default=9, about="Frames from a wall at which it brakes.")
    dodge: float = gene(0, 150, default=0, about="The alert below which it dodges a shot.")


class Memory(Struct):
    spell_left: int
    aims: bool
    fires: bool
    stray: float  # degrees
    wander: float  # degrees a frame


@compiled
def fly(senses: Senses, genes: Genes, memory: Memory, rng: Rng) -> Action:
    if memory.spell_left == 0:
        _begin_spell(genes, memory, rng)
    memory.spell_left -= 1
    turn, thrust, rule = memory.wander, senses.speed < genes.speed, WANDER
    if memory.aims and senses.enemy_on_radar and enemy_distance(senses) < genes.reach:
        bearing = enemy_bearing(senses)
        lead = turn_between(bearing, lead_aim(senses)) * genes.lead * senses.enemy_in_view
        turn, rule = turn_between(senses.heading, bearing + lead + memory.stray), AIM
    fire = uniform(rng, 0.0, 1.0) < genes.trigger**2 if rule == AIM else memory.fires
    threat = worst_shot(senses, genes.dodge)
    if threat.alert < NO_DANGER:
        turn = turn_between(senses.heading, direction_of(-threat.miss_dx, -threat.miss_dy))
        thrust, rule = True, DODGE
    danger = genes.caution * senses.speed
    if open_space(senses) < danger and wall_feeler(senses, _FEELER, track(senses)) < danger:
        back = track(senses) + 180
        turn, thrust = turn_between(senses.heading, back), angle_apart(senses.heading, back) < 60
        rule = AVOID_WALL
    turn = min(max(turn, -genes.turn_rate), genes.turn_rate)
    return Action(turn, thrust and uniform(rng, 0.0, 1.0) < genes.throttle, fire, rule)


@compiled
def _begin_spell(genes: Genes, memory: Memory, rng: Rng) -> None:
    memory.spell_left = _SPELL
    memory.aims = uniform(rng, 0.0, 1.0) < genes.aiming
    memory.fires = uniform(rng, 0.0, 1.0) < genes.spray
    memory.stray = uniform(rng, -genes.wobble, genes.wobble)
    side = 1 if uniform(rng, -1.0, 1.0) < genes.spin else -1
    memory.wander = side * genes.turn_rate * (uniform(rng, 0.0, 1.0) < genes.restless)
