"""A match: two pilots in a duel, against the clock. These are the kernels that Python calls."""

from typing import Annotated

from arena.game.pilot_state import PilotState, begin_life, decide, deliver, sees
from arena.game.scoring import Clock, Tally, count_fates, count_frame
from arena.jit.compiling import entry_kernel, kernel, outer_kernel
from arena.jit.rng import Rng, next_word
from arena.jit.structs import Row, Struct
from arena.maps.world import World, world_at
from arena.physics.state import ship_at, state_at
from arena.physics.step import start_game, step
from arena.senses.client import interpret, next_sight
from arena.senses.flight_stats import FlightStats, log_frame
from arena.senses.observing import observe_as_client, observe_exactly

LEARNER, ENEMY = 0, 1


class Outcome(Struct):
    tally: Tally
    flight_stats: FlightStats


class Match(Struct):
    """Zeroed, it is over. `Setup.prepare` and then `begin` start it."""

    world_address: int
    keeps_flight_stats: bool
    clock: Clock
    outcome: Outcome
    duel_address: int
    states: Annotated[Row[PilotState], 2]


@entry_kernel
def begin(match: Match, seed: int) -> None:
    duel, world = state_at(match.duel_address), world_at(match.world_address)
    duel.rng.state = seed
    for side in range(2):
        _fork(duel.rng, match.states[side].pilot_rng)
        _fork(duel.rng, match.states[side].link_rng)
    start_game(duel, world)
    for side in range(2):
        begin_life(match.states[side], duel.frame)


@kernel
def _fork(parent: Rng, child: Rng) -> None:
    child.state = next_word(parent)


@outer_kernel
def _play(match: Match, frames: int) -> None:
    duel, world, tally = (
        state_at(match.duel_address),
        world_at(match.world_address),
        match.outcome.tally,
    )
    ours, theirs = ship_at(duel, LEARNER), ship_at(duel, ENEMY)
    for _ in range(frames):
        if match.clock.frames_left <= 0:
            return
        for side in range(2):
            _fly_ship(match, world, side)
        if match.states[LEARNER].failed | match.states[ENEMY].failed:
            match.clock.frames_left = 0
            return
        step(duel, world)
        count_frame(tally, match.clock, ours.alive, theirs.alive)
        count_fates(tally, match.clock, ours.fate, theirs.fate)


@kernel
def _fly_ship(match: Match, world: World, side: int) -> None:
    duel, state = state_at(match.duel_address), match.states[side]
    ship = ship_at(duel, side)
    if not ship.alive:
        if duel.frame + 1 == ship.respawn_at:
            begin_life(state, ship.respawn_at)
            match.outcome.flight_stats.last.valid &= side != LEARNER
        return
    if sees(state, duel.frame):
        if state.client_senses:
            observe_as_client(duel, world, side, next_sight(state.sights))
            interpret(state.sights, state.senses)
        else:
            observe_exactly(duel, side, state.senses)
        if match.keeps_flight_stats and side == LEARNER:
            thrusting = ship.controls.thrust
            log_frame(match.outcome.flight_stats, state.senses, duel.frame, state.echo, thrusting)
        decide(state, duel.frame)
    deliver(state, duel.frame, ship.controls)


@entry_kernel
def advance(matches: Row[Match], frames: int) -> None:
    """Play up to `frames` frames of each match that is not over."""
    for index in range(len(matches)):
        _play(matches[index], frames)


@entry_kernel
def play_trials(match: Match, genes: Row[Row[float]], seeds: Row[int], out: Row[Outcome]) -> None:
    """Play a trial for each seed into a zeroed outcome. Returns early if a pilot fails."""
    frames = match.clock.frames_left
    for trial in range(len(seeds)):
        for index in range(len(genes[trial])):
            match.states[LEARNER].genes[index] = genes[trial][index]
        match.outcome = out[trial]
        match.clock.frames_left = frames
        begin(match, seeds[trial])
        _play(match, frames)
        if match.states[LEARNER].failed | match.states[ENEMY].failed:
            return
        out[trial] = match.outcome
