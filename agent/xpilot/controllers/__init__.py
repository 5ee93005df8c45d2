"""What flies a ship on a real server. A controller lasts for one trial on one connection."""

from collections.abc import Sequence
from typing import Protocol

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.controllers.bot import BotController
from agent.xpilot.controllers.compiled import CompiledController
from agent.xpilot.session.events import ClientEvent
from agent.xpilot.setups import ServerTrial
from agent.xpilot.view import GameView
from arena.game.fitness import Measures
from arena.maps.world import World


class Controller(Protocol):
    @property
    def rule(self) -> str:
        """The one that the pilot follows now, if it names its rules."""
        ...

    def handle(self, event: ClientEvent) -> None:
        """Every event but a frame. The view has taken it in already."""
        ...

    def answer(self, frame: ServerFrame) -> Sequence[PlayerInput]:
        """Each goes in its own datagram, and a server reads two a frame. With none, it idles."""
        ...

    def sent(self, key_sequence: int) -> None:
        """The number under which the last of its inputs went."""
        ...

    def flight_stats(self) -> Measures: ...

    def close(self) -> None: ...


def controller_for(trial: ServerTrial, view: GameView, world: World) -> Controller:
    if bot := trial.setup.pilot.bot:
        return BotController(bot, trial, view, world)
    return CompiledController(trial, view, world)
