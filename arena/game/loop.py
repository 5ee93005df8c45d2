"""The frame loop of a game, and the records that it works on. Python calls only `advance`.

In each frame the ships act on their last decisions, the physics steps, and the ships look at the
result and decide again. So between two calls every ship has seen the newest frame, and one that
is flown from outside can be given its answer to it.

Between births and deaths every frame counts alike, so the scorecards take those many at a time.
The loop calls `count` in each frame with a birth or a death, when `match.count_at` is reached, and
before it returns.

The records point to one another by address. `Games` owns them all, and so keeps them alive.
"""

import math
from collections.abc import Callable
from functools import cache

from arena.game import pilot_state
from arena.game.pilot_state import Decision, PilotState
from arena.game.scoring import Clock, Tally, count_death, count_enemy_death, count_frame
from arena.jit.compiling import THE_ARENA, compiled_for, compiling, kernel, outer_kernel
from arena.jit.pointers import Word, at_address, overwrite, take_number, word_in
from arena.jit.rng import next_word
from arena.jit.separate import always, load, separate, separate_when
from arena.jit.structs import Struct
from arena.maps.world import World, world_at
from arena.physics import fates
from arena.physics.state import NEVER, NOBODY, GameState, Ship, ship_at, state_at
from arena.physics.step import start_game, step
from arena.senses.client import next_sight
from arena.senses.observing import Survey, observe_as_client, observe_exactly, take_survey
from arena.units import EXACT_TURN_SPEED

OVER, STARTING, RUNNING = range(3)  # the phases of a match
BY_PILOT, BY_ACTIONS, BY_RAW_CONTROLS = range(3)  # how a ship is flown


class ShipEvent(Struct):
    """What became of a ship in the last frame."""

    alive: bool
    fate: int
    killer: int


class Scorecard(Struct):
    tally: Tally
    clock: Clock
    event: ShipEvent
    is_counted: bool  # in this frame, since its clock was running when that began


class ShipPlan(Struct):
    """What holds for a ship in every game of a lineup."""

    ends_game: bool  # the game goes on while the clock of any such ship runs
    power: float
    shot_speed: float
    gene_count: int
    trial_genes_address: int  # in a batch, where the first trial's genes are
    trial_genes_step: int  # bytes from there to the next trial's
    first_scorecard: Scorecard


class TrialBatch(Struct):
    """Trials that matches on several threads take, one at a time, until none is left."""

    taken: Word
    count: int
    seeds_address: int
    tallies_address: int  # for the results, by trial and then by ship


class Match(Struct):
    """One game. A field that ends in `s_address` leads to a row with a record for each ship."""

    phase: int
    seed: int
    trial: int  # of the batch
    new_failures: bool  # it waits until these have been dealt with
    contested: bool  # ships of two teams were alive in the last frame counted
    counted_to: int  # that frame
    count_at: int  # the next in which a clock runs out
    world_address: int
    state_address: int
    survey_address: int
    batch_address: int  # 0 if its games are started one by one
    plans_address: int
    pilots_address: int
    scorecards_address: int
    actions_address: int


batch_at, survey_at = at_address(TrialBatch), at_address(Survey)
match_in, tally_in = at_address(Match), at_address(Tally)
plan_in, pilot_in = at_address(ShipPlan), at_address(PilotState)
scorecard_in, decision_in = at_address(Scorecard), at_address(Decision)


@cache
def compile_advance() -> Callable[[int, int, int], bool]:
    """`advance`, compiled, with no check of its arguments' types."""
    with compiling(THE_ARENA):
        load(_play)
        return compiled_for(advance, (0, 0, 0))


def advance(matches_address: int, match_count: int, frames: int) -> bool:
    """Start the matches that are starting, and play up to `frames` frames of each that runs.

    Says whether any waits because a pilot has failed.
    """
    waiting = False
    for index in range(match_count):
        match = match_in(matches_address, index)
        if match.phase == STARTING or (match.phase == RUNNING and frames > 0):
            _play(match, frames)
        waiting |= match.new_failures
    return waiting


@separate
def _play(match: Match, frames: int) -> None:
    state, world = state_at(match.state_address), world_at(match.world_address)
    ships, pilots, survey = state.ship_count, match.pilots_address, survey_at(match.survey_address)
    while match.phase != OVER and not match.new_failures:
        if match.phase == STARTING:
            begin(match, state, world)
        elif frames > 0:
            frames -= 1
            for index in range(ships):
                _act(match, state.frame, ship_at(state, index), pilot_in(pilots, index), index)
            step(state, world)
            if state.death_count > 0 or state.frame >= match.count_at or frames == 0:
                count(match, state)
        else:
            return
        if match.phase == OVER and match.batch_address:
            _take_next_trial(match, state)
            continue
        if survey.is_needed:
            take_survey(survey, state, world)
        # All look before any decides, so that none waits for senses that are still being stored.
        for index in range(ships):
            _look(match, state, world, pilot_in(pilots, index), index)
        for index in range(ships):
            pilot = pilot_in(pilots, index)
            if pilot.has_seen:
                pilot_state.take_in(pilot, state.frame, pilot.echo)
                pilot_state.decide(pilot)
                if pilot.failed:
                    match.new_failures = True


@kernel
def _act(match: Match, frame: int, ship: Ship, pilot: PilotState, index: int) -> None:
    if not ship.alive or pilot.failed or pilot.control == BY_RAW_CONTROLS:
        return
    pilot_state.deliver(pilot, frame, ship.controls)
    if pilot.has_seen:
        if pilot.control == BY_ACTIONS:
            overwrite(pilot.decision, decision_in(match.actions_address, index))
            pilot.failed = not math.isfinite(pilot.decision.turn)
            match.new_failures |= pilot.failed
        pilot_state.send(pilot, frame, ship.controls)


@outer_kernel
def _look(match: Match, state: GameState, world: World, pilot: PilotState, index: int) -> None:
    ship, frame = ship_at(state, index), state.frame
    if ship.born_at == frame:
        count(match, state)
        pilot_state.begin_life(pilot, frame)
    # Only one who is outside the game has any use for its last frame.
    has_use = match.phase != OVER or pilot.control != BY_PILOT
    pilot.has_seen = ship.alive and has_use and not pilot.failed and pilot_state.sees(pilot, frame)
    if pilot.has_seen:
        survey = survey_at(match.survey_address)
        if pilot.client_senses:
            observe_as_client(state, world, index, survey, next_sight(pilot.sights))
        else:
            observe_exactly(state, world, index, survey, pilot.senses)


@separate_when(always)
def count(match: Match, state: GameState) -> None:
    """Count up to this frame, and end the game if its time is up."""
    if state.frame == match.counted_to:
        return
    quiet_frames, contested = state.frame - match.counted_to - 1, _rivals_alive(state)
    for index in range(state.ship_count):
        ship, card = ship_at(state, index), scorecard_in(match.scorecards_address, index)
        card.is_counted = card.clock.frames_left > 0
        if card.is_counted:
            count_frame(card.tally, card.clock, card.event.alive, match.contested, quiet_frames)
            count_frame(card.tally, card.clock, ship.alive, contested, 1)
        card.event.alive, card.event.fate = ship.alive, ship.fate
        card.event.killer = NOBODY if ship.fate == fates.UNHARMED else ship.killer
    for index in range(state.ship_count if state.death_count else 0):
        fate = ship_at(state, index).fate
        if fate != fates.UNHARMED and fate != fates.ROUND_ENDED:  # which is nobody's death
            _count_victim(match, state, index)
    match.counted_to, match.contested = state.frame, contested
    _read_clocks(match, state)


@kernel
def _count_victim(match: Match, state: GameState, place: int) -> None:
    victim = ship_at(state, place)
    for index in range(state.ship_count):
        card = scorecard_in(match.scorecards_address, index)
        if card.is_counted and index == place:
            count_death(card.tally, card.clock, victim.fate)
        elif card.is_counted and ship_at(state, index).team != victim.team:
            count_enemy_death(card.tally, victim.fate == fates.SHOT and victim.killer == index)


@kernel
def _read_clocks(match: Match, state: GameState) -> None:
    match.count_at, going_on = NEVER, False
    for index in range(state.ship_count):
        frames_left = scorecard_in(match.scorecards_address, index).clock.frames_left
        if frames_left > 0:
            match.count_at = min(match.count_at, state.frame + frames_left)
            going_on |= plan_in(match.plans_address, index).ends_game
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


@separate_when(always)
def begin(match: Match, state: GameState, world: World) -> None:
    match.phase = RUNNING
    state.rng.state = match.seed
    for index in range(state.ship_count):
        plan, pilot = plan_in(match.plans_address, index), pilot_in(match.pilots_address, index)
        pilot.pilot_rng.state = next_word(state.rng)
        pilot.link_rng.state = next_word(state.rng)
        pilot.failed = False
        if match.batch_address:
            source = plan.trial_genes_address + match.trial * plan.trial_genes_step
            for gene in range(plan.gene_count):
                word_in(pilot.genes_address, gene).value = word_in(source, gene).value
        overwrite(scorecard_in(match.scorecards_address, index), plan.first_scorecard)
        ship = ship_at(state, index)
        ship.power, ship.shot_speed = plan.power, plan.shot_speed
        ship.turn_speed, ship.turn_resistance = EXACT_TURN_SPEED, 0
    start_game(state, world)
    match.counted_to, match.contested = state.frame, _rivals_alive(state)
    _read_clocks(match, state)


@separate_when(always)
def _take_next_trial(match: Match, state: GameState) -> None:
    """Hand in the results of the trial that has ended, and start another if any is left."""
    batch = batch_at(match.batch_address)
    for index in range(state.ship_count):
        place = match.trial * state.ship_count + index
        card = scorecard_in(match.scorecards_address, index)
        overwrite(tally_in(batch.tallies_address, place), card.tally)
    trial = take_number(batch.taken)
    if trial < batch.count:
        match.phase, match.trial = STARTING, trial
        match.seed = word_in(batch.seeds_address, trial).value
