"""What a pilot knows, and the questions that it may ask. Pixels, frames and degrees.

The questions are kernels, so each costs something only in a frame in which a pilot asks it. A pilot
can write to its senses, so its place and its count of shots are not trusted as indices.
"""

import math
from typing import Annotated, NamedTuple

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first, group_loader
from arena.jit.instructions import bits_of, lowest_bit
from arena.jit.lanes import least
from arena.jit.structs import LINE, Row, Struct, unsigned
from arena.maps.world import block_at, friction_at, is_open, well_inside, world_at
from arena.senses.angles import direction_of, turn_between, unit_vector
from arena.senses.commands import CommandLog
from arena.senses.feelers import Fan, walk_rooms
from arena.units import CLICKS

_SETTLING_FRAMES = 3  # in view, before a client knows the enemy's velocity
NO_DANGER = 30000.0
MAX_OTHERS = 32
MAX_SEEN_SHOTS = 256
# A feeler's direction and a spread are both rounded, which moves a tip by under 4 pixels in 500.
_SLACK = 7 * CLICKS
_LOW_BITS = 2**32 - 1  # they leave no number negative


class Trend(Struct):
    turn: float  # degrees in the last frame
    push: float  # its recent acceleration along its nose: thrust, less recoil
    frames_followed: int
    frame: int  # the last that was seen, with its velocity and heading then
    vx: float
    vy: float
    heading: float


class SeenShot(Struct):
    """Position and velocity, both relative to the ship."""

    dx: float
    dy: float
    vx: float
    vy: float


_load_shots = group_loader(SeenShot)


class SeenShip(Struct):
    """Its position is relative to the ship, and its velocity is its own, as an enemy's is."""

    dx: float
    dy: float
    vx: float
    vy: float
    heading: float
    ally: bool
    shielded: bool


class Senses(Struct, unit=LINE):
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
    tally_address: int  # in the arena alone, for a network that practises
    other_count: int
    shot_count: int
    trend: Trend  # kept up by whoever asks for it
    sent: CommandLog
    shots: Annotated[Row[SeenShot], MAX_SEEN_SHOTS]
    others: Annotated[Row[SeenShip], MAX_OTHERS]  # the other ships in view, nearest first
    fan: Fan  # the last that was cast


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
def follow_enemy(senses: Senses, gap: int) -> None:
    """Turn and push are 0 unless it has been in view in each of the last few frames seen."""
    trend, frame = senses.trend, senses.sent.frame
    vx, vy, heading = senses.enemy_vx, senses.enemy_vy, senses.enemy_heading
    trend.frames_followed *= senses.enemy_in_view & (frame == trend.frame + gap)
    if trend.frames_followed >= _SETTLING_FRAMES:
        cosine, sine = unit_vector(heading)
        push = ((vx - trend.vx) * cosine + (vy - trend.vy) * sine) / gap
        trend.push = 0.5 * (trend.push + push)  # smoothed, since a client sees whole pixels
        trend.turn = turn_between(trend.heading, heading) / gap
    else:
        trend.push = trend.turn = 0.0
    trend.frames_followed += senses.enemy_in_view
    trend.frame, trend.vx, trend.vy, trend.heading = frame, vx, vy, heading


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
    for first in range(0, min(senses.shot_count, MAX_SEEN_SHOTS), GROUP):
        closer = _may_threaten(senses, first, below, min(below + 1, within))
        while closer:
            index, closer = first + lowest_bit(closer), closer & (closer - 1)
            shot = senses.shots[unsigned(index)]
            closing = -(shot.dx * shot.vx + shot.dy * shot.vy)
            frames = closing / (shot.vx * shot.vx + shot.vy * shot.vy)
            dx, dy = shot.dx + frames * shot.vx, shot.dy + frames * shot.vy
            alert = float(int(math.sqrt(dx * dx + dy * dy)) + int(5 * frames))
            if alert < min(below, worst.alert):
                worst = Threat(alert, index, dx, dy)
    return worst


@kernel
def _may_threaten(senses: Senses, first: int, below: float, reach: float) -> int:
    """Bits for a group of shots. Most are leaving, far off or wide, which shows without a root."""
    dx, dy, vx, vy = _load_shots(senses.shots, first)
    closing, across, speed_squared = 0.0 - (dx * vx + dy * vy), dx * vy - dy * vx, vx * vx + vy * vy
    soon, near = (below + 1) * speed_squared - 5 * closing, reach * reach * speed_squared
    threatens = least(least(closing, soon), near - across * across) > 0
    return bits_of(threatens & among_first(senses.shot_count - first))


@kernel
def wall_feeler(senses: Senses, length: float, angle: float) -> float:
    """Whole pixels to the first wall block at `angle`, or `length`. Slopes count as full."""
    x, y = place_of(senses)
    return walk_rooms(world_at(senses.world_address), x, y, length, angle)


@kernel
def open_space(senses: Senses) -> float:
    """No feeler is shorter than this. It costs far less than one."""
    x, y = place_of(senses)
    room = block_at(world_at(senses.world_address), x, y).room
    return max(0, min(x - room.left, room.right - x, y - room.bottom, room.top - y)) * (1 / CLICKS)


@kernel
def is_clear_ahead(senses: Senses, frames: float, spread: float) -> bool:
    """If so, feelers `spread` to either side of the track are longer than `frames` of flight.

    That may be up to 500 pixels. It costs far less than the feelers, since it needs no angle.
    """
    cosine, sine = unit_vector(spread)
    forward, sideways = frames * CLICKS * cosine, frames * CLICKS * sine
    left, right = _between_tips(senses.vx * forward, senses.vy * sideways)
    bottom, top = _between_tips(senses.vy * forward, senses.vx * sideways)
    world, (x, y) = world_at(senses.world_address), place_of(senses)
    block = block_at(world, x, y)
    if block.walled_in:
        room = block.room
        across = (left > room.left - x) & (right < room.right - x)
        return across & (bottom > room.bottom - y) & (top < room.top - y)
    low_x, low_y = x + int(min(left, 0.0)), y + int(min(bottom, 0.0))
    return is_open(world, low_x, low_y, x + int(max(right, 0.0)), y + int(max(top, 0.0)))


@kernel
def _between_tips(forward: float, sideways: float) -> tuple[float, float]:
    """Clicks from the ship along one axis."""
    width = abs(sideways) + _SLACK
    return forward - width, forward + width


@kernel
def shares_room_with_enemy(senses: Senses) -> bool:
    """If so, no wall hides the enemy."""
    x, y = place_of(senses)
    room = block_at(world_at(senses.world_address), x, y).room
    dx, dy = int(senses.enemy_dx * CLICKS), int(senses.enemy_dy * CLICKS)
    return well_inside(room, x + dx, y + dy, 0)


@kernel
def wall_hides_enemy(senses: Senses) -> bool:
    if not senses.enemy_on_radar or shares_room_with_enemy(senses):
        return False
    distance = enemy_distance(senses)
    return wall_feeler(senses, distance, enemy_bearing(senses)) < distance


@kernel
def gravity(senses: Senses) -> tuple[float, float]:
    """What gravity adds to the ship's velocity in each frame, where it is now."""
    block = block_at(world_at(senses.world_address), *place_of(senses))
    return block.gravity_x * 1.0, block.gravity_y * 1.0


@kernel
def friction(senses: Senses) -> float:
    """The share of its velocity that the ship loses in each frame, where it is now."""
    return friction_at(world_at(senses.world_address), *place_of(senses)) * 1.0


@kernel
def place_of(senses: Senses) -> tuple[int, int]:
    """The centre of the ship's pixel, in clicks. It is on the map, whatever the senses say."""
    world = world_at(senses.world_address)
    return _centre_of(senses.x, world.width), _centre_of(senses.y, world.height)


@kernel
def _centre_of(pixel: float, size: int) -> int:
    """With no branch, so that all of a pilot's feelers can share the result."""
    return min(int(pixel) * CLICKS & _LOW_BITS, size - CLICKS) + CLICKS // 2
