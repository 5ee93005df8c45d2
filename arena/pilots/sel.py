"""Sel, the hand-written opponent of the 2011 paper. Its genes are its style."""

from arena.pilot import (
    NO_DANGER,
    Action,
    Rng,
    Senses,
    angle_apart,
    compiled,
    direction_of,
    enemy_bearing,
    gene,
    lead_aim,
    track,
    turn_between,
    uniform,
    worst_shot,
)
from arena.pilots._tactics import DETOUR_SPEED, feel_ahead, way_round

RULES = ("dodge", "way round", "attack", "chase", "seek", "wait", "avoid wall")
DODGE, WAY_ROUND, ATTACK, CHASE, SEEK, WAIT, AVOID_WALL = range(len(RULES))
SPREAD = 15.0


class Genes:
    dodge_alert: float = gene(
        0,
        189,
        default=60,
        about="It dodges a shot whose alert is below this, so a higher value dodges sooner.",
    )
    aim_error: float = gene(
        0, 31.5, default=5, about="It fires when its nose is within this many degrees of its aim."
    )
    cruise_speed: float = gene(
        0,
        21,
        default=7,
        about="It coasts below this speed when it drifts toward an enemy that is out of view.",
    )
    seek_error: float = gene(
        0,
        31.5,
        default=10,
        about="Its turns toward an enemy out of view are off by up to this many degrees.",
    )
    wall_frames: float = gene(
        0, 63, default=20, about="It starts to brake when a wall is this many frames ahead."
    )
    wall_thrust_angle: float = gene(
        0,
        126,
        default=30,
        about="It brakes once its nose is within this many degrees of the way to brake.",
    )


@compiled
def fly(senses: Senses, genes: Genes, memory: object, rng: Rng) -> Action:
    action = fight(senses, genes, rng)
    near, left, right = feel_ahead(senses, SPREAD, genes.wall_frames, 0.0)
    if not near:
        return action
    toward_freer_side = SPREAD * (int(right > left) - int(left > right))
    turn = turn_between(senses.heading, track(senses) + 180 + toward_freer_side)
    thrust = action.thrust | (abs(turn) <= genes.wall_thrust_angle)
    return Action(turn, thrust, action.fire, AVOID_WALL)


@compiled
def fight(senses: Senses, genes: Genes, rng: Rng) -> Action:
    threat = worst_shot(senses, genes.dodge_alert)
    if threat.alert < NO_DANGER:
        away = direction_of(-threat.miss_dx, -threat.miss_dy)
        return Action(turn_between(senses.heading, away), True, False, DODGE)
    detour = way_round(senses, SPREAD)
    if detour is not None:
        turn = turn_between(senses.heading, detour)
        return Action(turn, senses.speed < DETOUR_SPEED, False, WAY_ROUND)
    if senses.enemy_in_view:
        turn = turn_between(senses.heading, lead_aim(senses))
        return Action(turn, False, abs(turn) <= genes.aim_error, ATTACK)
    if not senses.enemy_on_radar:
        return Action(0.0, False, False, WAIT)
    bearing = enemy_bearing(senses)
    if angle_apart(senses.heading, bearing) <= genes.aim_error:
        course = track(senses)
        drift = turn_between(bearing, course)
        cruising = (abs(drift) <= SPREAD) & (senses.speed < genes.cruise_speed)
        return Action(turn_between(senses.heading, course + drift), not cruising, True, CHASE)
    error = uniform(rng, -genes.seek_error, genes.seek_error)
    return Action(turn_between(senses.heading, bearing + error), False, False, SEEK)
