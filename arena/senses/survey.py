"""Who and what is near each ship, in a game of many.

Each ship sifts all ships and all shots with vector instructions, and looks closer only at those
in a box around it. The sifting is so cheap that a frame's cost follows the number of ships. It
works on 16-bit coordinates, scaled so that they wrap where the map does. A duel needs no survey.
"""

from typing import Annotated, NamedTuple

from arena.jit.bits import bits_of, lowest_bit
from arena.jit.compiling import kernel
from arena.jit.points import (
    ShortPoint,
    in_box,
    minus,
    point_at,
)
from arena.jit.separate import separate
from arena.jit.structs import Int32, Row, Struct, unsigned
from arena.jit.vectors import (
    LANES,
    lanes_from,
)
from arena.maps.world import World
from arena.physics.setup import MAX_OBJECTS
from arena.physics.state import NOBODY, GameState, ship_at, shot_at
from arena.physics.wrap import offset_x, offset_y
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS
from arena.units import CLICKS, MAX_SHIPS, VIEW_REACH

_REACH = VIEW_REACH * CLICKS
_BATCH = 3 * LANES  # things that are sifted into one word of bits
_CIRCLE = 1 << 16
_NEVER_SO_FAR = 1 << 62


class Neighbour(Struct):
    ship: int
    distance_squared: int


class Nearby(Struct):
    """What one ship can see, as indices into the game's ships and shots."""

    enemy: int  # the nearest that is alive, at any distance, or NOBODY
    lists_others: bool  # set beforehand, for a ship that has any use for them
    other_count: int
    shot_count: int
    others: Annotated[Row[Neighbour], MAX_OTHERS + 1]  # nearest first; without `enemy`
    shots: Annotated[Row[Int32], MAX_SEEN_SHOTS + 1]  # oldest first


class Survey(Struct):
    scale_x: float  # from clicks to sifted coordinates
    scale_y: float
    nearby: Annotated[Row[Nearby], MAX_SHIPS]
    ships: Annotated[Row[ShortPoint], MAX_SHIPS + _BATCH]
    shots: Annotated[Row[ShortPoint], MAX_OBJECTS + _BATCH]


class Box(NamedTuple):
    """In sifted coordinates."""

    left: int
    bottom: int
    width: int
    height: int


@kernel
def in_view(dx: int, dy: int) -> bool:
    """Of an offset in clicks."""
    return (abs(dx) < _REACH) & (abs(dy) < _REACH)


@separate
def take_survey(survey: Survey, state: GameState, world: World) -> None:
    span = _CIRCLE if world.wraps else _CIRCLE // 2
    survey.scale_x, survey.scale_y = span / world.width, span / world.height
    for index in range(state.ship_count):
        _place(survey, survey.ships[index], ship_at(state, index).x, ship_at(state, index).y)
    for index in range(state.shot_count):
        _place(survey, survey.shots[index], shot_at(state, index).x, shot_at(state, index).y)
    for index in range(state.ship_count):
        if ship_at(state, index).alive:
            _find_ships(survey, state, world, index)
            _find_shots(survey, state, world, index)


@kernel
def _place(survey: Survey, point: ShortPoint, x: int, y: int) -> None:
    point.x = int(x * survey.scale_x) - _CIRCLE // 2
    point.y = int(y * survey.scale_y) - _CIRCLE // 2


@kernel
def _box_round(survey: Survey, index: int, reach: int) -> Box:
    """It holds all that is within `reach` clicks of a ship on both axes, and little more."""
    across = min(int(reach * survey.scale_x) + 2, _CIRCLE // 2)
    up = min(int(reach * survey.scale_y) + 2, _CIRCLE // 2)
    x, y = int(survey.ships[unsigned(index)].x), int(survey.ships[unsigned(index)].y)
    return Box(x - across, y - up, min(2 * across, _CIRCLE - 1), min(2 * up, _CIRCLE - 1))


@kernel
def _sift(points: Row[ShortPoint], first: int, count: int, box: Box) -> int:
    """A bit for each of a batch of points from `first` that is in the box."""
    corner, size, bits = point_at(box.left, box.bottom), point_at(box.width, box.height), 0
    for lane in range(0, _BATCH, LANES):
        bits |= bits_of(in_box(minus(lanes_from(points, first + lane), corner), size)) << lane
    return bits & ((1 << min(count - first, _BATCH)) - 1)


@kernel
def _find_shots(survey: Survey, state: GameState, world: World, index: int) -> None:
    ship, nearby = ship_at(state, index), survey.nearby[index]
    box, count = _box_round(survey, index, _REACH), 0
    for first in range(0, state.shot_count, _BATCH):
        bits = _sift(survey.shots, first, state.shot_count, box)
        while bits:
            place, bits = first + lowest_bit(bits), bits & (bits - 1)
            shot, nearby.shots[unsigned(count)] = shot_at(state, place), place
            seen = in_view(offset_x(world, shot.x - ship.x), offset_y(world, shot.y - ship.y))
            count = min(count + seen, MAX_SEEN_SHOTS)
    nearby.shot_count = count


@kernel
def _find_ships(survey: Survey, state: GameState, world: World, index: int) -> None:
    nearby, reach = survey.nearby[index], _REACH
    nearby.other_count = 0
    # Only an enemy within a circle that the box holds is sure to be the nearest.
    while _search(survey, state, world, index, reach) >= reach * reach:
        if reach > world.width + world.height:
            break
        reach *= 2
    kept = 0
    for place in range(nearby.other_count):
        nearby.others[unsigned(kept)].ship = nearby.others[place].ship
        kept += nearby.others[place].ship != nearby.enemy
    nearby.other_count = min(kept, MAX_OTHERS)


@kernel
def _search(survey: Survey, state: GameState, world: World, index: int, reach: int) -> int:
    """Find the nearest enemy in a box, and return the square of its distance.

    The first search, whose box is the ship's view, lists the ships in it too.
    """
    ship, nearby = ship_at(state, index), survey.nearby[index]
    box, enemy, nearest = _box_round(survey, index, reach), NOBODY, _NEVER_SO_FAR
    listing = nearby.lists_others & (reach == _REACH)
    for first in range(0, state.ship_count, _BATCH):
        bits = _sift(survey.ships, first, state.ship_count, box)
        while bits:
            place, bits = first + lowest_bit(bits), bits & (bits - 1)
            other = ship_at(state, place)
            dx, dy = offset_x(world, other.x - ship.x), offset_y(world, other.y - ship.y)
            distance_squared = dx * dx + dy * dy
            is_nearer = other.alive & (other.team != ship.team) & (distance_squared < nearest)
            enemy, nearest = (place, distance_squared) if is_nearer else (enemy, nearest)
            if listing and other.alive & (place != index) & in_view(dx, dy):
                _insert(nearby, place, distance_squared)
    nearby.enemy = enemy
    return nearest


@kernel
def _insert(nearby: Nearby, ship: int, distance_squared: int) -> None:
    """Keep the row in order. Once it is full, the farthest ship drops out."""
    place = nearby.other_count
    nearby.other_count = min(place + 1, MAX_OTHERS + 1)
    while place > 0 and nearby.others[place - 1].distance_squared > distance_squared:
        if place <= MAX_OTHERS:
            nearby.others[place] = nearby.others[place - 1]
        place -= 1
    if place <= MAX_OTHERS:
        nearby.others[place].ship, nearby.others[place].distance_squared = ship, distance_squared
