"""A match: two pilots in a duel, against the clock. These are the kernels that Python calls."""

from typing import Annotated

from arena.calling import world_at
from arena.chance import Stream, below, next_word
from arena.client import interpret, next_sight
from arena.compiling import entry_kernel, kernel, outer_kernel
from arena.logbook import Logbook, log_frame
from arena.observing import observe_as_client, observe_exactly
from arena.physics.frame import step
from arena.physics.ships import spawn
from arena.physics.shots import clear_shots
from arena.physics.state import Duel
from arena.scoring import Clock, Tally, count_fates, count_frame
from arena.seat import Seat, begin_life, decide, deliver, sees
from arena.structs import Row, Struct
from arena.world import World

LEARNER, ENEMY = 0, 1


class Outcome(Struct):
    tally: Tally
    logbook: Logbook


class Match(Struct):
    """Zeroed, it is over. `Setup.prepare` and then `begin` start it."""

    world_address: int
    keeps_logbook: bool
    clock: Clock
    outcome: Outcome
    duel: Duel
    seats: Annotated[Row[Seat], 2]


@entry_kernel
def begin(match: Match, seed: int) -> None:
    duel, world = match.duel, world_at(match.world_address)
    duel.frame = 0
    duel.chance.state = seed
    clear_shots(duel)
    duel.piece_count = 0
    for side in range(2):
        _fork(duel.chance, match.seats[side].pilot_chance)
        _fork(duel.chance, match.seats[side].link_chance)
    duel.ships[LEARNER].home = 0
    last_base = world.start_count - 1
    duel.ships[ENEMY].home = last_base if duel.fixed_bases else below(duel.chance, last_base + 1)
    for side in range(2):
        duel.ships[side].gun_ready_at = 0
        spawn(duel, world, side, world.initial_fuel)
        begin_life(match.seats[side], duel.frame)


@kernel
def _fork(parent: Stream, child: Stream) -> None:
    child.state = next_word(parent)


@outer_kernel
def _play(match: Match, frames: int) -> None:
    duel, world, tally = match.duel, world_at(match.world_address), match.outcome.tally
    ours, theirs = duel.ships[LEARNER], duel.ships[ENEMY]
    for _ in range(frames):
        if match.clock.frames_left <= 0:
            return
        for side in range(2):
            _fly_seat(match, world, side)
        if match.seats[LEARNER].failed | match.seats[ENEMY].failed:
            match.clock.frames_left = 0
            return
        step(duel, world)
        count_frame(tally, match.clock, ours.alive, theirs.alive)
        count_fates(tally, match.clock, ours.fate, theirs.fate)


@kernel
def _fly_seat(match: Match, world: World, side: int) -> None:
    duel, seat = match.duel, match.seats[side]
    ship = duel.ships[side]
    if not ship.alive:
        if duel.frame + 1 == ship.respawn_at:
            begin_life(seat, ship.respawn_at)
            match.outcome.logbook.last.valid &= side != LEARNER
        return
    if sees(seat, duel.frame):
        if seat.client_senses:
            observe_as_client(duel, world, side, next_sight(seat.sights))
            interpret(seat.sights, seat.senses)
        else:
            observe_exactly(duel, side, seat.senses)
        if match.keeps_logbook and side == LEARNER:
            thrusting = ship.controls.thrust
            log_frame(match.outcome.logbook, seat.senses, duel.frame, seat.echo, thrusting)
        decide(seat, duel.frame)
    deliver(seat, duel.frame, ship.controls)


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
            match.seats[LEARNER].genes[index] = genes[trial][index]
        match.outcome = out[trial]
        match.clock.frames_left = frames
        begin(match, seeds[trial])
        _play(match, frames)
        if match.seats[LEARNER].failed | match.seats[ENEMY].failed:
            return
        out[trial] = match.outcome
