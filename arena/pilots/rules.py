"""The 16 prioritised rules of Parker, Doherty and Parker (2005), section 3.

A gene is one rule's 14 bits: 5 of priority, 4 of degrees, fire, thrust, and 3 that say how to
steer. The paper leaves the distances and the steering codes partly open; docs/results/papers.md
has ours.
"""

import math
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from arena.pilot import (
    Action,
    Rng,
    Row,
    Senses,
    Struct,
    below,
    bits,
    compiled,
    direction_of,
    enemy_distance,
    lead_aim,
    open_space,
    track,
    turn_between,
    unit_vector,
    wall_feeler,
)
from arena.units import BLOCK_PIXELS
from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.models import AnyCase, Strict

ANTECEDENTS = (
    "wall very close",
    "wall somewhat close",
    "wall at a moderate distance",
    "wall and shot",
    "wall and closing enemy",
    "wall and enemy not closing",
    "shot very close",
    "shot and close enemy",
    "shot and far enemy",
    "enemy close",
    "enemy far",
    "corner clockwise",
    "corner anticlockwise",
    "all clear",
    "wall to the left",
    "wall to the right",
)
RULES = (*ANTECEDENTS, "drift")
DRIFT = len(ANTECEDENTS)

VERY_CLOSE, CLOSE, SIGHT = 50.0, 100.0, 150.0  # pixels
NEAR_MISS = 50.0  # a shot that will pass wider is not incoming

# What each rule steers by, and what its last three bits then mean.
WALL, SHOT, ENEMY, NOTHING = range(4)
SUBJECTS = (
    *(WALL, WALL, WALL, SHOT, ENEMY, ENEMY),
    *(SHOT, SHOT, SHOT, ENEMY, ENEMY),
    *(WALL, WALL, NOTHING, NOTHING, NOTHING),
)
PLAIN, EASIER, TOWARD, AWAY = range(4)  # the first two of the bits; the last picks a side
_TURNS = ("turn left", "turn right")
STEERING = {
    WALL: (
        *_TURNS,
        *["turn the easier way"] * 2,
        *(f"face along the wall, to the {side}" for side in ("left", "right")),
        *["face away from the wall"] * 2,
    ),
    NOTHING: _TURNS * 4,
} | {
    subject: (
        *_TURNS * 2,
        *(f"face {side} of {goal}" for goal in goals for side in ("left", "right")),
    )
    for subject, goals in {
        SHOT: ("the shot", "straight away from the shot"),
        ENEMY: ("the enemy", "straight away from the enemy"),
    }.items()
}


class Genes:
    rules: Row[int] = bits(
        14,
        count=len(ANTECEDENTS),
        about="Each is one rule: its priority, how it turns, and whether it thrusts and fires.",
    )


class Memory(Struct):
    saw_wall: bool  # in the last frame
    wall_side: float


class Sighting(NamedTuple):
    distance: float  # SIGHT or more if there is nothing to see
    direction: float


class Consequent(NamedTuple):
    priority: int
    degrees: int
    fire: bool
    thrust: bool
    steering: int


@compiled
def unpack(word: int) -> Consequent:
    return Consequent(word >> 9, word >> 5 & 15, word & 16 != 0, word & 8 != 0, word & 7)


@compiled
def fly(senses: Senses, genes: Genes, memory: Memory, rng: Rng) -> Action:
    wall, shot = wall_ahead(senses, memory), incoming_shot(senses)
    rule = winner(antecedents(senses, memory, wall, shot), genes, rng)
    memory.saw_wall, memory.wall_side = wall.distance < SIGHT, wall.direction
    at_rest = senses.speed == 0
    if rule == DRIFT:
        return Action(0.0, at_rest, False, DRIFT)
    then, subject = unpack(genes.rules[rule]), SUBJECTS[rule]
    way, side = then.steering >> 1, -1.0 if then.steering & 1 else 1.0
    turn = side * then.degrees
    if subject == WALL and way == EASIER:
        turn = math.copysign(then.degrees, turn_between(wall.direction, senses.heading))
    elif subject == WALL and way >= TOWARD:
        turn = turn_between(senses.heading, wall.direction + (180 if way == AWAY else 90 * side))
    elif subject != NOTHING and way >= TOWARD:
        target = shot.direction if subject == SHOT else lead_aim(senses)
        turn = turn_between(senses.heading, target + 180 * (way == AWAY) + turn)
    return Action(turn, then.thrust | at_rest, then.fire, rule)


@compiled
def antecedents(senses: Senses, memory: Memory, wall: Sighting, shot: Sighting) -> tuple[bool, ...]:
    """Whether each of the antecedents holds."""
    walled, shot_at = wall.distance < SIGHT, shot.distance < SIGHT
    enemy = enemy_distance(senses) if senses.enemy_in_view else SIGHT
    enemy_close, enemy_far = enemy < CLOSE, CLOSE <= enemy < SIGHT
    gain_x, gain_y = senses.vx - senses.enemy_vx, senses.vy - senses.enemy_vy
    closing = senses.enemy_dx * gain_x + senses.enemy_dy * gain_y > 0
    corner = turn_between(memory.wall_side, wall.direction) if walled and memory.saw_wall else 0.0
    hemmed_in = open_space(senses) < SIGHT
    left = hemmed_in and wall_feeler(senses, SIGHT, senses.heading + 90) < SIGHT
    right = hemmed_in and wall_feeler(senses, SIGHT, senses.heading - 90) < SIGHT
    return (
        wall.distance < VERY_CLOSE,
        VERY_CLOSE <= wall.distance < CLOSE,
        CLOSE <= wall.distance < SIGHT,
        walled and shot_at,
        walled and enemy_close and closing,
        walled and enemy_close and not closing,
        shot.distance < CLOSE,
        shot_at and enemy_close,
        shot_at and enemy_far,
        enemy_close,
        enemy_far,
        corner == -90,
        corner == 90,
        not (walled or left or right or shot_at or enemy < SIGHT),
        left,
        right,
    )


@compiled
def winner(holds: tuple[bool, ...], genes: Genes, rng: Rng) -> int:
    """The rule of highest priority among those that hold. Each of a tie is equally likely."""
    best, highest, tied = DRIFT, -1, 0
    for rule in range(len(holds)):
        if holds[rule]:
            priority = unpack(genes.rules[rule]).priority
            if priority > highest:
                best, highest, tied = rule, priority, 1
            elif priority == highest:
                tied += 1
                best = rule if below(rng, tied) == 0 else best
    return best


@compiled
def wall_ahead(senses: Senses, memory: Memory) -> Sighting:
    """The wall on the track. Its direction is the one that meets its face squarely."""
    if senses.speed == 0 or open_space(senses) >= SIGHT:
        return Sighting(SIGHT, 0.0)
    course = track(senses)
    distance = wall_feeler(senses, SIGHT, course)
    cosine, sine = unit_vector(course)
    upright, level = 0.0 if cosine > 0 else 180.0, 90.0 if sine > 0 else -90.0
    off_upright, off_level = (
        off_grid(senses.x, cosine, distance),
        off_grid(senses.y, sine, distance),
    )
    # Where two blocks join, the feeler ends on both grid lines, and the wall is the same as before.
    at_joint = max(off_upright, off_level) < 1
    if at_joint and memory.saw_wall and memory.wall_side in (upright, level):
        return Sighting(distance, memory.wall_side)
    return Sighting(distance, upright if off_upright < off_level else level)


@compiled
def off_grid(start: float, step: float, distance: float) -> float:
    """How far along a feeler its tip is from the nearest edge of a block, on one axis."""
    within = (int(start) + 0.5 + step * distance) % BLOCK_PIXELS
    return min(within, BLOCK_PIXELS - within) / max(abs(step), 1e-9)


@compiled
def incoming_shot(senses: Senses) -> Sighting:
    nearest = Sighting(SIGHT, 0.0)
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        if shot.dx * shot.vx + shot.dy * shot.vy < 0:
            distance = math.sqrt(shot.dx * shot.dx + shot.dy * shot.dy)
            speed = math.sqrt(shot.vx * shot.vx + shot.vy * shot.vy)
            on_target = abs(shot.dx * shot.vy - shot.dy * shot.vx) < NEAR_MISS * speed
            if on_target and distance < nearest.distance:
                nearest = Sighting(distance, direction_of(shot.dx, shot.dy))
    return nearest


class _Line(Strict):
    """One rule in a champion file."""

    priority: int = Field(ge=0, le=31)
    steer: Annotated[str, AnyCase]
    degrees: int = Field(ge=0, le=15)
    thrust: bool
    fire: bool


def to_table(genes: dict[str, Any]) -> dict[str, Any]:
    """The rules by falling priority."""
    lines = {}
    for name, subject, gene in zip(ANTECEDENTS, SUBJECTS, genes["rules"], strict=True):
        then = getattr(unpack, "py_func", unpack)(gene)._asdict()
        lines[name] = _Line(steer=STEERING[subject][then.pop("steering")], **then).model_dump()
    return dict(sorted(lines.items(), key=lambda named: -named[1]["priority"]))


def from_table(table: dict[str, Any]) -> dict[str, Any]:
    try:
        lines = TypeAdapter(dict[Annotated[str, AnyCase], _Line]).validate_python(table)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    if odd := sorted(lines.keys() ^ set(ANTECEDENTS)):
        raise InputError(f"the rule {odd[0]!r} is {'unknown' if odd[0] in lines else 'missing'}")
    if len(lines) < len(table):
        raise InputError("a rule is given twice")
    genes = []
    for name, subject in zip(ANTECEDENTS, SUBJECTS, strict=True):
        line, ways = lines[name], STEERING[subject]
        if line.steer not in ways:
            choices = "; ".join(dict.fromkeys(ways))
            raise InputError(f"{name}.steer is one of: {choices}; not {line.steer!r}")
        keys = line.fire << 4 | line.thrust << 3
        genes.append(line.priority << 9 | line.degrees << 5 | keys | ways.index(line.steer))
    return {"rules": genes}
