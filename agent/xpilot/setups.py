"""What to fly on a real server."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import NamedTuple

from agent.xpilot.kernels import kernels
from arena.game.conditions import SERVER_ROBOT, Conditions, Rules
from arena.pilots.loading import Flyer, Pilot, load_flyer
from protocol.genes import Values


@dataclass(frozen=True)
class ServerSetup:
    """As the arena's `Setup`. The map and the other ships count only on a private server."""

    pilot: Pilot
    conditions: Conditions
    rules: Rules

    @cached_property
    def opponent(self) -> Flyer | None:
        """None for the server's robot."""
        if self.conditions.opponent == SERVER_ROBOT:
            return None
        return load_flyer(self.conditions.opponent, self.conditions.style)


class ServerTrial(NamedTuple):
    setup: ServerSetup
    values: Values
    seed: int  # of the pilot's and the link's random streams; a server seeds itself
    flight_stats: bool = False


def compile_pilots(*pilots: Pilot) -> None:
    """Before joining, since a server drops a player who is silent for as long as this can take."""
    kernels()
    import_module("scipy.optimize")  # for `ShotOrder`
    for pilot in pilots:
        if not pilot.bot:
            _ = pilot.address
