"""Finding the hits of any number of ships, at a cost in proportion to ships, shots and debris.

The map is cut into upright strips and into level ones. Each strip has a bit for every ship that
swept near it in this frame. Only a ship whose bit is set on both axes can have been touched.
"""

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, copy_member
from arena.jit.integers import lowest_bit, quotient
from arena.jit.separate import separate
from arena.maps.world import World
from arena.physics.cannons import work_cannons
from arena.physics.hits import (
    COLLISION_RADIUS,
    Sweep,
    collide,
    in_play,
    is_hit_by,
    sweep_of_ship,
    sweep_of_shot,
    take_debris,
    take_shots,
    touches,
)
from arena.physics.shots import advance, advance_shots
from arena.physics.state import NOBODY, GameState, Shot, piece_at, ship_at, shot_at, strip_at
from arena.units import CLICKS

STRIPS = 64  # at most, on each axis
SHIPS_IN_WORD = 62
_SHORT_MOVE = 44 * CLICKS  # on each axis; most shots and debris move less in a frame
# Nothing hits from farther, even after rounding, or ends a short move farther from what it hit.
_MARGIN = (COLLISION_RADIUS + 2) * CLICKS + _SHORT_MOVE


@separate
def move_crowd_shots(state: GameState, world: World) -> None:
    for first in range(0, state.shot_count, GROUP):
        advance_shots(state, world, first)
    if world.cannon_count:
        work_cannons(state, world)


@separate
def find_crowd_hits(state: GameState, world: World) -> None:
    _mark_ships(state, world)
    for index in range(state.shot_count):
        shot = shot_at(state, index)
        victim = NOBODY if _is_alone(state, shot) else next_victim(state, world, shot, 0)
        while victim != NOBODY:
            ship_at(state, victim).under_fire = True
            victim = next_victim(state, world, shot, victim + 1)
    for index in range(state.ship_count):
        if in_play(ship_at(state, index)):
            _meet_later_ships(state, world, index)
            if ship_at(state, index).under_fire:
                take_shots(state, world, index)
    for index in range(state.piece_count - 1, -1, -1):
        piece = piece_at(state, index)
        advance(state, world, piece)
        victim = NOBODY if _is_alone(state, piece) else next_victim(state, world, piece, 0)
        if victim != NOBODY:
            take_debris(world, ship_at(state, victim), piece)
        if victim != NOBODY or piece.last_frame <= state.frame:
            state.piece_count -= 1
            copy_member(piece, piece_at(state, state.piece_count))


@kernel
def _mark_ships(state: GameState, world: World) -> None:
    for strip in range(2 * STRIPS * state.strip_words):
        strip_at(state, strip).value = 0
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        ship.under_fire = False
        if in_play(ship):
            word, bit = index // SHIPS_IN_WORD, 1 << index % SHIPS_IN_WORD
            left, right = _strips(state, ship.swept_from_x, ship.x, world.width, _MARGIN)
            for strip in range(left, right + 1):
                strip_at(state, 2 * word * STRIPS + strip).value |= bit
            bottom, top = _strips(state, ship.swept_from_y, ship.y, world.height, _MARGIN)
            for strip in range(bottom, top + 1):
                strip_at(state, (2 * word + 1) * STRIPS + strip).value |= bit


@kernel
def _strips(state: GameState, start: int, end: int, size: int, margin: int) -> tuple[int, int]:
    """The first and last that a move lies in. One that crosses a wrapped edge is put in all."""
    margin += size * (2 * abs(end - start) + 4 * CLICKS > size)
    low, high = max(0, min(start, end) - margin), min(size - 1, max(start, end) + margin)
    return low >> state.strip_bits, high >> state.strip_bits


@kernel
def _in_strips(state: GameState, row: int, first: int, last: int) -> int:
    bits = 0
    for strip in range(first, last + 1):
        bits |= strip_at(state, row * STRIPS + strip).value
    return bits


@kernel
def _next_near(state: GameState, world: World, sweep: Sweep, least: int) -> int:
    """The first ship from `least` on that this sweep may have touched, or NOBODY."""
    while least < state.ship_count:
        word = quotient(least, SHIPS_IN_WORD)
        bits = _ships_near(state, world, sweep, word) >> least - word * SHIPS_IN_WORD
        if bits:
            return least + lowest_bit(bits)
        least = (word + 1) * SHIPS_IN_WORD
    return NOBODY


@kernel
def _ships_near(state: GameState, world: World, sweep: Sweep, word: int) -> int:
    if _is_short(sweep):
        return _ships_at(state, sweep.x, sweep.y, word)
    left, right = _strips(state, sweep.from_x, sweep.x, world.width, 0)
    bottom, top = _strips(state, sweep.from_y, sweep.y, world.height, 0)
    return _in_strips(state, 2 * word, left, right) & _in_strips(state, 2 * word + 1, bottom, top)


@kernel
def _ships_at(state: GameState, x: int, y: int, word: int) -> int:
    upright = strip_at(state, 2 * word * STRIPS + (x >> state.strip_bits))
    return upright.value & strip_at(state, (2 * word + 1) * STRIPS + (y >> state.strip_bits)).value


@kernel
def _is_short(sweep: Sweep) -> bool:
    return max(abs(sweep.x - sweep.from_x), abs(sweep.y - sweep.from_y)) <= _SHORT_MOVE


@kernel
def _is_alone(state: GameState, shot: Shot) -> bool:
    """A quick test that most shots and debris pass: no ship is near the end of a short move."""
    bits = _ships_at(state, shot.x, shot.y, 0)
    for word in range(1, state.strip_words):
        bits |= _ships_at(state, shot.x, shot.y, word)
    return (bits == 0) & _is_short(sweep_of_shot(shot))


@separate
def next_victim(state: GameState, world: World, shot: Shot, least: int) -> int:
    while True:
        near = _next_near(state, world, sweep_of_shot(shot), least)
        if near == NOBODY or (
            in_play(ship_at(state, near)) and is_hit_by(state, world, near, shot)
        ):
            return near
        least = near + 1


@kernel
def _meet_later_ships(state: GameState, world: World, index: int) -> None:
    ship, near = ship_at(state, index), index
    while True:
        near = _next_near(state, world, sweep_of_ship(ship), near + 1)
        if near == NOBODY:
            return
        other = ship_at(state, near)
        if in_play(other) and touches(world, ship, sweep_of_ship(other), COLLISION_RADIUS):
            collide(state, world, index, near)
