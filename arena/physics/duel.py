"""Finding the hits of two enemies on a plain map, which is how most games are played.

Everything is tested against both ships, a group of shots at a time.

Debris in a duel on a plain map.

A piece is dropped as soon as it is leaving the ship that it could hit, since nothing on such a map
can turn it back. Pieces are taken from the last to the first, and the last takes the place of one
that ends. That order shows in the rounding when several hit at once.
"""

from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first, copy_member
from arena.jit.integers import bits_of, highest_bit
from arena.jit.lanes import Lanes, as_float, least
from arena.jit.separate import separate
from arena.maps.world import World
from arena.physics.hits import (
    COLLISION_RADIUS,
    Sweep,
    collide,
    in_play,
    may_pass_within,
    sweep_of_ship,
    sweep_of_shot,
    take_debris,
    take_shots,
    touches,
)
from arena.physics.launching import SHOT_RADIUS
from arena.physics.shots import advance, advance_shots, glide
from arena.physics.state import GameState, Shot, piece_at, pieces_from, ship_at, shots_from

_FLIES_ON, _ENDS, _HITS = range(3)


@separate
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
            lane = highest_bit(pending & (leaving | unmoved))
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


@kernel
def find_duel_hits(state: GameState, world: World) -> None:
    """It moves the shots too, in the same pass: on a plain map their order is of no account."""
    first, second = ship_at(state, 0), ship_at(state, 1)
    sweeps = sweep_of_ship(first), sweep_of_ship(second)
    near = may_pass_within(sweeps[0], sweeps[1], COLLISION_RADIUS) & first.alive & second.alive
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


@separate
def resolve_duel_hits(state: GameState, world: World) -> None:
    first, second = ship_at(state, 0), ship_at(state, 1)
    both_in_play = in_play(first) and in_play(second)
    if both_in_play and touches(world, first, sweep_of_ship(second), COLLISION_RADIUS):
        collide(state, world, 0, 1)
    for index in range(2):
        if in_play(ship_at(state, index)):
            take_shots(state, world, index)
