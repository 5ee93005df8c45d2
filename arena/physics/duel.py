"""Finding the hits of two enemies on a plain map, which is how most games are played.

Everything is tested against both ships, a group of shots at a time.
"""

from arena.jit.bits import bits_of
from arena.jit.compiling import kernel
from arena.jit.groups import GROUP, among_first
from arena.jit.separate import separate
from arena.maps.world import World
from arena.physics.duel_debris import move_duel_debris
from arena.physics.hits import (
    COLLISION_RADIUS,
    collide,
    in_play,
    may_pass_within,
    sweep_of_ship,
    sweep_of_shot,
    take_shots,
    touches,
)
from arena.physics.launching import SHOT_RADIUS
from arena.physics.shots import advance_shots
from arena.physics.state import GameState, ship_at, shots_from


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
