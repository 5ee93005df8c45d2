"""One frame of a duel, in the server's order."""

from arena.jit.compiling import outer_kernel, rare_kernel
from arena.maps.world import World
from arena.physics.debris import explode, move_debris
from arena.physics.hits import resolve_hits
from arena.physics.ships import fly, respawn
from arena.physics.shots import clear_shots, expire_shots, move_shots, pull_trigger
from arena.physics.state import ROUND_ENDED, UNHARMED, Duel


@outer_kernel
def step(duel: Duel, world: World) -> None:
    """Play one frame with the controls that the ships hold."""
    duel.frame += 1
    for side in range(2):
        ship = duel.ships[side]
        ship.fate = UNHARMED
        if ship.alive & ship.controls.fire & (duel.frame >= ship.gun_ready_at):
            pull_trigger(duel, world, side)
    move_shots(duel, world)
    for side in range(2):
        ship = duel.ships[side]
        if ship.alive:
            fly(ship, world)
        elif duel.frame == ship.respawn_at:
            respawn(duel, world, side)
    resolve_hits(duel)
    if duel.piece_count:
        move_debris(duel, world)
    if duel.ships[0].fate != UNHARMED or duel.ships[1].fate != UNHARMED:
        _carry_out_deaths(duel, world)
    expire_shots(duel)


@rare_kernel
def _carry_out_deaths(duel: Duel, world: World) -> None:
    for side in range(2):
        ship = duel.ships[side]
        if world.death_ends_round and ship.alive and ship.fate == UNHARMED:
            ship.fate = ROUND_ENDED
        if ship.fate != UNHARMED:
            if duel.has_debris and ship.fate != ROUND_ENDED:
                explode(duel, side)
            ship.alive = False
            ship.respawn_at = duel.frame + world.respawn_frames
    if world.death_ends_round:
        clear_shots(duel)
