"""What a pilot knows, and the questions that it may ask. Pixels, frames and degrees."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.structs import Row, Struct
from arena.maps.world import block_at, friction_at, gravity_at, on_map, well_inside, world_at
from arena.physics.wrap import wrap_x, wrap_y
from arena.senses.angles import direction_of, unit_steps, unit_vector
from arena.senses.commands import CommandLog
from arena.senses.trend import Trend
from arena.units import CLICKS

NO_DANGER = 30000.0
MAX_OTHERS = 32
MAX_SEEN_SHOTS = 256
_LONGEST_FEELER = 100_000  # pixels, where the map wraps and one might never meet a wall
_OVERSTEP = 1.5  # clicks past the edge of a room, enough to land in the next block


class SeenShot(Struct):
    """Position and velocity, both relative to the ship."""

    dx: float
    dy: float
    vx: float
    vy: float


class SeenShip(Struct):
    """Its position is relative to the ship, and its velocity is its own, as an enemy's is."""

    dx: float
    dy: float
    vx: float
    vy: float
    heading: float
    ally: bool
    shielded: bool


class Senses(Struct):
    """`enemy_*` is the nearest enemy. Offsets take the short way round a map that wraps."""

    x: float
    y: float
    vx: float
    vy: float
    speed: float
    heading: float
    fuel: float
    shot_speed: float
    power: float
    gun_wait: int  # frames until a command to fire would shoot
    lag: int  # frames by which its commands are late, as its client measures
    shielded: bool
    enemy_shielded: bool
    enemy_on_radar: bool  # it is alive; `enemy_dx` and `enemy_dy` hold
    enemy_in_view: bool  # its velocity and heading hold too
    enemy_dx: float
    enemy_dy: float
    enemy_vx: float
    enemy_vy: float
    enemy_heading: float
    world_address: int
    other_count: int
    shot_count: int
    sent: CommandLog
    trend: Trend  # kept up by whoever asks for it
    shots: Annotated[Row[SeenShot], MAX_SEEN_SHOTS]
    others: Annotated[Row[SeenShip], MAX_OTHERS]  # the other ships in view, nearest first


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
        if clicks >= length * CLICKS:
            return length
        if not on_map(world, tip_x, tip_y):
            if not world.wraps or clicks > _LONGEST_FEELER * CLICKS:
                return length
            shift_x, shift_y = wrap_x(world, tip_x) - tip_x, wrap_y(world, tip_y) - tip_y
            x, y, tip_x, tip_y = x + shift_x, y + shift_y, tip_x + shift_x, tip_y + shift_y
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
def gravity(senses: Senses) -> tuple[float, float]:
    """What gravity adds to the ship's velocity in each frame, where it is now."""
    world = world_at(senses.world_address)
    pull_x, pull_y = gravity_at(world, _pixel_centre(senses.x), _pixel_centre(senses.y))
    return pull_x * 1.0, pull_y * 1.0


@kernel
def friction(senses: Senses) -> float:
    """The share of its velocity that the ship loses in each frame, where it is now."""
    world = world_at(senses.world_address)
    return friction_at(world, _pixel_centre(senses.x), _pixel_centre(senses.y)) * 1.0


@kernel
def _pixel_centre(pixels: float) -> int:
    return int(pixels) * CLICKS + CLICKS // 2
