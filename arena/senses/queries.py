"""What a pilot knows, and the questions that it may ask. Pixels, frames and degrees."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.structs import Row, Struct
from arena.maps.world import block_at, on_map, well_inside, world_at
from arena.senses.angles import direction_of, unit_steps, unit_vector
from arena.units import CLICKS, MAX_SHOTS

NO_DANGER = 30000.0
_OVERSTEP = 1.5  # clicks past the edge of a room, enough to land in the next block


class SeenShot(Struct):
    """Position and velocity, both relative to the ship."""

    dx: float
    dy: float
    vx: float
    vy: float


class Senses(Struct):
    x: float
    y: float
    vx: float
    vy: float
    speed: float
    heading: float
    fuel: float
    shot_speed: float
    enemy_on_radar: bool  # it is alive; `enemy_dx` and `enemy_dy` hold
    enemy_in_view: bool  # its velocity and heading hold too
    enemy_dx: float
    enemy_dy: float
    enemy_vx: float
    enemy_vy: float
    enemy_heading: float
    world_address: int
    shot_count: int
    shots: Annotated[Row[SeenShot], MAX_SHOTS]


class Threat(NamedTuple):
    alert: float  # pixels at the closest pass, plus 5 for each frame until then; lower is worse
    shot: int  # its index in `Senses.shots`
    miss_dx: float  # where it will pass, from the ship
    miss_dy: float


@kernel
def track(senses: Senses) -> float:
    """The direction of flight, or the heading at rest."""
    return direction_of(senses.vx, senses.vy) if senses.speed > 0 else senses.heading


@kernel
def enemy_bearing(senses: Senses) -> float:
    return direction_of(senses.enemy_dx, senses.enemy_dy)


@kernel
def enemy_distance(senses: Senses) -> float:
    return math.sqrt(senses.enemy_dx * senses.enemy_dx + senses.enemy_dy * senses.enemy_dy)


@kernel
def lead_aim(senses: Senses) -> float:
    """Where to point for a shot to meet the enemy in view; its bearing if no shot can."""
    dx, dy = senses.enemy_dx, senses.enemy_dy
    # The shot's velocity across and along the line of sight, both times the distance.
    across = dx * (senses.enemy_vy - senses.vy) - dy * (senses.enemy_vx - senses.vx)
    along_squared = senses.shot_speed * senses.shot_speed * (dx * dx + dy * dy) - across * across
    if along_squared <= 0:
        return enemy_bearing(senses)
    along = math.sqrt(along_squared)
    return direction_of(dx * along - dy * across, dy * along + dx * across)


@kernel
def worst_shot(senses: Senses, below: float, within: float = NO_DANGER) -> Threat:
    """The shot with the lowest alert under `below`, of those that will pass `within` pixels.

    With none, the alert is `NO_DANGER`.
    """
    worst = Threat(NO_DANGER, 0, 0.0, 0.0)
    reach = min(below + 1, within)
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        closing = -(shot.dx * shot.vx + shot.dy * shot.vy)
        across = shot.dx * shot.vy - shot.dy * shot.vx
        speed_squared = shot.vx * shot.vx + shot.vy * shot.vy
        # Most shots are leaving, far off or wide, which shows without a division or a root.
        soon, near = (below + 1) * speed_squared - 5 * closing, reach * reach * speed_squared
        if min(closing, soon, near - across * across) > 0:
            frames = closing / speed_squared
            dx, dy = shot.dx + frames * shot.vx, shot.dy + frames * shot.vy
            alert = float(int(math.sqrt(dx * dx + dy * dy)) + int(5 * frames))
            if alert < min(below, worst.alert):
                worst = Threat(alert, index, dx, dy)
    return worst


@kernel
def wall_feeler(senses: Senses, length: float, angle: float) -> float:
    """Whole pixels to the first wall block at `angle`, or `length`. Slopes count as full."""
    world = world_at(senses.world_address)
    x, y = _pixel_centre(senses.x), _pixel_centre(senses.y)
    cosine, sine = unit_vector(angle)
    per_x, per_y = unit_steps(angle)
    clicks = 0.0
    block = block_at(world, x, y)
    while not block.solid:  # cross a whole room at each step
        room = block.room
        to_side = room.right - x if cosine > 0 else x - room.left
        to_end = room.top - y if sine > 0 else y - room.bottom
        clicks = min((to_side + _OVERSTEP) * per_x, (to_end + _OVERSTEP) * per_y)
        if block.walled_in:
            break
        tip_x, tip_y = x + int(clicks * cosine), y + int(clicks * sine)
        if clicks >= length * CLICKS or not on_map(world, tip_x, tip_y):
            return length
        block = block_at(world, tip_x, tip_y)
    return min(length, float(np.floor(clicks * (1 / CLICKS) + 0.5)))


@kernel
def open_space(senses: Senses) -> float:
    """No feeler is shorter than this. It costs far less than one."""
    x, y = _pixel_centre(senses.x), _pixel_centre(senses.y)
    room = block_at(world_at(senses.world_address), x, y).room
    return max(0, min(x - room.left, room.right - x, y - room.bottom, room.top - y)) * (1 / CLICKS)


@kernel
def wall_hides_enemy(senses: Senses) -> bool:
    x, y = _pixel_centre(senses.x), _pixel_centre(senses.y)
    room = block_at(world_at(senses.world_address), x, y).room
    enemy_x, enemy_y = x + int(senses.enemy_dx * CLICKS), y + int(senses.enemy_dy * CLICKS)
    if not senses.enemy_on_radar or well_inside(room, enemy_x, enemy_y, 0):
        return False
    distance = enemy_distance(senses)
    return wall_feeler(senses, distance, enemy_bearing(senses)) < distance


@kernel
def _pixel_centre(pixels: float) -> int:
    return int(pixels) * CLICKS + CLICKS // 2
