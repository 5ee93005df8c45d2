"""Finding the hits of two enemies on a plain map, which is how most games are played.

Everything is tested against both ships, and a piece of debris is dropped as soon as it is leaving
the ship that it could hit, since nothing on such a map can turn it back.
"""

from arena.jit.compiling import kernel
from arena.jit.pointers import overwrite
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
from arena.physics.shots import advance
from arena.physics.state import NOBODY, GameState, Shot, piece_at, ship_at, shot_at


@kernel
def find_duel_hits(state: GameState, world: World) -> None:
    """It moves the shots too, in the same pass: on a plain map their order is of no account."""
    first, second = ship_at(state, 0), ship_at(state, 1)
    sweeps = sweep_of_ship(first), sweep_of_ship(second)
    near = may_pass_within(sweeps[0], sweeps[1], COLLISION_RADIUS) & first.alive & second.alive
    for index in range(state.shot_count):
        shot = shot_at(state, index)
        advance(state, world, shot)
        sweep, immune = sweep_of_shot(shot), shot.owner if state.frame < shot.armed_at else NOBODY
        near |= may_pass_within(sweeps[0], sweep, SHOT_RADIUS) & (immune != 0)
        near |= may_pass_within(sweeps[1], sweep, SHOT_RADIUS) & (immune != 1)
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


@separate
def move_duel_debris(state: GameState, world: World) -> None:
    for index in range(state.piece_count - 1, -1, -1):
        piece = piece_at(state, index)
        if not _flies_on(state, world, piece):
            state.piece_count -= 1
            overwrite(piece, piece_at(state, state.piece_count))


@kernel
def _flies_on(state: GameState, world: World, piece: Shot) -> bool:
    ship, hits = ship_at(state, 1 - piece.owner), False
    x, y = piece.x + piece.step_x, piece.y + piece.step_y
    if ship.alive:
        sweep = Sweep(piece.x, piece.y, x, y)
        near = may_pass_within(sweep_of_ship(ship), sweep, piece.radius)
        hits = near and touches(world, ship, sweep, piece.radius)
        closing_x, closing_y = 1.0 * piece.vx - ship.vx, 1.0 * piece.vy - ship.vy
        if not hits and (ship.x - x) * closing_x + (ship.y - y) * closing_y <= 0:
            return False
    advance(state, world, piece)
    if piece.last_frame < state.frame:
        return False
    if hits:
        take_debris(world, ship, piece)
    return not hits
