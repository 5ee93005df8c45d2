"""Bringing the scorecards up to date.

Between births and deaths every frame counts alike, so those are counted many at a time. The
frame loop calls `count` in each frame with a birth or a death, when `match.count_at` is reached,
and before it returns.
"""

from arena.game.loop.records import OVER, Match, pilot_in, plan_in, scorecard_in
from arena.game.scoring import count_death, count_enemy_death, count_frame
from arena.jit.compiling import kernel
from arena.jit.separate import separate
from arena.physics.state import NEVER, NOBODY, ROUND_ENDED, SHOT, UNHARMED, GameState, ship_at


@separate
def count(match: Match, state: GameState) -> None:
    """Count up to this frame, and end the game if its time is up."""
    if state.frame == match.counted_to:
        return
    quiet_frames, contested = state.frame - match.counted_to - 1, rivals_alive(state)
    for index in range(state.ship_count):
        ship, card = ship_at(state, index), scorecard_in(match.scorecards_address, index)
        card.is_counted = card.clock.frames_left > 0
        if card.is_counted:
            count_frame(card.tally, card.clock, card.event.alive, match.contested, quiet_frames)
            count_frame(card.tally, card.clock, ship.alive, contested, 1)
        card.event.alive, card.event.fate = ship.alive, ship.fate
        card.event.killer = NOBODY if ship.fate == UNHARMED else ship.killer
    for index in range(state.ship_count if state.death_count else 0):
        fate = ship_at(state, index).fate
        if fate != UNHARMED and fate != ROUND_ENDED:  # the end of a round is nobody's death
            _count_victim(match, state, index)
    match.counted_to, match.contested = state.frame, contested
    read_clocks(match, state)


@kernel
def _count_victim(match: Match, state: GameState, place: int) -> None:
    victim = ship_at(state, place)
    for index in range(state.ship_count):
        card = scorecard_in(match.scorecards_address, index)
        if card.is_counted and index == place:
            count_death(card.tally, card.clock, victim.fate)
        elif card.is_counted and ship_at(state, index).team != victim.team:
            count_enemy_death(card.tally, victim.fate == SHOT and victim.killer == index)


@kernel
def read_clocks(match: Match, state: GameState) -> None:
    match.count_at, going_on = NEVER, False
    for index in range(state.ship_count):
        frames_left = scorecard_in(match.scorecards_address, index).clock.frames_left
        if frames_left > 0:
            match.count_at = min(match.count_at, state.frame + frames_left)
            going_on |= plan_in(match.plans_address, index).ends_game
        else:
            pilot_in(match.pilots_address, index).keeps_flight_stats = False
    if not going_on:
        match.phase = OVER


@kernel
def rivals_alive(state: GameState) -> bool:
    """Whether ships of two teams are alive, so that each living ship has a living enemy."""
    any_alive, team = False, 0
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        if ship.alive:
            if any_alive and ship.team != team:
                return True
            any_alive, team = True, ship.team
    return False
