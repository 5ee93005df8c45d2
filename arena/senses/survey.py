"""Who and what is near each ship, in a game of many.

A grid of cells, each at least as wide as a ship sees, lists the ships that may see into each
cell. So the cost of a frame follows the number of ships, and not its square. A duel needs no
survey, and never compiles one.
"""

from typing import Annotated

from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.jit.structs import Int32, Row, Struct, unsigned
from arena.maps.world import World
from arena.physics.state import NOBODY, GameState, ship_at, shot_at
from arena.physics.wrap import offset_x, offset_y
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS
from arena.units import CLICKS, MAX_SHIPS, VIEW_REACH

_REACH = VIEW_REACH * CLICKS
_MAX_BANDS = 64  # of cells, along each side of the map
_END = -1  # of a cell's list


class Neighbour(Struct):
    ship: int
    distance_squared: int


class Nearby(Struct):
    """What one ship can see, as indices into the game's ships and shots."""

    enemy: int  # the nearest that is alive, at any distance, or NOBODY
    other_count: int
    shot_count: int
    others: Annotated[Row[Neighbour], MAX_OTHERS + 1]  # nearest first; without `enemy`
    shots: Annotated[Row[Int32], MAX_SEEN_SHOTS + 1]  # oldest first


class Watcher(Struct):
    """A link in a cell's list of the ships that may see into it."""

    ship: Int32
    x: Int32
    y: Int32
    next: Int32


class Survey(Struct):
    columns: int
    rows: int
    first_watchers: Annotated[Row[Int32], _MAX_BANDS**2]
    watchers: Annotated[Row[Watcher], 9 * MAX_SHIPS]
    nearby: Annotated[Row[Nearby], MAX_SHIPS]


@kernel
def in_view(dx: int, dy: int) -> bool:
    """Of an offset in clicks."""
    return max(unsigned(dx + _REACH - 1), unsigned(dy + _REACH - 1)) < unsigned(2 * _REACH - 1)


@separate
def take_survey(survey: Survey, state: GameState, world: World) -> None:
    _list_watchers(survey, state, world)
    for index in range(state.ship_count):
        if ship_at(state, index).alive:
            _find_ships(survey, state, world, index)
    for index in range(state.shot_count):
        shot = shot_at(state, index)
        link = survey.first_watchers[_cell_of(survey, world, shot.x, shot.y)]
        while link != _END:
            watcher = survey.watchers[link]
            nearby = survey.nearby[watcher.ship]
            seen = in_view(offset_x(world, shot.x - watcher.x), offset_y(world, shot.y - watcher.y))
            nearby.shots[nearby.shot_count] = index
            nearby.shot_count = min(nearby.shot_count + seen, MAX_SEEN_SHOTS)
            link = watcher.next


@kernel
def _cell_of(survey: Survey, world: World, x: int, y: int) -> int:
    column, row = int(x * survey.columns / world.width), int(y * survey.rows / world.height)
    return row * survey.columns + column


@kernel
def _list_watchers(survey: Survey, state: GameState, world: World) -> None:
    columns = survey.columns = min(max(1, world.width // _REACH), _MAX_BANDS)
    rows = survey.rows = min(max(1, world.height // _REACH), _MAX_BANDS)
    for cell in range(columns * rows):
        survey.first_watchers[cell] = _END
    links = 0
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        survey.nearby[index].shot_count = 0
        if not ship.alive:
            continue
        own_row, own_column = divmod(_cell_of(survey, world, ship.x, ship.y), columns)
        for up in range(min(3, rows)):
            for across in range(min(3, columns)):
                cell = _band(own_row + up - 1, rows) * columns
                cell += _band(own_column + across - 1, columns)
                watcher = survey.watchers[links]
                watcher.ship, watcher.x, watcher.y = index, ship.x, ship.y
                watcher.next = survey.first_watchers[cell]
                survey.first_watchers[cell] = links
                links += 1


@kernel
def _band(band: int, count: int) -> int:
    """One that lies just off the map is the one at its far side."""
    return band + count * (int(band < 0) - int(band >= count))


@kernel
def _find_ships(survey: Survey, state: GameState, world: World, index: int) -> None:
    ship, nearby = ship_at(state, index), survey.nearby[index]
    nearby.enemy, nearby.other_count = NOBODY, 0
    nearest = _REACH * _REACH  # an enemy that is any farther may have a nearer one out of view
    link = survey.first_watchers[_cell_of(survey, world, ship.x, ship.y)]
    while link != _END:
        other = survey.watchers[link]
        link = other.next
        dx, dy = offset_x(world, other.x - ship.x), offset_y(world, other.y - ship.y)
        if in_view(dx, dy) and other.ship != index:
            distance_squared = dx * dx + dy * dy
            _insert(nearby, other.ship, distance_squared)
            if distance_squared < nearest and ship_at(state, other.ship).team != ship.team:
                nearby.enemy, nearest = other.ship, distance_squared
    if nearby.enemy == NOBODY:
        nearby.enemy = _nearest_enemy(state, world, index)
    kept = 0
    for place in range(nearby.other_count):
        nearby.others[kept].ship = nearby.others[place].ship
        kept += nearby.others[place].ship != nearby.enemy
    nearby.other_count = min(kept, MAX_OTHERS)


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


@kernel
def _nearest_enemy(state: GameState, world: World, index: int) -> int:
    ship = ship_at(state, index)
    enemy, nearest = NOBODY, 1 << 62
    for candidate in range(state.ship_count):
        other = ship_at(state, candidate)
        dx, dy = offset_x(world, other.x - ship.x), offset_y(world, other.y - ship.y)
        if other.alive & (other.team != ship.team) & (dx * dx + dy * dy < nearest):
            enemy, nearest = candidate, dx * dx + dy * dy
    return enemy
