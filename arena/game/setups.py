"""A game is a pilot, conditions and rules. Here it is made ready for the built-in arena.

A `Game` is only those three, and serves a real server too. Its `Setup` has read the map, the
opponent and the fitness. With gene values, that gives a `Lineup`: every ship, and all else that
decides a trial but its seed.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from arena.game.conditions import SERVER_ROBOT, Conditions, Handicaps, Respawn, Rules, SensesKind
from arena.game.fitness import Fitness, Measures, load_fitness, tally_measures
from arena.logs import log_once
from arena.maps.options import TRIAL_RULES, MapRules
from arena.maps.reader import Map, load_map
from arena.maps.world import World, build_world
from arena.pilots.loading import Control, Flyer, Pilot, load_flyer
from arena.units import MAX_SHIPS
from protocol.genes import Values
from protocol.plumbing.errors import InputError


@dataclass(frozen=True)
class ShipSetup:
    """One ship. Ships with the same `team` are allies.

    A `timed` ship has the papers' clock, which its deaths shorten, and is counted only while
    that runs. A game ends when the clocks of all its timed ships have run out. With no timed
    ship, it lasts as long as its rules say.
    """

    pilot: Pilot | None  # None for a ship that the caller of `Games` flies
    values: Values | None = None  # of its genes, or a row of them for each trial; None: defaults
    team: int = 0
    handicaps: Handicaps = field(default_factory=Handicaps)
    senses: SensesKind = "exact"
    control: Control | None = None  # None: as its pilot says
    timed: bool = False
    name: str = ""  # for viewers; by default, its pilot's

    @property
    def flyer(self) -> Flyer:
        pilot = self.pilot or Pilot("outside", Path("outside"), control=self.control or "actions")
        return Flyer(pilot, pilot.genes.defaults if self.values is None else self.values)


@dataclass(frozen=True)
class Lineup:
    world: World
    ships: tuple[ShipSetup, ...]
    rules: Rules = field(default_factory=Rules)
    respawn: Respawn = "random"
    fitness: Fitness | None = None  # None: the one that the rules name

    def __post_init__(self) -> None:
        if not 1 <= len(self.ships) <= MAX_SHIPS:
            raise InputError(f"a game has 1 to {MAX_SHIPS} ships, not {len(self.ships)}")

    def measures(self, tallies: NDArray[Any]) -> Measures:
        return tally_measures(tallies, self.fitness or load_fitness(self.rules))

    @property
    def has_drivers(self) -> bool:
        return any(ship.pilot and ship.pilot.board for ship in self.ships)


@dataclass(frozen=True)
class Game:
    """On a server that others run, the map and the other ships are not the conditions' to say."""

    pilot: Pilot
    conditions: Conditions
    rules: Rules

    @cached_property
    def opponent(self) -> Flyer | None:
        """None for a real server's robot."""
        name, style = self.conditions.opponent, self.conditions.style
        return None if name == SERVER_ROBOT else load_flyer(name, style)

    def in_arena(self) -> "Setup":
        return Setup(self.pilot, self.conditions, self.rules)


class Setup:
    """Creating one reads files and reports bad input. Compiling waits for the first game."""

    def __init__(
        self,
        pilot: Pilot,
        conditions: Conditions,
        rules: Rules,
        world: World | None = None,
        opponent: Flyer | None = None,
        game_map: Map | None = None,
    ) -> None:
        """`opponent` and `game_map` take the places of those that the conditions name."""
        self.pilot, self.conditions, self.rules = pilot, conditions, rules
        self.opponent = opponent or load_flyer(conditions.opponent, conditions.style)
        self.map = game_map or load_map(conditions.map, conditions.walls_only)
        self.world = world_of(conditions, self.map) if world is None else world
        self.our_ships = slice(conditions.ships)  # among those of its lineups
        self.fitness = load_fitness(rules)  # once, so that no edit reaches a run that is under way

    def under(self, conditions: Conditions) -> "Setup":
        """The same game under other conditions."""
        if conditions == self.conditions:
            return self

        def same(*keys: str) -> bool:
            return all(getattr(conditions, key) == getattr(self.conditions, key) for key in keys)

        world = self.world if same("map", "walls_only", "map_rules", "lives") else None
        game_map = self.map if same("map", "walls_only") else None
        opponent = self.opponent if same("opponent", "style") else None
        other = Setup(self.pilot, conditions, Rules(), world, opponent, game_map)
        other.rules, other.fitness = self.rules, self.fitness
        return other

    def lineup(self, values: Values) -> Lineup:
        """Our ships, with these genes or a row of them for each trial, and then the enemies."""
        given = self.conditions
        ours = ShipSetup(self.pilot, values, 0, given, given.senses, timed=True)
        enemy = ShipSetup(*self.opponent, 1, given.enemy, given.senses)
        enemies = (replace(enemy, team=team) for team in teams_of(given)[given.ships :])
        ships = (*[ours] * given.ships, *enemies)
        return Lineup(self.world, ships, self.rules, given.respawn, self.fitness)

    def our_measures(self, measures: Measures) -> Measures:
        """From a value for each ship in each trial, to the mean of our ships in each."""
        return team_means({name: column[:, self.our_ships] for name, column in measures.items()})


def team_means(measures: Measures) -> Measures:
    """From a value for each ship in each trial, to their mean in each."""
    if measures["fitness"].shape[1] == 1:
        return {name: column[:, 0] for name, column in measures.items()}
    return {name: column.mean(axis=1) for name, column in measures.items()}


def teams_of(conditions: Conditions) -> list[int]:
    """Of each ship: ours, which are team 0, and then the enemies."""
    enemies = [1 + number % conditions.enemy_teams for number in range(conditions.enemies)]
    return [0] * conditions.ships + enemies


def rules_of(conditions: Conditions) -> MapRules:
    rules = TRIAL_RULES
    if conditions.map_rules:
        rules = load_map(conditions.map, conditions.walls_only).rules
    if conditions.lives:  # a map counts those beyond the first
        return rules.model_copy(update={"limited_lives": True, "lives": conditions.lives - 1})
    return rules


def world_of(conditions: Conditions, game_map: Map | None = None) -> World:
    game_map = game_map or load_map(conditions.map, conditions.walls_only)
    if not conditions.map_rules and (overridden := game_map.overridden()):
        name, rules, hint = conditions.map, ", ".join(overridden), "set map_rules=true"
        log_once("info", "map_rules_overridden", map=name, rules=rules, to_keep_them=hint)
    return build_world(replace(game_map, rules=rules_of(conditions)), keep_rules=True)
