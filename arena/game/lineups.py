"""A lineup: all that defines a game but its seed."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from arena.game.conditions import Handicaps, Respawn, Rules, SensesKind
from arena.game.fitness import Fitness, Measures, load_fitness, tally_measures
from arena.maps.world import World
from arena.pilots.loading import Control, Entrant, Pilot, outside_pilot
from arena.units import MAX_SHIPS
from protocol.common.errors import InputError
from protocol.common.genes import Values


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
    def entrant(self) -> Entrant:
        pilot = self.pilot or outside_pilot("outside", self.control or "actions")
        return Entrant(pilot, pilot.genes.defaults if self.values is None else self.values)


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
    def is_duel(self) -> bool:
        return len(self.ships) == len({ship.team for ship in self.ships}) == 2

    @property
    def has_drivers(self) -> bool:
        return any(ship.pilot and ship.pilot.board for ship in self.ships)
