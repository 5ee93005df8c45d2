"""Players on a stepped server, which plays a frame as soon as all have sent their controls."""

from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Self

from agent.xpilot.codec.commands import Controls
from agent.xpilot.codec.frames import Frame
from agent.xpilot.server import HOST, Server, ServerError
from agent.xpilot.session.client import Phase
from agent.xpilot.session.connection import Connection, wait
from agent.xpilot.session.events import Ended, Event, Spawned

_NUDGE_AFTER = 0.002
_SPAWN_SECONDS = 60
_MOVES = (Frame, Ended)
_SETTLING_FRAMES = 100  # for old sparks and debris to burn out, or they would push the new ships


class Lockstep:
    """Call `spawn`, then `step`. Both return a list of events for each player, in order.

    The server also plays two frames a second by itself. So now and then a step brings more than
    one frame, or its controls act a frame late, and a game left for four minutes drops its players.
    """

    def __init__(self, server: Server, nicks: Sequence[str]) -> None:
        self._server = server
        self._ships = len(nicks) + server.robot
        with ExitStack() as cleanup:
            self.connections = [
                cleanup.enter_context(Connection(HOST, server.port, nick)) for nick in nicks
            ]
            self._cleanup = cleanup.pop_all()

    def spawn(self) -> list[list[Event]]:
        """Give each player a fresh ship. The robot, if any, is there too, but flies on as it was.

        The server admits players a few frames apart; the first waits on its base meanwhile.
        """
        self._poll([[] for _ in self.connections])  # the old game's news
        for connection in self.connections:
            connection.respawn()
        # Only if all are out: a player who is joining would be dropped for not answering.
        if all(connection.client.phase is Phase.LEAVING for connection in self.connections):
            for _ in range(_SETTLING_FRAMES):
                self._server.sync()
                self._server.tick()
        events: list[list[Event]] = [[] for _ in self.connections]
        deadline = monotonic() + _SPAWN_SECONDS
        while not all(map(self._is_ready, self.connections, events)):
            self._check_room()
            if monotonic() > deadline:
                raise ServerError(f"the players have not all joined in {_SPAWN_SECONDS} s")
            self._advance(events)
        return events

    def step(self, controls: Sequence[Controls]) -> list[list[Event]]:
        """Play a frame. After an Ended, `spawn` again. Raises ServerError if the server is gone."""
        for connection, its_controls in zip(self.connections, controls, strict=True):
            connection.send(its_controls)
        return self.advance()

    def advance(self) -> list[list[Event]]:
        """As `step`, for players who have sent their controls themselves."""
        events: list[list[Event]] = [[] for _ in self.connections]
        self._advance(events)
        return events

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_room(self) -> None:
        for connection in self.connections:
            if connection.ended:
                raise ServerError(connection.ended.message)
            world = connection.client.world
            if world and len(world.bases) < self._ships:
                raise ServerError(f"the map needs {self._ships} bases, and has {len(world.bases)}")

    def _is_ready(self, connection: Connection, events: list[Event]) -> bool:
        referee = connection.client.referee
        return (
            referee is not None
            and len(referee.players) >= self._ships
            and any(isinstance(event, Spawned) for event in events)
        )

    def _advance(self, events: list[list[Event]]) -> None:
        joining = not all(map(_gets_frames, self.connections))
        if joining:
            self._server.sync()  # a handshake must not fall behind the frames that time it
        # The server may have played a frame by itself.
        if not ((joining or wait(self.connections, 0)) and self._poll(events)):
            self._server.tick()  # it reads the controls that wait for it before it heeds this
            while any(map(_gets_frames, self.connections)) and not self._await(events):
                self._server.sync()  # wakes a server that went to sleep just as the signal came
        newest = max([connection.client.frame_number for connection in self.connections])
        for connection, its_events in zip(self.connections, events, strict=True):
            if connection.client.frame_number < newest:
                self._server.sync()  # it was midway through sending
                its_events += connection.poll()

    def _await(self, events: list[list[Event]]) -> bool:
        wait(self.connections, _NUDGE_AFTER)
        return self._poll(events)

    def _poll(self, events: list[list[Event]]) -> bool:
        """Add to `events`, and say whether the game has moved on."""
        moved = False
        for connection, its_events in zip(self.connections, events, strict=True):
            if news := connection.poll():
                its_events += news
                moved = moved or any(isinstance(event, _MOVES) for event in news)
        return moved


def _gets_frames(connection: Connection) -> bool:
    return connection.client.phase is Phase.PLAYING and connection.client.frame_number > 0
