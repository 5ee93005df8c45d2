"""The frame loop of a game. `advance` is the one kernel that Python calls to play.

In each frame the ships act on their last decisions, the physics steps, each ship's score is
counted, and the ships look at the result and decide again. So between two calls every ship has
seen the newest frame, and one that is flown from outside can be given its answer to it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba

from arena.game.pilot_state import begin_life, deliver, sees, send, think, word_in
from arena.game.records import (
    BY_ACTIONS,
    BY_PILOT,
    BY_RAW_CONTROLS,
    OVER,
    RUNNING,
    STARTING,
    Match,
    batch_at,
    decision_in,
    flight_stats_in,
    match_in,
    pilot_in,
    plan_in,
    scorecard_in,
    seed_in,
    survey_at,
    tally_in,
)
from arena.game.scoring import count_death, count_enemy_death, count_frame
from arena.jit.compiling import (
    INTERPRETED,
    THE_ARENA,
    compiling,
    entry_kernel,
    kernel,
    outer_kernel,
)
from arena.jit.counters import take_number
from arena.jit.pointers import overwrite
from arena.jit.rng import next_word
from arena.jit.separate import load, separate
from arena.maps.world import World, world_at
from arena.physics.ships import EXACT_TURN_SPEED
from arena.physics.state import NOBODY, ROUND_ENDED, SHOT, UNHARMED, GameState, ship_at, state_at
from arena.physics.step import start_game, step
from arena.senses.observing import observe_as_client, observe_exactly
from arena.senses.sights import next_sight
from arena.senses.survey import take_survey


@cache
def compile_advance() -> Callable[[int, int, int], bool]:
    """`advance`, with no check of its arguments' types."""
    if INTERPRETED:
        return advance
    with compiling(THE_ARENA):
        load(_begin, _take_next_trial, _count_deaths)
        entry: Callable[[int, int, int], bool] = cast(Any, advance).compile((numba.int64,) * 3)
    return entry


@entry_kernel
def advance(matches_address: int, count: int, frames: int) -> bool:
    """Start the matches that are starting, and play up to `frames` frames of each that runs.

    Says whether any waits because a pilot has failed.
    """
    waiting = False
    for index in range(count):
        match = match_in(matches_address, index)
        if match.phase == STARTING or (match.phase == RUNNING and frames > 0):
            _play(match, frames)
        waiting |= match.new_failures
    return waiting


@outer_kernel
def _play(match: Match, frames: int) -> None:
    state, world = state_at(match.state_address), world_at(match.world_address)
    while match.phase != OVER and not match.new_failures:
        if match.phase == STARTING:
            _begin(match, state, world)
        elif frames > 0:
            frames -= 1
            _act(match, state)
            step(state, world)
            _count(match, state)
        else:
            return
        if match.phase == OVER and match.batch_address:
            _take_next_trial(match, state)
        else:
            _look(match, state, world)


@separate
def _begin(match: Match, state: GameState, world: World) -> None:
    match.phase = RUNNING
    state.rng.state = match.seed
    for index in range(state.ship_count):
        plan, pilot = plan_in(match.plans_address, index), pilot_in(match.pilots_address, index)
        pilot.pilot_rng.state = next_word(state.rng)
        pilot.link_rng.state = next_word(state.rng)
        pilot.failed, pilot.keeps_flight_stats = False, match.keeps_flight_stats & plan.ends_game
        overwrite(pilot.flight_stats, plan.first_flight_stats)
        if match.batch_address:
            source = plan.trial_genes_address + match.trial * plan.trial_genes_step
            for gene in range(plan.gene_count):
                word_in(pilot.genes_address, gene).value = word_in(source, gene).value
        overwrite(scorecard_in(match.scorecards_address, index), plan.first_scorecard)
        ship = ship_at(state, index)
        ship.power, ship.shot_speed = plan.power, plan.shot_speed
        ship.turn_speed, ship.turn_resistance = EXACT_TURN_SPEED, 0
    start_game(state, world)


@separate
def _take_next_trial(match: Match, state: GameState) -> None:
    batch = batch_at(match.batch_address)
    for index in range(state.ship_count):
        place = match.trial * state.ship_count + index
        card = scorecard_in(match.scorecards_address, index)
        overwrite(tally_in(batch.tallies_address, place), card.tally)
        if match.keeps_flight_stats:
            stats = pilot_in(match.pilots_address, index).flight_stats
            overwrite(flight_stats_in(batch.flight_stats_address, place), stats)
    trial = take_number(batch.taken)
    if trial < batch.count:
        match.phase, match.trial = STARTING, trial
        match.seed = seed_in(batch.seeds_address, trial).value


@kernel
def _look(match: Match, state: GameState, world: World) -> None:
    survey, surveyed, frame = survey_at(match.survey_address), not match.is_duel, state.frame
    if surveyed:
        take_survey(survey, state, world)
    for index in range(state.ship_count):
        ship, pilot = ship_at(state, index), pilot_in(match.pilots_address, index)
        pilot.has_seen = False
        if not ship.alive or pilot.failed:
            continue
        # Only one who is outside the game has any use for its last frame.
        if match.phase == OVER and plan_in(match.plans_address, index).control == BY_PILOT:
            continue
        if ship.born_at == frame:
            begin_life(pilot, frame)
        if not sees(pilot, frame):
            continue
        nearby = survey.nearby[index]
        if not surveyed:
            nearby.enemy = 1 - index if ship_at(state, 1 - index).alive else NOBODY
        if pilot.client_senses:
            observe_as_client(state, world, ship, nearby, surveyed, next_sight(pilot.sights))
        else:
            observe_exactly(state, world, ship, nearby, surveyed, pilot.senses)
        think(pilot, frame, pilot.echo, ship.controls.thrust)
        pilot.has_seen = True
        match.new_failures |= pilot.failed


@kernel
def _act(match: Match, state: GameState) -> None:
    for index in range(state.ship_count):
        ship, pilot = ship_at(state, index), pilot_in(match.pilots_address, index)
        control = plan_in(match.plans_address, index).control
        if not ship.alive or pilot.failed or control == BY_RAW_CONTROLS:
            continue
        if pilot.has_seen:
            if control == BY_ACTIONS:
                overwrite(pilot.decision, decision_in(match.actions_address, index))
                pilot.failed = not math.isfinite(pilot.decision.turn)
                match.new_failures |= pilot.failed
            send(pilot, state.frame)
        deliver(pilot, state.frame, ship.controls)


@kernel
def _count(match: Match, state: GameState) -> None:
    contested, going_on = _rivals_alive(state), False
    for index in range(state.ship_count):
        ship, card = ship_at(state, index), scorecard_in(match.scorecards_address, index)
        card.event.alive, card.event.fate = ship.alive, ship.fate
        card.event.killer = NOBODY if ship.fate == UNHARMED else ship.killer
        if card.clock.frames_left > 0:
            count_frame(card.tally, card.clock, ship.alive, contested)
            if state.death_count:
                _count_deaths(match, state, index)
            if card.clock.frames_left > 0:
                going_on |= plan_in(match.plans_address, index).ends_game
            else:
                pilot_in(match.pilots_address, index).keeps_flight_stats = False
    if not going_on:
        match.phase = OVER


@kernel
def _rivals_alive(state: GameState) -> bool:
    """Whether ships of two teams are alive, so that each living ship has a living enemy."""
    any_alive, team = False, 0
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        if ship.alive:
            if any_alive and ship.team != team:
                return True
            any_alive, team = True, ship.team
    return False


@separate
def _count_deaths(match: Match, state: GameState, index: int) -> None:
    """This frame's, on one ship's card. The end of a round is nobody's death."""
    ship, card = ship_at(state, index), scorecard_in(match.scorecards_address, index)
    for place in range(state.ship_count):
        victim = ship_at(state, place)
        if victim.fate == UNHARMED or victim.fate == ROUND_ENDED:
            continue
        if place == index:
            count_death(card.tally, card.clock, victim.fate)
        elif victim.team != ship.team:
            count_enemy_death(card.tally, victim.fate == SHOT and victim.killer == index)
