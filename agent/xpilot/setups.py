"""What to fly on a real server."""

from importlib import import_module
from typing import NamedTuple

from agent.xpilot.kernels import kernels
from arena.game.setups import Game
from arena.pilots.loading import Pilot
from protocol.genes import Values


class ServerTrial(NamedTuple):
    setup: Game
    values: Values
    seed: int  # of the pilot's and the link's random streams; a server seeds itself


def compile_pilots(*pilots: Pilot) -> None:
    """Before joining, since a server drops a player who is silent for as long as this can take."""
    kernels()
    import_module("scipy.optimize")  # for `ShotOrder`
    for pilot in pilots:
        if not pilot.bot:
            _ = pilot.address
