"""All that changes in a game. Positions are in clicks and velocities in pixels a frame.

A `GameState` is a header. Its ships, shots and so on lie behind it, in rows that `new_state`
sizes for the game.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from arena.jit.groups import GROUP, Grouped, groups_behind
from arena.jit.pointers import Word, address_of, at_address, records_at, row_behind
from arena.jit.rng import Rng
from arena.jit.structs import LINE, Int16, Int32, Single, Struct, as_array
from arena.maps.world import World
from arena.units import CLICK_BITS, HEADINGS
from protocol.plumbing.errors import InputError

NEVER = 1 << 62
NEVER_ARMED = 1 << 30  # a frame that no game reaches, and that a shot's record can hold
NOBODY = -1

# Where ships start: on any free base in each life, on the same one after the first, or as set.
RESPAWNS = "random", "home", "fixed"
AT_RANDOM, AT_HOME, AT_FIXED_BASES = range(len(RESPAWNS))

# The kinds of shot. Debris flies as shots do, so it shares their record.
SHIP_SHOT, CANNON_SHOT, FLAK, DEBRIS, WRECKAGE = range(5)

COSINES = np.cos(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)
SINES = np.sin(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)

MAX_OBJECTS = 16_384  # the server's limit; here it holds for shots, and again for debris
_PIECES_A_SHIP = 128  # one with the usual fuel makes up to 110
_PIECES_A_CANNON = 16  # few are firing or exploding at any time
_NARROWEST_STRIP_BITS = CLICK_BITS + 5

STRIPS = 64  # of the index of ships, at most, on each axis
SHIPS_IN_WORD = 62


class Controls(Struct):
    """The keys that are held, and the pointer's move in this frame."""

    thrust: bool
    fire: bool
    shield: bool
    refuel: bool
    self_destruct: bool  # at once; a caller that wants the server's countdown keeps it
    turn_key: int  # 1 for left, -1 for right
    pointer: int  # positive is clockwise


class Ship(Struct):
    alive: bool
    shielded: bool
    shield_was_held: bool
    under_fire: bool  # a shot may have touched it in this frame
    fate: int  # one of `fates`
    killer: int  # the ship behind its fate, or NOBODY
    team: int
    x: int
    y: int
    swept_from_x: int  # where this frame's hit tests begin
    swept_from_y: int
    vx: Single
    vy: Single
    thrust_x: Single  # what its engine added in the last frame
    thrust_y: Single
    heading: int
    fine_heading: Single
    turn_rate: Single
    fuel: int
    mass: Single
    controls: Controls
    power: Single
    turn_speed: Single
    turn_resistance: Single
    shot_speed: Single
    gun_ready_at: int
    shots_in_flight: int
    born_at: int
    respawn_at: int
    lives_left: int  # spare ones in this round; below 0 it waits for the next
    home: int  # the index of its base
    shield_frames: int  # left of a starting shield that is timed
    station: int  # the one that it draws fuel from, or NOBODY
    wormhole_entered: int  # it comes out of another in the next frame; or NOBODY
    wormhole_left: int  # this one does not take it back at once; or NOBODY
    shoved_by: int
    shoved_at: int


class Shot(Grouped):
    x: Int32
    y: Int32
    from_x: Int32  # where this frame's hit tests begin
    from_y: Int32
    step_x: Int32  # its velocity in whole clicks
    step_y: Int32
    clear_until: Int32  # up to this frame it flies straight and meets nothing
    armed_at: Int32  # the first frame in which it can hit its owner
    owner: Int32  # a ship, or NOBODY for a cannon
    radius: Int32  # pixels from a ship's centre within which it hits
    last_frame: Int32
    vx: Single
    vy: Single
    team: Int16
    kind: Int16
    mass: float


class Cannon(Struct):
    destroyed: bool
    dead_frames: int  # until it is back
    looks_at: int  # the frame in which it next looks for a target


class Station(Struct):
    fuel: int
    counted_at: int  # the frame that `fuel` is of; it refills from then on


class Wormhole(Struct):
    exit: int
    held_until: int  # before this frame, a ship too comes out at `exit`


class GameState(Struct):
    frame: int
    rng: Rng
    ship_count: int
    shot_count: int
    piece_count: int
    death_count: int  # in the last frame
    is_duel: bool  # two enemies on a plain map, which need no index to find their hits
    has_debris: bool
    respawn: int
    sweep_at: int  # the first frame in which a shot ends
    round_began_at: int  # the frame in which the last round ended, or 0
    shot_capacity: int
    piece_capacity: int
    strip_bits: int  # a strip of the index of ships is 2 ** this many clicks wide
    strip_words: int  # that it takes to have a bit for each ship
    size: int  # bytes, with the rows
    shots_start: int
    pieces_start: int
    cannons_start: int
    stations_start: int
    wormholes_start: int
    base_users_start: int
    strips_start: int


state_at = at_address(GameState)
ship_at = row_behind(GameState, None, Ship)
shot_at = groups_behind(GameState, "shots_start", Shot)  # oldest first
piece_at = groups_behind(GameState, "pieces_start", Shot)  # of debris
shots_from = groups_behind(GameState, "shots_start", Shot, whole=True)
pieces_from = groups_behind(GameState, "pieces_start", Shot, whole=True)
cannon_at = row_behind(GameState, "cannons_start", Cannon)
station_at = row_behind(GameState, "stations_start", Station)
wormhole_at = row_behind(GameState, "wormholes_start", Wormhole)
base_user_at = row_behind(GameState, "base_users_start", Word)  # the ship whose home it is
strip_at = row_behind(GameState, "strips_start", Word)


def ships_of(state: GameState) -> NDArray[Any]:
    """A view, valid while the state is alive."""
    return records_at(Ship.dtype, address_of(state) + GameState.dtype.itemsize, state.ship_count)


def shots_of(state: GameState, *fields: str) -> NDArray[Any]:
    """A copy of the shots now in flight, with these fields or else with all."""
    fields = fields or Shot.dtype.names or ()
    count = state.shot_count
    groups = records_at(Shot.group, address_of(state) + state.shots_start, -(-count // GROUP))
    shots = np.empty(count, (np.record, Shot.dtype[list(fields)]))
    for field in fields:
        shots[field] = groups[field].flat[:count]
    return shots


def new_state(world: World, teams: Sequence[int], respawn: int = AT_RANDOM) -> GameState:
    """A ship for each entry of `teams`. Set its generator and handicaps, then call `start_game`.

    Where the map's teams hold, a ship's team becomes the number of its bases on the map.
    """
    teams, homes = share_out_bases(world, teams)
    state = _allocate(world, len(teams))
    state.respawn, state.has_debris = respawn, True
    state.is_duel = bool(world.is_plain) and len(teams) == len(set(teams)) == 2
    longer_side = int(max(world.width, world.height))
    state.strip_bits = max(_NARROWEST_STRIP_BITS, (longer_side // STRIPS).bit_length())
    fleet = ships_of(state)
    fleet["team"], fleet["home"] = teams, homes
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
    strip_words = -(-ship_count // SHIPS_IN_WORD)
    rows = {
        "shots_start": (Shot.group, -(-shot_capacity // GROUP)),
        "pieces_start": (Shot.group, -(-piece_capacity // GROUP)),
        "cannons_start": (Cannon.dtype, world.cannon_count),
        "stations_start": (Station.dtype, world.station_count),
        "wormholes_start": (Wormhole.dtype, world.wormhole_count),
        "base_users_start": (Word.dtype, world.base_count),
        "strips_start": (Word.dtype, 2 * STRIPS * strip_words),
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
