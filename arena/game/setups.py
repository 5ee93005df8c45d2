"""A game set up for one pilot under given conditions and rules."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from arena.game import match as kernels
from arena.game.conditions import Conditions, Rules
from arena.game.failures import pilot_failure
from arena.game.match import ENEMY, LEARNER, Match, Outcome
from arena.game.pilot_state import PilotState
from arena.game.scoring import set_clock, tally_measures
from arena.jit.compiling import INTERPRETED, compiling
from arena.jit.pointers import address_of
from arena.jit.structs import as_array
from arena.maps.reader import load_map
from arena.maps.world import World, build_world
from arena.physics.setup import new_state
from arena.physics.ships import EXACT_TURN_SPEED
from arena.physics.state import AT_FIXED_BASES, AT_RANDOM, GameState, ship_at
from arena.pilots.loading import Entrant, Pilot, load_entrant
from arena.senses.flight_stats import flight_measures
from protocol.common.genes import Values

Measures = dict[str, NDArray[np.float64]]


class Setup:
    """Creating one reads files and reports bad input. Compiling waits for the first match."""

    def __init__(
        self, pilot: Pilot, conditions: Conditions, rules: Rules, world: World | None = None
    ) -> None:
        self.pilot, self.conditions, self.rules = pilot, conditions, rules
        self.opponent = load_entrant(conditions.opponent, conditions.style)
        if world is None:
            world = build_world(load_map(conditions.map, conditions.walls_only))
        self.world = world
        self._duels: dict[int, GameState] = {}  # by the address of the match that plays each

    def under(self, conditions: Conditions) -> "Setup":
        """The same game under other conditions."""
        ours = self.conditions
        if conditions == ours:
            return self
        same_map = (conditions.map, conditions.walls_only) == (ours.map, ours.walls_only)
        return Setup(self.pilot, conditions, self.rules, self.world if same_map else None)

    def prepare(self, match: Match, values: Values, keep_flight_stats: bool) -> None:
        """Make a match ready to begin. It may be played only while this setup is alive."""
        compile_kernels()
        match.world_address = address_of(self.world)
        match.keeps_flight_stats = keep_flight_stats
        match.outcome = Outcome.new()
        respawn = AT_FIXED_BASES if self.rules.fitness == "survival" else AT_RANDOM
        duel = self._duels[address_of(match)] = new_state(self.world, (0, 1), respawn)
        match.duel_address = address_of(duel)
        set_clock(match.clock, self.rules)
        sides = {
            LEARNER: (Entrant(self.pilot, values), self.conditions),
            ENEMY: (self.opponent, Conditions(senses=self.conditions.senses)),
        }
        for side, (entrant, conditions) in sides.items():
            ship = ship_at(duel, side)
            ship.turn_speed, ship.power = EXACT_TURN_SPEED, conditions.power
            ship.shot_speed = conditions.shot_speed or self.world.shot_speed
            set_pilot(match.states[side], entrant, conditions, self.world, ship.shot_speed)

    def start(
        self, match: Match, values: Values, seed: int, keep_flight_stats: bool = False
    ) -> None:
        self.prepare(match, values, keep_flight_stats)
        kernels.begin(match, seed)

    def check(self, match: Match) -> None:
        """Raise if the match ended because a pilot failed."""
        for side, pilot in ((LEARNER, self.pilot), (ENEMY, self.opponent.pilot)):
            if match.states[side].failed:
                raise pilot_failure(pilot, match.states[side])

    def measures(self, outcomes: NDArray[Any], with_flight_stats: bool) -> Measures:
        measures = tally_measures(outcomes["tally"], self.rules)
        return (
            measures | flight_measures(outcomes["flight_stats"]) if with_flight_stats else measures
        )


def set_pilot(
    state: PilotState, entrant: Entrant, conditions: Conditions, world: World, shot_speed: float
) -> None:
    state.pilot_address = entrant.pilot.address
    state.memory_words = -(-entrant.pilot.layouts[1].itemsize // 8)
    as_array(state.genes)[: len(entrant.values)] = entrant.values
    state.failed = False
    state.client_senses = conditions.senses == "client"
    state.lag, state.jitter = conditions.lag, conditions.jitter
    state.every, state.drop = conditions.every, conditions.drop
    state.turn_limit = conditions.turn_limit
    state.senses.world_address, state.senses.shot_speed = address_of(world), shot_speed


@cache
def compile_kernels() -> None:
    if INTERPRETED:
        return
    match, outcome = numba.from_dtype(Match.dtype), numba.from_dtype(Outcome.dtype)
    signatures: dict[Any, tuple[Any, ...]] = {
        kernels.begin: (match, numba.int64),
        kernels.advance: (match[::1], numba.int64),
        kernels.play_trials: (match, numba.float64[:, ::1], numba.int64[::1], outcome[::1]),
    }
    with compiling("the arena; only the first start does"):
        for kernel, signature in signatures.items():
            kernel.compile(signature)
