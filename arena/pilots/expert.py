"""The expert system of the 2011 paper, with the 22 parameters of its Figure 4.

The paper names the parameters. The order of the rules and the ranges are our reconstruction.
"""
# ruff: noqa: N815

import math
from typing import Any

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
    worst_shot,
)
from arena.pilots._tactics import DETOUR_SPEED, feel_ahead, way_round

RULES = ("dodge now", "close wall", "dodge", "far wall", "way round", "attack", "seek", "wait")
DODGE_NOW, CLOSE_WALL, DODGE, FAR_WALL, WAY_ROUND, ATTACK, SEEK, WAIT = range(len(RULES))
NEAR_MISS = 24.0  # pixels; a shot that will pass wider is no danger. It hits within 16.


def _feeler_span(wall: str) -> Any:
    about = f"It feels for a {wall} wall this many degrees to either side of its track."
    return gene(0, 63, default=15, about=about)


def _dodge_alert(high: float, when: str) -> Any:
    return gene(0, high, default=60, about=f"It dodges a shot whose alert is below this{when}.")


def _dodge_angle(dodge: str) -> Any:
    about = f"In {dodge} dodge, it faces this many degrees from where the shot will pass."
    return gene(54, 243, default=180, about=about)


def _thrust_angle(when: str) -> Any:
    about = f"{when}, it thrusts once this many degrees of its turn are left."
    return gene(0, 126, default=30, about=about)


def _thrust_speed(default: float, where: str) -> Any:
    about = f"With the enemy {where}, it thrusts while it is slower than this."
    return gene(0, 15.75, default=default, about=about)


def _aim_error(where: str) -> Any:
    about = f"It fires at an enemy {where} when its aim is within this many degrees."
    return gene(0, 31.5, default=5, about=about)


def _wall_turn(default: float, wall: str, way: str) -> Any:
    return gene(54, 243, default=default, about=f"With a wall {wall}, it faces {way} its track.")


class Genes:
    """The defaults fly much as Sel does."""

    span: float = gene(
        0,
        63,
        default=5,
        about="It ignores a shot when walls shield it this many degrees to either side.",
    )
    offset_inc: float = gene(
        2, 65, default=15, about="It looks for a way round a wall in steps of this many degrees."
    )
    same_spread: float = gene(
        0,
        126,
        default=0,
        about="Two wall distances that differ by at most this many pixels count as equal.",
    )
    wall_span1: float = _feeler_span("close")
    wall_span2: float = _feeler_span("far")
    vd_bullet_dist: float = _dodge_alert(189, " before it minds any wall")
    d_bullet_dist: float = _dodge_alert(252, ", unless a wall is close")
    vd_dodge_bullet_angle: float = _dodge_angle("an urgent")
    d_dodge_bullet_angle: float = _dodge_angle("any other")
    close_wall_speed: float = gene(
        0,
        47.25,
        default=20,
        about="A wall counts as close when it is under this many frames ahead.",
    )
    medium_wall_speed: float = gene(
        0, 63, default=20, about="It turns from a far wall that is under this many frames ahead."
    )
    c_angle_before_thrust: float = _thrust_angle("At a close wall")
    m_angle_before_thrust: float = _thrust_angle("At a far wall")
    wall_avoid_angle: float = _thrust_angle("Going round a wall")
    screen_thrust_speed: float = _thrust_speed(0, "in view")
    radar_no_thrust_speed: float = _thrust_speed(7, "only on the radar")
    ship_error_to_shoot: float = _aim_error("in view")
    radar_error_to_shoot: float = _aim_error("on the radar")
    wall_turn_angleR: float = _wall_turn(165, "nearer on the right", "this many degrees left of")
    wall_turn_angleL: float = _wall_turn(165, "nearer on the left", "this many degrees right of")
    wall_turn_angleB: float = _wall_turn(180, "equally near on both sides", "this far from")
    shoot_dir_rand: float = gene(
        0, 31.5, default=0, about="It adds a random error of up to this many degrees to its aim."
    )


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
    near, left, right = feel_ahead(senses, span, frames, genes.same_spread)
    if not near:
        return False, 0.0
    offset = -genes.wall_turn_angleL if left < right else genes.wall_turn_angleR
    if abs(left - right) <= genes.same_spread:
        offset = genes.wall_turn_angleB
    return True, turn_between(senses.heading, track(senses) + offset)


@compiled
def hunt(senses: Senses, genes: Genes, rng: Rng) -> Action:
    if not senses.enemy_on_radar:
        return Action(0.0, False, False, WAIT)
    detour = way_round(senses, genes.offset_inc)
    if detour is not None:
        turn = turn_between(senses.heading, detour)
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
