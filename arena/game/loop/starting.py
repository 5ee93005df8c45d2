"""The start of a game, and the change from one trial of a batch to the next."""

from arena.game.loop.counting import read_clocks, rivals_alive
from arena.game.loop.records import (
    RUNNING,
    STARTING,
    Match,
    batch_at,
    flight_stats_in,
    pilot_in,
    plan_in,
    scorecard_in,
    seed_in,
    tally_in,
)
from arena.game.pilot_state import word_in
from arena.jit.counters import take_number
from arena.jit.pointers import overwrite
from arena.jit.rng import next_word
from arena.jit.separate import separate
from arena.maps.world import World
from arena.physics.state import GameState, ship_at
from arena.physics.step import start_game
from arena.units import EXACT_TURN_SPEED


@separate
def begin(match: Match, state: GameState, world: World) -> None:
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
    match.counted_to, match.contested = state.frame, rivals_alive(state)
    read_clocks(match, state)


@separate
def take_next_trial(match: Match, state: GameState) -> None:
    """Hand in the results of the trial that has ended, and start another if any is left."""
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
