"""The expert system of the 2011 paper, with the 22 parameters of its Figure 4.

The paper names the parameters. The order of the rules and the ranges are our reconstruction.
"""

import math

from arena.pilot import (
    NO_DANGER,
    Action,
    Rng,
    Senses,
    Threat,
    angle_apart,
    compiled,
    direction_of,
    enemy_bearing,
    gene,
    lead_aim,
    open_space,
    track,
    turn_between,
    uniform,
    wall_feeler,
    wall_hides_enemy,
    worst_shot,
)
from arena.pilots._tactics import DETOUR_SPEED, FEELER_LENGTH, way_round

RULES = ("dodge now", "close wall", "dodge", "far wall", "way round", "attack", "seek", "wait")
DODGE_NOW, CLOSE_WALL, DODGE, FAR_WALL, WAY_ROUND, ATTACK, SEEK, WAIT = range(len(RULES))
NEAR_MISS = 24.0  # pixels; a shot that will pass wider is no danger. It hits within 16.


class Genes:
    """The defaults fly much as Sel does."""

    span: float = gene(0, 63, default=5)
    offset_inc: float = gene(2, 65, default=15)
    same_spread: float = gene(0, 126, default=0)
    wall_span1: float = gene(0, 63, default=15)
    wall_span2: float = gene(0, 63, default=15)
    vd_bullet_dist: float = gene(0, 189, default=60)
    d_bullet_dist: float = gene(0, 252, default=60)
    vd_dodge_bullet_angle: float = gene(54, 243, default=180)
    d_dodge_bullet_angle: float = gene(54, 243, default=180)
    close_wall_speed: float = gene(0, 47.25, default=20)
    medium_wall_speed: float = gene(0, 63, default=20)
    c_angle_before_thrust: float = gene(0, 126, default=30)
    m_angle_before_thrust: float = gene(0, 126, default=30)
    wall_avoid_angle: float = gene(0, 126, default=30)
    screen_thrust_speed: float = gene(0, 15.75, default=0)
    radar_no_thrust_speed: float = gene(0, 15.75, default=7)
    ship_error_to_shoot: float = gene(0, 31.5, default=5)
    radar_error_to_shoot: float = gene(0, 31.5, default=5)
    wall_turn_angleR: float = gene(54, 243, default=165)  # noqa: N815
    wall_turn_angleL: float = gene(54, 243, default=165)  # noqa: N815
    wall_turn_angleB: float = gene(54, 243, default=180)  # noqa: N815
    shoot_dir_rand: float = gene(0, 31.5, default=0)


@compiled
def fly(senses: Senses, genes: Genes, memory: object, rng: Rng) -> Action:
    threat = worst_shot(senses, max(genes.vd_bullet_dist, genes.d_bullet_dist), NEAR_MISS)
    exposed = threat.alert < NO_DANGER and not blocked(senses, threat, genes.span)
    if exposed and threat.alert < genes.vd_bullet_dist:
        return dodge(senses, threat, genes.vd_dodge_bullet_angle, DODGE_NOW)
    near, turn = wall_ahead(senses, genes, genes.wall_span1, genes.close_wall_speed)
    if near:
        return Action(turn, abs(turn) <= genes.c_angle_before_thrust, False, CLOSE_WALL)
    if exposed:
        return dodge(senses, threat, genes.d_dodge_bullet_angle, DODGE)
    near, turn = wall_ahead(senses, genes, genes.wall_span2, genes.medium_wall_speed)
    if near:
        return Action(turn, abs(turn) <= genes.m_angle_before_thrust, False, FAR_WALL)
    return hunt(senses, genes, rng)


@compiled
def blocked(senses: Senses, threat: Threat, span: float) -> bool:
    """Whether walls lie nearer than the shot, `span` degrees to either side of it."""
    shot = senses.shots[threat.shot]
    distance = math.sqrt(shot.dx * shot.dx + shot.dy * shot.dy)
    if open_space(senses) >= distance:
        return False
    bearing = direction_of(shot.dx, shot.dy)
    return (
        wall_feeler(senses, distance, bearing + span) < distance
        and wall_feeler(senses, distance, bearing - span) < distance
    )


@compiled
def dodge(senses: Senses, threat: Threat, angle: float, rule: int) -> Action:
    """Face `angle` from where the shot will pass: 90 is toward its source, 180 straight away."""
    shot = senses.shots[threat.shot]
    side = math.copysign(1.0, shot.vx * shot.dy - shot.vy * shot.dx)
    passing_side = direction_of(shot.vx, shot.vy) + 90 * side
    pointing_away = angle_apart(senses.heading, passing_side) > 90
    turn = turn_between(senses.heading, passing_side + angle * side)
    return Action(turn, pointing_away, False, rule)


@compiled
def wall_ahead(senses: Senses, genes: Genes, span: float, frames: float) -> tuple[bool, float]:
    """Whether a wall is under `frames` frames away, and the turn that avoids it."""
    danger = frames * senses.speed
    if senses.speed <= 1 or open_space(senses) >= danger:
        return False, 0.0
    course = track(senses)
    left = wall_feeler(senses, FEELER_LENGTH, course + span)
    right = wall_feeler(senses, FEELER_LENGTH, course - span)
    offset = -genes.wall_turn_angleL if left < right else genes.wall_turn_angleR
    if abs(left - right) <= genes.same_spread:
        offset = genes.wall_turn_angleB
    return min(left, right) < danger, turn_between(senses.heading, course + offset)


@compiled
def hunt(senses: Senses, genes: Genes, rng: Rng) -> Action:
    if not senses.enemy_on_radar:
        return Action(0.0, False, False, WAIT)
    if wall_hides_enemy(senses):
        turn = turn_between(senses.heading, way_round(senses, genes.offset_inc))
        thrust = (abs(turn) <= genes.wall_avoid_angle) & (senses.speed < DETOUR_SPEED)
        return Action(turn, thrust, False, WAY_ROUND)
    error = uniform(rng, -genes.shoot_dir_rand, genes.shoot_dir_rand)
    if senses.enemy_in_view:
        turn = turn_between(senses.heading, lead_aim(senses) + error)
        thrust = senses.speed < genes.screen_thrust_speed
        return Action(turn, thrust, abs(turn) <= genes.ship_error_to_shoot, ATTACK)
    turn = turn_between(senses.heading, enemy_bearing(senses) + error)
    thrust = senses.speed < genes.radar_no_thrust_speed
    return Action(turn, thrust, abs(turn) <= genes.radar_error_to_shoot, SEEK)
