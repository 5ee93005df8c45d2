"""The records of a game in play, which the frame loop works on.

They point to one another by address. `Games` owns them all, and so keeps them alive.
"""

from arena.game.pilot_state import Decision, PilotState
from arena.game.scoring import Clock, Tally
from arena.jit.pointers import SharedCounter, at_address, in_row
from arena.jit.structs import Struct
from arena.physics.state import Word
from arena.senses.flight_stats import FlightStats
from arena.senses.observing import Survey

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
    first_flight_stats: FlightStats


class TrialBatch(Struct):
    """Trials that matches on several threads take, one at a time, until none is left."""

    taken: SharedCounter
    count: int
    seeds_address: int
    tallies_address: int  # for the results, by trial and then by ship
    flight_stats_address: int  # the same, if the matches keep them


class Match(Struct):
    """One game. A field that ends in `s_address` leads to a row with a record for each ship."""

    phase: int
    seed: int
    trial: int  # of the batch
    new_failures: bool  # it waits until these have been dealt with
    keeps_flight_stats: bool
    is_plain_duel: bool
    is_surveyed: bool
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
match_in, seed_in = in_row(Match), in_row(Word)
plan_in, pilot_in = in_row(ShipPlan), in_row(PilotState)
scorecard_in, decision_in = in_row(Scorecard), in_row(Decision)
tally_in, flight_stats_in = in_row(Tally), in_row(FlightStats)
