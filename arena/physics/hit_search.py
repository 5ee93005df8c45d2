"""Moving shots and debris, and finding the ships that they hit. `hits.py` has what a hit does.

`find_hits` serves any game, at a cost in proportion to ships, shots and debris. The map is cut into
upright strips and into level ones. Each strip has a bit for every ship that swept near it in this
frame. Only a ship whose bit is set on both axes can have been touched.

`find_duel_hits` serves two enemies on a plain map, which is how most games are played. Everything
is tested against both ships, a group at a time. A piece of debris is dropped as soon as it is
leaving the ship that it could hit, since nothing on such a map can turn it back. Pieces are taken
from the last to the first, and the last takes the place of one that ends. That order shows in the
rounding when several hit at once.
"""

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first, copy_member
from arena.jit.instructions import bits_of, leading_zeros, lowest_bit, quotient
from arena.jit.lanes import Lanes, as_float, least
from arena.jit.separate import separate_when
from arena.maps.world import World
from arena.physics.fixtures import work_cannons
from arena.physics.hits import (
    COLLISION_RADIUS,
    Sweep,
    collide,
    in_play,
    is_hit_by,
    may_pass_within,
    sweep_of_ship,
    sweep_of_shot,
    take_debris,
    take_shots,
    touches,
)
from arena.physics.launching import SHOT_RADIUS
from arena.physics.shots import advance, advance_shots, glide
from arena.physics.state import (
    NOBODY,
    SHIPS_IN_WORD,
    STRIPS,
    GameState,
    Shot,
    piece_at,
    pieces_from,
    ship_at,
    shot_at,
    shots_from,
    strip_at,
)
from arena.units import CLICKS

_SHORT_MOVE = 44 * CLICKS  # on each axis; most shots and debris move less in a frame
# Nothing hits from farther, even after rounding, or ends a short move farther from what it hit.
_MARGIN = (COLLISION_RADIUS + 2) * CLICKS + _SHORT_MOVE

_FLIES_ON, _ENDS, _HITS = range(3)


@separate_when(lambda state, _: not state.is_duel)
def move_shots(state: GameState, world: World) -> None:
    for first in range(0, state.shot_count, GROUP):
        advance_shots(state, world, first)
    if world.cannon_count:
        work_cannons(state, world)


@separate_when(lambda state, _: not state.is_duel)
def find_hits(state: GameState, world: World) -> None:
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


@separate_when(lambda state, _: not state.is_duel)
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


@kernel
def find_duel_hits(state: GameState, world: World) -> None:
    """It moves the shots too, in the same pass: on a plain map their order is of no account."""
    first, second = ship_at(state, 0), ship_at(state, 1)
    sweeps = sweep_of_ship(first), sweep_of_ship(second)
    near = first.alive and second.alive and may_pass_within(sweeps[0], sweeps[1], COLLISION_RADIUS)
    for start in range(0, state.shot_count, GROUP):
        advance_shots(state, world, start)
        shots = shots_from(state, start)
        sweep, armed = sweep_of_shot(shots), shots.armed_at <= state.frame
        at_first = may_pass_within(sweeps[0], sweep, SHOT_RADIUS) & (armed | (shots.owner != 0))
        at_second = may_pass_within(sweeps[1], sweep, SHOT_RADIUS) & (armed | (shots.owner != 1))
        near |= bits_of((at_first | at_second) & among_first(state.shot_count - start)) != 0
    if near:
        resolve_duel_hits(state, world)
    if state.piece_count:
        move_duel_debris(state, world)


@separate_when(lambda state, _: state.is_duel)
def resolve_duel_hits(state: GameState, world: World) -> None:
    first, second = ship_at(state, 0), ship_at(state, 1)
    both_in_play = in_play(first) and in_play(second)
    if both_in_play and touches(world, first, sweep_of_ship(second), COLLISION_RADIUS):
        collide(state, world, 0, 1)
    for index in range(2):
        if in_play(ship_at(state, index)):
            take_shots(state, world, index)


@separate_when(lambda state, _: state.is_duel)
def move_duel_debris(state: GameState, world: World) -> None:
    for first in range((state.piece_count - 1) // GROUP * GROUP, -1, -GROUP):
        _move_group(state, world, first)


@kernel
def _move_group(state: GameState, world: World, first: int) -> None:
    """The pieces that nothing can befall move together, and then the others one by one."""
    pieces, in_flight = pieces_from(state, first), among_first(state.piece_count - first)
    move = _next_move(pieces)
    near = _near(state, 0, pieces, move) | _near(state, 1, pieces, move)
    quiet = in_flight & ~near & (least(pieces.clear_until, pieces.last_frame) >= state.frame)
    glide(pieces, quiet)
    pending, unmoved, fate = bits_of(in_flight), ~bits_of(quiet), _HITS
    while fate == _HITS:  # that changes the ship's velocity, and so which of the rest leave it
        leaving = _leaving(state, 0, pieces, move) | _leaving(state, 1, pieces, move)
        fate = _FLIES_ON
        while pending & (leaving | unmoved) and fate != _HITS:
            lane = 63 - leading_zeros(pending & (leaving | unmoved))
            piece, pending = piece_at(state, first + lane), pending & (1 << lane) - 1
            fate = _fly(state, world, piece, bits_of(near) >> lane & 1, leaving >> lane & 1)
            if fate != _FLIES_ON:
                state.piece_count -= 1
                copy_member(piece, piece_at(state, state.piece_count))


@kernel
def _fly(state: GameState, world: World, piece: Shot, is_near: int, is_leaving: int) -> int:
    ship = ship_at(state, 1 - piece.owner)
    hits = is_near != 0 and touches(world, ship, _next_move(piece), piece.radius)
    if is_leaving and not hits:
        return _ENDS
    advance(state, world, piece)
    if piece.last_frame < state.frame:
        return _ENDS
    if hits:
        take_debris(world, ship, piece)
    return _HITS if hits else _FLIES_ON


@kernel
def _next_move(piece: Shot) -> Sweep:
    return Sweep(piece.x, piece.y, piece.x + piece.step_x, piece.y + piece.step_y)


@kernel
def _near(state: GameState, index: int, pieces: Shot, move: Sweep) -> Lanes:
    """Flags for those that may hit this ship."""
    ship = ship_at(state, index)
    if not ship.alive:
        return among_first(0)
    return may_pass_within(sweep_of_ship(ship), move, pieces.radius) & (pieces.owner != index)


@kernel
def _leaving(state: GameState, index: int, pieces: Shot, move: Sweep) -> int:
    """Bits for those that could hit only this ship, and are leaving it."""
    ship = ship_at(state, index)
    if not ship.alive:
        return 0
    across = as_float(ship.x - move.x) * (as_float(pieces.vx) - as_float(ship.vx))
    up = as_float(ship.y - move.y) * (as_float(pieces.vy) - as_float(ship.vy))
    return bits_of((across + up <= 0) & (pieces.owner != index))
