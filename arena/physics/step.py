"""The start of a game, and one frame of it in the server's order.

A new game's state: sized for its ships and its map, with the kernels that they need loaded.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from arena import units
from arena.jit.compiling import outer_kernel
from arena.jit.groups import GROUP
from arena.jit.prefetching import LINE
from arena.jit.separate import load, separate
from arena.jit.structs import as_array
from arena.maps.world import World
from arena.physics import (
    cannons,
    crowd,
    duel,
    fuel,
    hits,
    hull,
    launching,
    lives,
    ships,
    shots,
    walls,
    wormholes,
)
from arena.physics.cannons import burst_spent_shots, man_cannons
from arena.physics.crowd import find_crowd_hits, move_crowd_shots
from arena.physics.duel import find_duel_hits
from arena.physics.fuel import STATION_START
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
    AT_RANDOM,
    NOBODY,
    SELF_DESTRUCTED,
    UNHARMED,
    Cannon,
    GameState,
    Ship,
    Shot,
    Station,
    Word,
    Wormhole,
    base_user_at,
    ship_at,
    ships_of,
    station_at,
)
from arena.physics.wormholes import open_wormholes
from protocol.plumbing.errors import InputError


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


MAX_OBJECTS = 16_384  # the server's limit; here it holds for shots, and again for debris
USUAL_POWER = 45
_PIECES_A_SHIP = 128  # one with the usual fuel makes up to 110
_PIECES_A_CANNON = 16  # few are firing or exploding at any time
_NARROWEST_STRIP_BITS = units.CLICK_BITS + 5


def new_state(
    world: World, teams: Sequence[int], respawn: int = AT_RANDOM, load_kernels: bool = True
) -> GameState:
    """A ship for each entry of `teams`. Set the generator, then call `start_game`.

    Where the map's teams hold, a ship's team becomes the number of its bases on the map.
    """
    if not 1 <= len(teams) <= units.MAX_SHIPS:
        raise InputError(f"a game has 1 to {units.MAX_SHIPS} ships, not {len(teams)}")
    teams, homes = share_out_bases(world, teams)
    state = _allocate(world, len(teams))
    state.respawn, state.has_debris = respawn, True
    state.is_duel = bool(world.is_plain) and len(teams) == len(set(teams)) == 2
    longer_side = int(max(world.width, world.height))
    state.strip_bits = max(_NARROWEST_STRIP_BITS, (longer_side // crowd.STRIPS).bit_length())
    fleet = ships_of(state)
    fleet["team"], fleet["home"] = teams, homes
    fleet["power"], fleet["turn_speed"] = USUAL_POWER, units.EXACT_TURN_SPEED
    fleet["shot_speed"] = world.shot_speed
    if load_kernels:
        load(*kernels_for(state, world))
    return state


def share_out_bases(world: World, teams: Sequence[int]) -> tuple[list[int], list[int]]:
    """Each ship's team and fixed base. A team's ships spread from its first base to its last."""
    base_teams = as_array(world.bases)["team"][: world.base_count]
    numbers, on_map = sorted(set(teams)), sorted(set(base_teams.tolist()))
    if world.team_play and len(numbers) > len(on_map):
        raise InputError(
            f"the game has {len(numbers)} teams, but the map has bases for {len(on_map)}"
        )
    if world.team_play and not set(numbers) <= set(on_map):
        teams = [on_map[numbers.index(team)] for team in teams]
    groups = np.array(teams) * world.team_play
    homes = np.zeros(len(teams), int)
    for group, count in Counter(groups.tolist()).items():
        bases = np.flatnonzero(base_teams * world.team_play == group)
        if count > len(bases):
            whose = f" of team {group}" if world.team_play else ""
            raise InputError(
                f"{count} ships{whose} need a base each, but the map has {len(bases)}; "
                "add bases to the map, or fly fewer ships"
            )
        homes[groups == group] = bases[np.arange(count) * (len(bases) - 1) // max(1, count - 1)]
    return list(teams), homes.tolist()


def _allocate(world: World, ship_count: int) -> GameState:
    shots_a_ship = min(world.max_shots, -(-world.shot_life // world.fire_repeat))
    from_cannons = world.cannon_count and 256 + world.cannon_count * _PIECES_A_CANNON
    shot_capacity = min(MAX_OBJECTS, ship_count * shots_a_ship + from_cannons)
    piece_capacity = min(MAX_OBJECTS, ship_count * _PIECES_A_SHIP + from_cannons)
    strip_words = -(-ship_count // crowd.SHIPS_IN_WORD)
    rows = {
        "shots_start": (Shot.group, -(-shot_capacity // GROUP)),
        "pieces_start": (Shot.group, -(-piece_capacity // GROUP)),
        "cannons_start": (Cannon.dtype, world.cannon_count),
        "stations_start": (Station.dtype, world.station_count),
        "wormholes_start": (Wormhole.dtype, world.wormhole_count),
        "base_users_start": (Word.dtype, world.base_count),
        "strips_start": (Word.dtype, 2 * crowd.STRIPS * strip_words),
    }
    header = GameState.dtype.itemsize
    first = header + ship_count * Ship.dtype.itemsize
    first += -first % LINE
    *starts, size = np.cumsum([first, *(kind.itemsize * count for kind, count in rows.values())])
    state = cast(GameState, GameState.array(-(-size // header))[0])
    for field, start in zip(rows, starts, strict=True):
        setattr(state, field, start)
    state.size, state.ship_count, state.strip_words = size, ship_count, strip_words
    state.shot_capacity, state.piece_capacity = shot_capacity, piece_capacity
    return state


def kernels_for(state: GameState, world: World) -> Iterator[Callable[..., Any]]:
    """The separate kernels that such a game may call, so that no frame waits for a compile."""
    yield from (walls.next_leg, hull.turn_near_wall, hull.move_near_wall, launching.scatter)
    yield from (shots.pull_trigger, shots.fly_with_care, shots.sweep_shots)
    yield from (hits.touches, hits.take_shots, hits.take_debris, hits.collide)
    yield from (
        lives.choose_base,
        lives.spawn,
        lives.respawn,
        lives.carry_out_deaths,
        start_game,
    )
    if state.is_duel:
        yield from (duel.resolve_duel_hits, duel.move_duel_debris)
    else:
        yield from (crowd.move_crowd_shots, crowd.find_crowd_hits, crowd.next_victim)
    if world.has_slopes:
        load(walls.up_to_slope)
    if world.shots_bounce or world.debris_bounces:
        load(shots.survives_bounce)
    if world.wraps:
        yield hits.touches_across_edges
    if world.has_shields or not (world.shots_kill and world.collisions_kill):
        yield from (hits.absorb, hits.repel)
    if world.has_rounds:
        yield lives.end_round_if_over
    if world.has_shields or world.station_count or world.wormhole_count:
        yield ships.use_equipment
    if world.station_count:
        yield fuel.refuel
    if world.cannon_count or world.wormhole_count:
        yield from (hull.meet_fixture, shots.pass_fixture)
    if world.wormhole_count:
        yield from (wormholes.open_wormholes, wormholes.warp)
    if world.cannon_count:
        yield from (cannons.up_to_cannon, cannons.destroy_cannon, cannons.man_cannons)
        yield from (cannons.work_cannons, cannons.burst_spent_shots)
