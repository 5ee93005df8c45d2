"""A real client's senses: whole pixels, and velocities guessed from the last three frames.

Each frame arrives as a `Sight`, and `interpret` turns the last three into `Senses`. Of shots it is
sent only the positions. A shot's trail is three points, one from each frame, that lie in line and
evenly spaced. Two points are enough for a shot that would have started at a ship's gun.

Shots tend to keep their places in the list, so a shot's last point is the first that fits, going
round the last frame's list from the same place.

Sixteen pairs of points are tried at once. Each pair makes a step s, and so predicts a point in
the frame before. If the nearest point there misses that by e, then
- it is surely a trail when e <= slack and e < s sin(bend), since no such miss bends it more;
- it is surely none when e^2 > slack^2 + 2 s (s + slack) (1 - cos(bend)), by the law of cosines.
Only the few that are left are tested one by one.

All this takes the frames to be consecutive, as the papers' client does. For a pilot that foresees,
frames with gaps between them are read by their numbers instead, in `_follow_across_gaps`.
"""

import math
from typing import Annotated

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.groups import GROUP, group_among, keep, store_group
from arena.jit.instructions import bits_of, count_bits, lowest_bit
from arena.jit.lanes import (
    LANES,
    Lanes,
    ShortPoint,
    as_float,
    choose,
    coordinates,
    flags_of,
    lane_numbers,
    lanes_from,
    least,
    length_squared,
    minus,
    point_at,
    point_of,
)
from arena.jit.separate import load, separate
from arena.jit.structs import LINE, Row, Struct, unsigned
from arena.maps.world import World, short_way, world_at
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS, Senses
from arena.units import CLICK_BITS, DEGREES_PER_HEADING

_KEPT = 4  # three frames are read; four makes the ring's arithmetic cheap

_STEP_SLACK = 6  # pixels by which a shot's two steps may differ in length
_BEND = math.radians(6)  # and in direction
_MUZZLE_REACH = 17
_LONGEST_STEP = 160  # pixels between two frames received
_FASTEST_SHOT, _LONGEST_GAP = 80, 16  # in pixels a frame, and frames: what is followed across gaps

_TANGENT_SQUARED = math.tan(_BEND) ** 2
_SURE_RATIO = math.ceil(1 / math.sin(_BEND) ** 2)  # of s^2 to e^2
_DOUBT_RATIO, _DOUBT_FLOOR = 64, _STEP_SLACK**2 + 2  # s^2 / 64 + 38 is above the second bound
_FAR = _LONGEST_STEP**2 // _DOUBT_RATIO + _DOUBT_FLOOR + 1  # an e^2 that no step allows


class SentShip(Struct):
    id: int  # the same in every frame
    x: int
    y: int
    heading: int
    ally: bool
    shielded: bool


class Sight(Struct, unit=LINE):
    """One frame as the server sends it, in map pixels."""

    frame: int
    x: int
    y: int
    vx: int
    vy: int
    heading: int
    fuel: int
    shielded: bool
    enemy_shielded: bool
    enemy_on_radar: bool
    enemy_in_view: bool
    enemy_id: int
    enemy_x: int  # its radar blip, unless it is in view; our own place, if there is no enemy
    enemy_y: int
    enemy_heading: int
    other_count: int
    shot_count: int
    shots: Annotated[Row[ShortPoint], MAX_SEEN_SHOTS + LANES]  # they are read `LANES` at a time
    others: Annotated[Row[SentShip], MAX_OTHERS]  # the other ships in view, nearest first


class Sights(Struct, unit=LINE):
    count: int  # received in this life
    ring: Annotated[Row[Sight], _KEPT]


@kernel
def next_sight(sights: Sights) -> Sight:
    """The place for a new frame. Fill it, then call `interpret`."""
    return sights.ring[sights.count & (_KEPT - 1)]


@kernel
def past_sight(sights: Sights, age: int) -> Sight:
    """The newest frame that was interpreted has the age 1."""
    return sights.ring[(sights.count - age) & (_KEPT - 1)]


def load_client_senses(wraps: bool, crowded: bool) -> None:
    """Compile what `interpret` needs in such a game."""
    load(interpret, *[_gather_round_ship] * wraps, *[_follow_ships] * crowded)


@separate
def interpret(sights: Sights, senses: Senses) -> None:
    """Take in the frame that was put in `next_sight`."""
    now, last, older = next_sight(sights), past_sight(sights, 1), past_sight(sights, 2)
    sights.count += 1
    world = world_at(senses.world_address)
    if world.wraps:
        _gather_round_ship(world, now, last, older)
    senses.x, senses.y, senses.vx, senses.vy = now.x, now.y, now.vx, now.vy
    senses.speed = math.sqrt(now.vx * now.vx + now.vy * now.vy)
    senses.heading, senses.fuel = now.heading * DEGREES_PER_HEADING, now.fuel
    senses.shielded, senses.enemy_shielded = now.shielded, now.enemy_shielded & now.enemy_in_view
    senses.enemy_on_radar, senses.enemy_in_view = now.enemy_on_radar, now.enemy_in_view
    senses.enemy_dx, senses.enemy_dy = now.enemy_x - now.x, now.enemy_y - now.y
    senses.enemy_heading = now.enemy_heading * now.enemy_in_view * DEGREES_PER_HEADING
    has_history = sights.count >= 3
    senses.enemy_vx = senses.enemy_vy = 0.0
    followed = has_history and now.enemy_in_view and last.enemy_in_view and older.enemy_in_view
    if followed and now.enemy_id == last.enemy_id == older.enemy_id:
        senses.enemy_vx = (now.enemy_x - older.enemy_x) * 0.5
        senses.enemy_vy = (now.enemy_y - older.enemy_y) * 0.5
    senses.other_count, senses.shot_count = now.other_count, 0
    if now.other_count | last.other_count | older.other_count:
        _follow_ships(now, last, older, has_history, senses)
    if has_history and now.frame - older.frame > 2 and senses.sent.link.frames:
        _follow_across_gaps(now, last, older, senses)
    elif has_history:
        _follow_shots(now, last, older, senses)


@rare_kernel
def _follow_across_gaps(now: Sight, last: Sight, older: Sight, senses: Senses) -> None:
    gap = now.frame - last.frame
    found, x, y = _find(last, now.enemy_id)
    per_frame = (found & now.enemy_in_view) / gap
    senses.enemy_vx, senses.enemy_vy = (now.enemy_x - x) * per_frame, (now.enemy_y - y) * per_frame
    for place in range(now.other_count):
        sent, seen = now.others[place], senses.others[place]
        found, x, y = _find(last, sent.id)
        seen.vx, seen.vy = (sent.x - x) * found / gap, (sent.y - y) * found / gap
    for index in range(now.shot_count):
        x, y = int(now.shots[index].x), int(now.shots[index].y)
        for tried in range(last.shot_count):
            before = last.shots[(index + tried) % last.shot_count]
            vx, vy = (x - int(before.x)) / gap, (y - int(before.y)) / gap
            if vx * vx + vy * vy <= _FASTEST_SHOT**2 and _has_a_start(before, vx, vy, last, older):
                shot = senses.shots[senses.shot_count]
                shot.dx, shot.dy, shot.vx, shot.vy = x - now.x, y - now.y, vx - now.vx, vy - now.vy
                senses.shot_count += 1
                break


@kernel
def _has_a_start(shot: ShortPoint, vx: float, vy: float, last: Sight, older: Sight) -> bool:
    """Whether a shot of the last frame, flying so, was in the one before or was fired since."""
    gap, found = last.frame - older.frame, False
    x, y = round(shot.x - gap * vx), round(shot.y - gap * vy)
    for first in range(0, older.shot_count, LANES):
        near = bits_of(_apart(lanes_from(older.shots, first), x, y) <= _STEP_SLACK**2)
        found |= near & _lanes(older.shot_count - first) != 0
    if last.enemy_in_view and older.enemy_in_view:
        start, end = (x - older.enemy_x, y - older.enemy_y), (last.enemy_x, last.enemy_y)
        found |= _leaves_gun(start, (shot.x - end[0], shot.y - end[1]), gap)
    return found | _leaves_gun((x - older.x, y - older.y), (shot.x - last.x, shot.y - last.y), gap)


@kernel
def _leaves_gun(start: tuple[int, int], end: tuple[int, int], gap: int) -> bool:
    """Whether a path, by its offsets from a ship at its two ends, was at its gun on the way."""
    found = False
    for frame in range(min(gap, _LONGEST_GAP)):
        dx = start[0] + (end[0] - start[0]) * frame / gap
        dy = start[1] + (end[1] - start[1]) * frame / gap
        found |= dx * dx + dy * dy <= (_MUZZLE_REACH + 3) ** 2  # the ship's path is only guessed
    return found


@separate
def _follow_ships(now: Sight, last: Sight, older: Sight, has_history: bool, senses: Senses) -> None:
    """In a crowd any ship may become the nearest enemy, so each is looked up by its id."""
    for place in range(now.other_count):
        sent, seen = now.others[place], senses.others[place]
        seen.dx, seen.dy = sent.x - now.x, sent.y - now.y
        seen.heading = sent.heading * DEGREES_PER_HEADING
        seen.ally, seen.shielded = sent.ally, sent.shielded
        seen.vx, seen.vy = _velocity(sent.id, sent.x, sent.y, last, older, has_history)
    senses.enemy_vx, senses.enemy_vy = _velocity(
        now.enemy_id, now.enemy_x, now.enemy_y, last, older, has_history & now.enemy_in_view
    )


@kernel
def _velocity(
    ship: int, x: int, y: int, last: Sight, older: Sight, has_history: bool
) -> tuple[float, float]:
    found, older_x, older_y = _find(older, ship)
    followed = has_history & found & _find(last, ship)[0]
    return (x - older_x) * followed * 0.5, (y - older_y) * followed * 0.5


@kernel
def _find(sight: Sight, ship: int) -> tuple[bool, int, int]:
    """Whether a ship was in view, and where."""
    for place in range(sight.other_count):
        if sight.others[place].id == ship:
            return True, sight.others[place].x, sight.others[place].y
    return sight.enemy_in_view & (sight.enemy_id == ship), sight.enemy_x, sight.enemy_y


@separate
def _gather_round_ship(world: World, now: Sight, last: Sight, older: Sight) -> None:
    """Move all that is seen by whole widths of the map, to where it lies nearest the ship."""
    _gather(world, now, now.x, now.y)
    if _beside(world, last.x, last.y, now.x, now.y) != (last.x, last.y):  # it crossed an edge
        _gather(world, last, now.x, now.y)
        _gather(world, older, now.x, now.y)


@rare_kernel
def _gather(world: World, sight: Sight, x: int, y: int) -> None:
    sight.x, sight.y = _beside(world, sight.x, sight.y, x, y)
    sight.enemy_x, sight.enemy_y = _beside(world, sight.enemy_x, sight.enemy_y, x, y)
    for place in range(sight.other_count):
        other = sight.others[place]
        other.x, other.y = _beside(world, other.x, other.y, x, y)
    for place in range(sight.shot_count):
        shot = sight.shots[place]
        shot.x, shot.y = _beside(world, shot.x, shot.y, x, y)


@kernel
def _beside(world: World, x: int, y: int, own_x: int, own_y: int) -> tuple[int, int]:
    dx, dy = short_way(world, (int(x) - own_x) << CLICK_BITS, (int(y) - own_y) << CLICK_BITS)
    return own_x + (dx >> CLICK_BITS), own_y + (dy >> CLICK_BITS)


@kernel
def _follow_shots(now: Sight, last: Sight, older: Sight, senses: Senses) -> None:
    """Report each shot that has a trail."""
    senses.shot_count, first, end = 0, 0, now.shot_count if last.shot_count else 0
    while first < end:
        found, starts = _follow_together(now, first, last, older)
        others = _lanes(end - first) & ~found
        while others:
            lane, others = lowest_bit(others), others & (others - 1)
            before = _last_point(now, first + lane, last, older)
            starts = choose(lane_numbers() == lane, point_of(last.shots, max(before, 0)), starts)
            found |= int(before >= 0) << lane
        points = lanes_from(now.shots, first)
        places = minus(points, point_at(now.x, now.y))
        steps = minus(minus(points, starts), point_at(now.vx, now.vy))
        if found:
            _report(senses, places, steps, found, 0)
        if found >> GROUP:
            _report(senses, places, steps, found, GROUP)
        first += LANES


@kernel
def _report(senses: Senses, places: Lanes, steps: Lanes, found: int, first: int) -> None:
    """A group's worth of lanes, from `first`."""
    bits = found >> first & (1 << GROUP) - 1
    dx, dy = coordinates(keep(group_among(places, first), bits))
    vx, vy = coordinates(keep(group_among(steps, first), bits))
    fields = as_float(dx), as_float(dy), as_float(vx), as_float(vy)
    store_group(senses.shots, senses.shot_count, fields)
    senses.shot_count += count_bits(bits)


@kernel
def _lanes(count: int) -> int:
    """Bits for the first so many."""
    return (1 << min(max(count, 0), LANES)) - 1


@kernel
def _follow_together(now: Sight, first: int, last: Sight, older: Sight) -> tuple[int, Lanes]:
    """Bits for the shots from `first` that have surely moved up the list by 0 to 3 places.

    The second result has the last point of each of those.
    """
    starts = points = lanes_from(now.shots, first)
    found = 0
    moved, pending = 0, _lanes(min(now.shot_count, last.shot_count) - first)
    while pending and moved < 4:
        sure, possible = _try_points(points, last, first + moved, older)
        sure &= possible & pending
        found |= sure
        starts = choose(flags_of(sure), lanes_from(last.shots, first + moved), starts)
        moved += 1
        pending &= ~possible & _lanes(last.shot_count - first - moved)
    return found, starts


@kernel
def _last_point(now: Sight, index: int, last: Sight, older: Sight) -> int:
    """The shot of the last frame that makes a trail with this one, or -1."""
    place, earliest, first = min(index, last.shot_count - 1), -1, 0
    while first < last.shot_count:
        sure, possible = _try_points(point_of(now.shots, index), last, first, older)
        possible &= _lanes(last.shot_count - first)
        while possible:
            lane, possible = lowest_bit(possible), possible & (possible - 1)
            if sure >> lane & 1 or _has_trail(now, index, last, first + lane, older):
                if first + lane >= place:
                    return first + lane
                earliest = first + lane if earliest < 0 else earliest
        first += LANES
    return earliest


@kernel
def _try_points(points: Lanes, last: Sight, first: int, older: Sight) -> tuple[int, int]:
    """Pair these with the last frame's from `first`. Bits for sure trails, and possible ones."""
    before = lanes_from(last.shots, first)
    step = minus(points, before)
    predicted, step_squared = minus(before, step), length_squared(step)
    miss = step_squared * 0 + _FAR
    for index in range(older.shot_count):
        miss = least(miss, length_squared(minus(predicted, point_of(older.shots, index))))
    sure = (miss <= _STEP_SLACK * _STEP_SLACK) & (miss * _SURE_RATIO < step_squared)
    possible = miss * _DOUBT_RATIO <= step_squared + _DOUBT_RATIO * _DOUBT_FLOOR
    fired = _at_a_gun(predicted, older)
    short = step_squared <= _LONGEST_STEP * _LONGEST_STEP
    return bits_of(sure | fired), bits_of((possible | fired) & short)


@kernel
def _at_a_gun(points: Lanes, sight: Sight) -> Lanes:
    x, y = (sight.enemy_x, sight.enemy_y) if sight.enemy_in_view else (sight.x, sight.y)
    nearest = least(_apart(points, sight.x, sight.y), _apart(points, x, y))
    others = (1 << sight.other_count) - 1  # LLVM would unroll a range, at a cost even to duels
    while others:
        other, others = sight.others[lowest_bit(others)], others & (others - 1)
        nearest = least(nearest, _apart(points, other.x, other.y))
    return nearest <= _MUZZLE_REACH * _MUZZLE_REACH


@kernel
def _apart(points: Lanes, x: int, y: int) -> Lanes:
    return length_squared(minus(points, point_at(x, y)))


@kernel
def _has_trail(now: Sight, index: int, last: Sight, before: int, older: Sight) -> bool:
    x, y = int(last.shots[unsigned(before)].x), int(last.shots[unsigned(before)].y)
    step_x, step_y = int(now.shots[unsigned(index)].x) - x, int(now.shots[unsigned(index)].y) - y
    reach = _DOUBT_FLOOR + 1 + (step_x * step_x + step_y * step_y) // _DOUBT_RATIO
    first, found = 0, False
    while first < older.shot_count:
        near = bits_of(_apart(lanes_from(older.shots, first), x - step_x, y - step_y) <= reach)
        near &= _lanes(older.shot_count - first)
        while near:
            start = older.shots[unsigned(first + lowest_bit(near))]
            found |= _are_alike(x - int(start.x), y - int(start.y), step_x, step_y)
            near &= near - 1
        first += LANES
    return found


@kernel
def _are_alike(dx: int, dy: int, step_x: int, step_y: int) -> bool:
    along, across = dx * step_x + dy * step_y, dx * step_y - dy * step_x
    if along <= 0 or across * across > _TANGENT_SQUARED * (along * along):
        return False
    longer_by = math.sqrt(dx * dx + dy * dy) - math.sqrt(step_x * step_x + step_y * step_y)
    return abs(longer_by) <= _STEP_SLACK
