"""The start of a game, and one frame of it in the server's order."""

from arena.jit.compiling import outer_kernel
from arena.jit.separate import separate
from arena.maps.world import World
from arena.physics.crowd import find_crowd_hits, move_crowd_shots
from arena.physics.duel import find_duel_hits
from arena.physics.fixtures.cannons import burst_spent_shots, man_cannons
from arena.physics.fixtures.fuel import STATION_START
from arena.physics.fixtures.wormholes import open_wormholes
from arena.physics.lives import (
    carry_out_deaths,
    choose_base,
    end_round_if_over,
    respawn,
    spawn,
    start_round,
)
from arena.physics.ships import fly, work_shield_key
from arena.physics.shots import clear_shots, pull_trigger, sweep_shots
from arena.physics.state import (
    AT_FIXED_BASES,
    NOBODY,
    SELF_DESTRUCTED,
    UNHARMED,
    GameState,
    base_user_at,
    ship_at,
    station_at,
)


@separate
def start_game(state: GameState, world: World) -> None:
    """Begin anew from the state's generator. Ships keep their teams and handicaps."""
    state.frame = state.death_count = 0
    clear_shots(state)
    start_round(state, world)
    if state.respawn != AT_FIXED_BASES:
        for base in range(world.base_count):
            base_user_at(state, base).value = NOBODY
        for index in range(state.ship_count):
            ship_at(state, index).home = NOBODY
        # The last ship draws first as well, so that the first has a home to count from.
        for index in range(-1, state.ship_count):
            choose_base(state, world, index % state.ship_count)
    for index in range(state.ship_count):
        ship_at(state, index).gun_ready_at = 0
        spawn(state, world, ship_at(state, index), world.initial_fuel)
    for index in range(world.station_count):
        station_at(state, index).fuel, station_at(state, index).counted_at = STATION_START, 0
    if world.cannon_count:
        man_cannons(state, world)
    if world.wormhole_count:
        open_wormholes(state, world)


def is_plain_duel(state: GameState, world: World) -> bool:
    """Two enemies, among walls and nothing else."""
    extras = world.has_forces, world.has_shields, world.has_rounds, world.station_count
    return bool(state.is_duel) and not any((*extras, world.cannon_count, world.wormhole_count))


@outer_kernel
def step(state: GameState, world: World, plain: bool = False) -> None:
    """Play one frame with the controls that the ships hold.

    For a plain duel, a constant `plain` lets the compiler leave out all that cannot happen.
    """
    ship_count = 2 if plain else state.ship_count
    state.frame += 1
    state.death_count = 0
    for index in range(ship_count):
        ship = ship_at(state, index)
        ship.fate = SELF_DESTRUCTED if ship.alive & ship.controls.self_destruct else UNHARMED
        ship.killer = NOBODY
        if not plain and world.has_shields and ship.alive:
            work_shield_key(state, world, ship)
        can_fire = ship.alive & (not ship.shielded) & (state.frame >= ship.gun_ready_at)
        if can_fire & ship.controls.fire:
            pull_trigger(state, world, index)
    if not (plain or state.is_duel):
        move_crowd_shots(state, world)
    for index in range(ship_count):
        ship = ship_at(state, index)
        if (state.frame == ship.respawn_at) & (not ship.alive) & (ship.lives_left >= 0):
            respawn(state, world, index)
        if ship.alive:
            fly(state, world, ship, plain)
    if plain or state.is_duel:
        find_duel_hits(state, world)
    else:
        find_crowd_hits(state, world)
    fates = UNHARMED
    for index in range(ship_count):
        fates |= ship_at(state, index).fate
    if fates != UNHARMED:
        carry_out_deaths(state, world)
    if state.frame >= state.sweep_at:
        if not plain and world.cannon_count:
            burst_spent_shots(state, world)
        sweep_shots(state)
    if not plain and world.has_rounds:
        end_round_if_over(state, world)
