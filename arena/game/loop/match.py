"""The frame loop of a game. `advance` is the one kernel that Python calls to play.

In each frame the ships act on their last decisions, the physics steps, and the ships look at the
result and decide again. So between two calls every ship has seen the newest frame, and one that
is flown from outside can be given its answer to it.

Most games are plain duels: two enemies, on a map with walls and nothing else. The loop is written
once, and compiled apart for those with `plain` as a constant, so that all else drops out of it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba

from arena.game.loop.ahead import MATCHES_IN_CACHE, fetch_ahead
from arena.game.loop.counting import count
from arena.game.loop.records import (
    BY_ACTIONS,
    BY_PILOT,
    BY_RAW_CONTROLS,
    OVER,
    RUNNING,
    STARTING,
    Match,
    decision_in,
    match_in,
    pilot_in,
    survey_at,
)
from arena.game.loop.starting import begin, take_next_trial
from arena.game.pilot_state import PilotState, begin_life, decide, deliver, sees, send, take_in
from arena.jit.compiling import (
    INTERPRETED,
    THE_ARENA,
    compiling,
    entry_kernel,
    kernel,
    outer_kernel,
)
from arena.jit.pointers import overwrite
from arena.jit.separate import load, separate
from arena.maps.world import World, world_at
from arena.physics.state import NOBODY, GameState, Ship, ship_at, state_at
from arena.physics.step import step
from arena.senses.observing import Outlook, observe_as_client, observe_exactly
from arena.senses.sights import next_sight
from arena.senses.survey import take_survey

BETWEEN_FRAMES = begin, take_next_trial, count, begin_life  # `advance` needs these loaded too


@cache
def compile_advance(plain: bool, surveyed: bool) -> Callable[[int, int, int], bool]:
    """`advance`, ready for such matches, with no check of its arguments' types."""
    if INTERPRETED:
        return advance
    with compiling(THE_ARENA):
        load(_play_plain_duel if plain else _play_any_game)
        load(*[take_survey] * surveyed)
        entry: Callable[[int, int, int], bool] = cast(Any, advance).compile((numba.int64,) * 3)
    return entry


@entry_kernel
def advance(matches_address: int, match_count: int, frames: int) -> bool:
    """Start the matches that are starting, and play up to `frames` frames of each that runs.

    Says whether any waits because a pilot has failed.
    """
    waiting = False
    for index in range(match_count):
        match = match_in(matches_address, index)
        if match.phase == STARTING or (match.phase == RUNNING and frames > 0):
            if match_count > MATCHES_IN_CACHE and frames > 0 and index + 1 < match_count:
                fetch_ahead(matches_address, index, match_count)
            if match.is_plain_duel:
                _play_plain_duel(match, frames)
            else:
                _play_any_game(match, frames)
        waiting |= match.new_failures
    return waiting


@separate
def _play_plain_duel(match: Match, frames: int) -> None:
    _play(match, frames, True)


@separate
def _play_any_game(match: Match, frames: int) -> None:
    _play(match, frames, False)


@outer_kernel
def _play(match: Match, frames: int, plain: bool) -> None:
    state, world = state_at(match.state_address), world_at(match.world_address)
    ships, pilots = 2 if plain else state.ship_count, match.pilots_address
    while match.phase != OVER and not match.new_failures:
        if match.phase == STARTING:
            begin(match, state, world)
        elif frames > 0:
            frames -= 1
            for index in range(ships):
                _act(match, state.frame, ship_at(state, index), pilot_in(pilots, index), index)
            step(state, world, plain)
            if state.death_count > 0 or state.frame >= match.count_at or frames == 0:
                count(match, state)
        else:
            return
        if match.phase == OVER and match.batch_address:
            take_next_trial(match, state)
            continue
        if not plain and match.is_surveyed:
            take_survey(survey_at(match.survey_address), state, world)
        # Each ship does one thing in turn, so that none waits for what it has only just begun.
        for index in range(ships):
            _look(match, state, world, pilot_in(pilots, index), index, plain)
        for index in range(ships):
            pilot, keys = pilot_in(pilots, index), ship_at(state, index).controls
            if pilot.has_seen:
                take_in(pilot, state.frame, pilot.echo, keys.thrust)
        for index in range(ships):
            pilot = pilot_in(pilots, index)
            if pilot.has_seen:
                decide(pilot)
                if pilot.failed:
                    match.new_failures = True


@kernel
def _act(match: Match, frame: int, ship: Ship, pilot: PilotState, index: int) -> None:
    if not ship.alive or pilot.failed or pilot.control == BY_RAW_CONTROLS:
        return
    deliver(pilot, frame, ship.controls)
    if pilot.has_seen:
        if pilot.control == BY_ACTIONS:
            overwrite(pilot.decision, decision_in(match.actions_address, index))
            pilot.failed = not math.isfinite(pilot.decision.turn)
            match.new_failures |= pilot.failed
        send(pilot, frame, ship.controls)


@outer_kernel
def _look(
    match: Match, state: GameState, world: World, pilot: PilotState, index: int, plain: bool
) -> None:
    ship, frame = ship_at(state, index), state.frame
    if ship.born_at == frame:
        count(match, state)
        begin_life(pilot, frame)
    # Only one who is outside the game has any use for its last frame.
    has_use = match.phase != OVER or pilot.control != BY_PILOT
    pilot.has_seen = ship.alive and has_use and not pilot.failed and sees(pilot, frame)
    if pilot.has_seen:
        nearby = survey_at(match.survey_address).nearby[index]
        if not plain and match.is_surveyed:
            outlook = Outlook(nearby.enemy, True, world.wraps)
        else:
            enemy = 1 - index if ship_at(state, 1 - index).alive else NOBODY
            outlook = Outlook(enemy, False, not plain and world.wraps)
        if pilot.client_senses:
            observe_as_client(state, world, ship, outlook, nearby, next_sight(pilot.sights))
        else:
            observe_exactly(state, world, ship, outlook, nearby, pilot.senses)
