"""Fetching the next games' memory while this one plays.

A thousand games that each play one frame do not fit in the cache, and would spend half their time
waiting for it. The sizes below cover the fields that every frame touches, which come first.
"""

from typing import Any, cast

from arena.game.pilot_state import PilotState, queued_command, word_in
from arena.game.records import match_in, pilot_in
from arena.jit.compiling import kernel
from arena.jit.groups import GROUP
from arena.jit.prefetching import prefetch
from arena.jit.separate import separate
from arena.jit.structs import Struct
from arena.physics.state import GameState, Ship, Shot, ship_at, state_at
from arena.senses.commands import command_of
from arena.senses.queries import SeenShot, Senses


def _bytes_before(struct: type[Struct], field: str) -> int:
    return int(cast(Any, struct.dtype.fields)[field][1])


_PILOT, _SENSES = _bytes_before(PilotState, "flight_stats"), _bytes_before(Senses, "sent") + 16
_STATE, _SHIP, _SEEN_SHOT = (it.dtype.itemsize for it in (GameState, Ship, SeenShot))
_SHOTS = Shot.group.itemsize
MATCHES_IN_CACHE = 64  # for no more than these, `fetch_ahead` is neither loaded nor called
_FEW = 4  # ships, beyond which a game is too long for any wait to matter


@kernel
def _bytes_of(shots: int) -> int:
    return (shots + GROUP - 1) // GROUP * _SHOTS


@separate
def fetch_ahead(matches_address: int, index: int, match_count: int) -> None:
    """The heads of the game after next, and then the rows that the next one's heads lead to."""
    if index + 2 < match_count:
        later = match_in(matches_address, index + 2)
        prefetch(state_at(later.state_address), _STATE + 2 * _SHIP)
        prefetch(pilot_in(later.pilots_address, 0), _PILOT)
        prefetch(pilot_in(later.pilots_address, 1), _PILOT)
    match = match_in(matches_address, index + 1)
    state = state_at(match.state_address)
    prefetch(word_in(match.state_address + state.shots_start, 0), _bytes_of(state.shot_count))
    prefetch(word_in(match.state_address + state.pieces_start, 0), _bytes_of(state.piece_count))
    for ship in range(min(state.ship_count, _FEW)):
        if ship_at(state, ship).alive:
            pilot = pilot_in(match.pilots_address, ship)
            prefetch(queued_command(pilot, state.frame), 1)
            prefetch(pilot.senses, _SENSES)
            prefetch(command_of(pilot.senses.sent, state.frame), 1)
            prefetch(pilot.senses.shots[0], state.shot_count * _SEEN_SHOT)
            prefetch(word_in(pilot.genes_address, 0), 1)
