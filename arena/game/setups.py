"""A game as the learning side meets it: one pilot, under given conditions and rules."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import structlog

from arena.game.conditions import Conditions, Rules
from arena.game.fitness import Measures, load_fitness
from arena.game.lineups import Lineup, ShipSetup
from arena.maps.options import TRIAL_RULES
from arena.maps.reader import load_map
from arena.maps.world import World, build_world
from arena.pilots.loading import Entrant, Pilot, load_entrant
from protocol.common.genes import Values

_WORLD_KEYS = ("map", "walls_only", "map_rules", "lives")


class Setup:
    """Creating one reads files and reports bad input. Compiling waits for the first game."""

    def __init__(
        self,
        pilot: Pilot,
        conditions: Conditions,
        rules: Rules,
        world: World | None = None,
        opponent: Entrant | None = None,
    ) -> None:
        """`opponent` takes the place of the one that the conditions name."""
        self.pilot, self.conditions, self.rules = pilot, conditions, rules
        self.opponent = opponent or load_entrant(conditions.opponent, conditions.style)
        self.world = world_of(conditions) if world is None else world
        self.our_ships = slice(conditions.ships)  # among those of its lineups
        self.fitness = load_fitness(rules)  # once, so that no edit reaches a run that is under way

    def under(self, conditions: Conditions) -> "Setup":
        """The same game under other conditions."""
        if conditions == self.conditions:
            return self

        def same(*keys: str) -> bool:
            return all(getattr(conditions, key) == getattr(self.conditions, key) for key in keys)

        world = self.world if same(*_WORLD_KEYS) else None
        opponent = self.opponent if same("opponent", "style") else None
        other = Setup(self.pilot, conditions, Rules(), world, opponent)
        other.rules, other.fitness = self.rules, self.fitness
        return other

    def lineup(self, values: Values) -> Lineup:
        """Our ships, with these genes or a row of them for each trial, and then the enemies."""
        it = self.conditions
        ours = ShipSetup(self.pilot, values, 0, it, it.senses, timed=True)
        enemy = ShipSetup(*self.opponent, 1, it.enemy, it.senses)
        enemies = (replace(enemy, team=1 + n % it.enemy_teams) for n in range(it.enemies))
        ships = (*[ours] * it.ships, *enemies)
        return Lineup(self.world, ships, self.rules, it.respawn, self.fitness)

    def our_measures(self, measures: Measures) -> Measures:
        """From a value for each ship in each trial, to the mean of our ships in each."""
        if self.conditions.ships == 1:
            return {name: column[:, 0] for name, column in measures.items()}
        with warnings.catch_warnings(action="ignore"):  # of a statistic that no ship has
            return {name: np.nanmean(it[:, self.our_ships], 1) for name, it in measures.items()}


def world_of(conditions: Conditions) -> World:
    game_map = load_map(conditions.map, conditions.walls_only)
    if not conditions.map_rules and (overridden := game_map.overridden()):
        _say_overridden(conditions.map, ", ".join(overridden))
    rules = game_map.rules if conditions.map_rules else TRIAL_RULES
    if conditions.lives:  # a map counts those beyond the first
        rules = rules.model_copy(update={"limited_lives": True, "lives": conditions.lives - 1})
    return build_world(replace(game_map, rules=rules), keep_rules=True)


@cache
def _say_overridden(name: str, rules: str) -> None:
    structlog.get_logger().info(
        "map_rules_overridden", map=name, rules=rules, to_keep_them="set map_rules=true"
    )
