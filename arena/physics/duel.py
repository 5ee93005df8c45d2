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
    passes_within,
    sweep_of_ship,
    sweep_of_shot,
    take_debris,
    take_shots,
)
from arena.physics.launching import SHOT_RADIUS
from arena.physics.shots import advance
from arena.physics.state import GameState, Shot, piece_at, ship_at, shot_at


@kernel
def find_duel_hits(state: GameState, world: World) -> None:
    first, second = ship_at(state, 0), ship_at(state, 1)
    both_in_play = in_play(first) & in_play(second)
    if both_in_play and passes_within(
        sweep_of_ship(first), sweep_of_ship(second), COLLISION_RADIUS
    ):
        collide(state, world, 0, 1)
    for index in range(2):
        ship = ship_at(state, index)
        if in_play(ship):
            sweep = sweep_of_ship(ship)
            for shot in range(state.shot_count):
                if passes_within(sweep, sweep_of_shot(shot_at(state, shot)), SHOT_RADIUS):
                    take_shots(state, world, index)
                    break
    if state.piece_count:
        move_duel_debris(state, world)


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
    if ship.alive:
        x, y = piece.x + piece.step_x, piece.y + piece.step_y
        hits = passes_within(sweep_of_ship(ship), Sweep(piece.x, piece.y, x, y), piece.radius)
        closing_x, closing_y = 1.0 * piece.vx - ship.vx, 1.0 * piece.vy - ship.vy
        if not hits and (ship.x - x) * closing_x + (ship.y - y) * closing_y <= 0:
            return False
    advance(state, world, piece)
    if piece.last_frame < state.frame:
        return False
    if hits:
        take_debris(world, ship, piece)
    return not hits
