"""The course of a game: its start, one frame in the server's order, and births, deaths and rounds.

Whatever befalls a ship in a frame only sets its fate. It dies once all hits have been found.
"""

from arena.jit.compiling import kernel, outer_kernel
from arena.jit.rng import below, uniform
from arena.jit.separate import always, separate_when
from arena.maps.world import World
from arena.physics import fates
from arena.physics.fixtures import burst_spent_shots, man_cannons, open_wormholes
from arena.physics.hit_search import find_duel_hits, find_hits, move_shots
from arena.physics.launching import explode
from arena.physics.ships import FULL_TANK, STATION_START, fly, weigh, work_shield_key
from arena.physics.shots import clear_shots, pull_trigger, sweep_shots
from arena.physics.state import (
    AT_FIXED_BASES,
    AT_RANDOM,
    NOBODY,
    GameState,
    Ship,
    base_user_at,
    ship_at,
    station_at,
)

_SHIELD_SECONDS = 2  # at the start of a life, where shields are not otherwise allowed
_SHOVE_FRAMES = 20  # a crash this soon after a shove is the shover's kill


@separate_when(always)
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


@outer_kernel
def step(state: GameState, world: World) -> None:
    """Play one frame with the controls that the ships hold."""
    ship_count = state.ship_count
    state.frame += 1
    state.death_count = 0
    for index in range(ship_count):
        ship = ship_at(state, index)
        destroys_itself = ship.alive & ship.controls.self_destruct
        ship.fate = fates.SELF_DESTRUCTED if destroys_itself else fates.UNHARMED
        ship.killer = NOBODY
        if world.has_shields and ship.alive:
            work_shield_key(state, world, ship)
        can_fire = ship.alive & (not ship.shielded) & (state.frame >= ship.gun_ready_at)
        if can_fire & ship.controls.fire:
            pull_trigger(state, world, index)
    if not state.is_duel:
        move_shots(state, world)
    for index in range(ship_count):
        ship = ship_at(state, index)
        if (state.frame == ship.respawn_at) & (not ship.alive) & (ship.lives_left >= 0):
            respawn(state, world, index)
        if ship.alive:
            fly(state, world, ship)
    if state.is_duel:
        find_duel_hits(state, world)
    else:
        find_hits(state, world)
    for index in range(ship_count):
        if ship_at(state, index).fate != fates.UNHARMED:
            carry_out_deaths(state, world)
            break
    if state.frame >= state.sweep_at:
        if world.cannon_count:
            burst_spent_shots(state, world)
        sweep_shots(state)
    if world.has_rounds:
        end_round_if_over(state, world)


@separate_when(always)
def choose_base(state: GameState, world: World, index: int) -> None:
    """Make any base of its team that is no other ship's home its own."""
    ship = ship_at(state, index)
    if ship.home != NOBODY:
        base_user_at(state, ship.home).value = NOBODY
    free = 0
    for base in range(world.base_count):
        free += _is_free(state, world, base, ship)
    # Counted from the home of the ship before it.
    base = ship_at(state, (index - 1) % state.ship_count).home
    for _ in range(below(state.rng, free) + 1):
        base = (base + 1) % world.base_count
        while not _is_free(state, world, base, ship):
            base = (base + 1) % world.base_count
    ship.home, base_user_at(state, base).value = base, index


@kernel
def _is_free(state: GameState, world: World, base: int, ship: Ship) -> bool:
    is_allowed = not world.team_play or world.bases[base].team == ship.team
    return is_allowed & (base_user_at(state, base).value == NOBODY)


@separate_when(always)
def spawn(state: GameState, world: World, ship: Ship, fuel: int) -> None:
    """Put a ship at rest on its base."""
    base = world.bases[ship.home]
    ship.alive, ship.fate, ship.killer, ship.born_at = True, fates.UNHARMED, NOBODY, state.frame
    ship.x = ship.swept_from_x = base.x
    ship.y = ship.swept_from_y = base.y
    ship.vx = ship.vy = ship.thrust_x = ship.thrust_y = ship.turn_rate = 0
    ship.fine_heading = ship.heading = base.heading
    controls = ship.controls
    controls.thrust = controls.fire = controls.shield = controls.refuel = False
    controls.self_destruct = False
    controls.turn_key = controls.pointer = 0
    ship.shielded, ship.shield_was_held = world.has_shields, False
    ship.shield_frames = _SHIELD_SECONDS * world.fps
    ship.station = ship.wormhole_entered = ship.wormhole_left = ship.shoved_by = NOBODY
    ship.fuel = fuel
    weigh(ship, world)


@separate_when(always)
def respawn(state: GameState, world: World, index: int) -> None:
    ship = ship_at(state, index)
    refill = world.initial_fuel + int(uniform(state.rng, 0.0, 0.2 * world.initial_fuel))
    if state.respawn == AT_RANDOM:
        choose_base(state, world, index)
    spawn(state, world, ship, min(max(int(0.9 * ship.fuel), refill), FULL_TANK))


@separate_when(always)
def carry_out_deaths(state: GameState, world: World) -> None:
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        if ship.fate == fates.UNHARMED:
            continue
        crashed = ship.fate in (fates.CRASHED_FAST, fates.CRASHED_ASKEW, fates.HIT_CANNON)
        if crashed and state.frame - ship.shoved_at <= _SHOVE_FRAMES:
            ship.killer = ship.shoved_by
        if state.has_debris:
            explode(state, world, ship, index)
        _die(state, world, ship)
        ship.lives_left -= world.limited_lives


@kernel
def _die(state: GameState, world: World, ship: Ship) -> None:
    state.death_count += ship.alive
    ship.alive = ship.shielded = False
    ship.respawn_at = state.frame + world.respawn_frames


@kernel
def start_round(state: GameState, world: World) -> None:
    state.round_began_at = state.frame
    for index in range(state.ship_count):
        ship_at(state, index).lives_left = world.lives * world.limited_lives


@separate_when(lambda _, world: world.has_rounds)
def end_round_if_over(state: GameState, world: World) -> None:
    time_is_up = 0 < world.round_frames <= state.frame - state.round_began_at
    if not (time_is_up or _is_decided(state)):
        return
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        if world.round_resets:
            ship.fate = fates.ROUND_ENDED if ship.alive else ship.fate
            _die(state, world, ship)
        elif not ship.alive and ship.respawn_at <= state.frame:
            respawn(state, world, index)
            ship.mass = world.ship_mass  # the server adds its fuel only in its first frame
    if world.round_resets:
        clear_shots(state)
    start_round(state, world)


@kernel
def _is_decided(state: GameState) -> bool:
    """Some team has no lives left, and at most one team has."""
    team_left = NOBODY
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        if ship.lives_left >= 0:
            if team_left not in (NOBODY, ship.team):
                return False
            team_left = ship.team
    for index in range(state.ship_count):  # noqa: SIM110 (numba has no `any`)
        if ship_at(state, index).team != team_left:
            return True
    return False
