"""Players on a stepped server, which plays a frame as soon as all have sent their controls."""

from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Self

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import Frame
from agent.xpilot.server import HOST, PrivateServer, ServerError
from agent.xpilot.session.client import ClientPhase
from agent.xpilot.session.connection import ServerConnection, wait
from agent.xpilot.session.events import ClientEvent, Disconnected, Spawned

_NUDGE_AFTER = 0.002
_SPAWN_SECONDS = 60
_MOVES = (Frame, Disconnected)
_SETTLING_FRAMES = 100  # for old sparks and debris to burn out, or they would push the new ships


class Lockstep:
    """Call `spawn`, then `step`. Both return a list of events for each player, in order.

    The server also plays two frames a second by itself. So now and then a step brings more than
    one frame, or its controls act a frame late, and a game left for four minutes drops its players.
    """

    def __init__(self, server: PrivateServer, nicks: Sequence[str]) -> None:
        self._server = server
        self._ships = len(nicks) + server.robot
        with ExitStack() as cleanup:
            self.connections = [
                cleanup.enter_context(ServerConnection(HOST, server.port, nick)) for nick in nicks
            ]
            self._cleanup = cleanup.pop_all()

    def spawn(self) -> list[list[ClientEvent]]:
        """Give each player a fresh ship. The robot, if any, is there too, but flies on as it was.

        The server admits players a few frames apart; the first waits on its base meanwhile.
        """
        self._poll([[] for _ in self.connections])  # the old game's news
        for connection in self.connections:
            connection.respawn()
        # Only if all are out: a player who is joining would be dropped for not answering.
        if all(each.client.phase is ClientPhase.LEAVING for each in self.connections):
            for _ in range(_SETTLING_FRAMES):
                self._server.sync()
                self._server.tick()
        events: list[list[ClientEvent]] = [[] for _ in self.connections]
        deadline = monotonic() + _SPAWN_SECONDS
        while not all(map(self._is_ready, self.connections, events)):
            self._check_room()
            if monotonic() > deadline:
                raise ServerError(f"the players have not all joined in {_SPAWN_SECONDS} s")
            self._advance(events)
        return events

    def step(self, controls: Sequence[PlayerInput]) -> list[list[ClientEvent]]:
        """Play a frame. After a Disconnected, `spawn` again. A lost server is a ServerError."""
        for connection, its_controls in zip(self.connections, controls, strict=True):
            connection.send(its_controls)
        return self.advance()

    def advance(self) -> list[list[ClientEvent]]:
        """As `step`, for players who have sent their controls themselves."""
        events: list[list[ClientEvent]] = [[] for _ in self.connections]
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
            server_map = connection.client.server_map
            if server_map and len(server_map.bases) < self._ships:
                raise ServerError(
                    f"the map needs {self._ships} bases, and has {len(server_map.bases)}"
                )

    def _is_ready(self, connection: ServerConnection, events: list[ClientEvent]) -> bool:
        roster = connection.client.roster
        return (
            roster is not None
            and len(roster.players) >= self._ships
            and any(isinstance(event, Spawned) for event in events)
        )

    def _advance(self, events: list[list[ClientEvent]]) -> None:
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

    def _await(self, events: list[list[ClientEvent]]) -> bool:
        wait(self.connections, _NUDGE_AFTER)
        return self._poll(events)

    def _poll(self, events: list[list[ClientEvent]]) -> bool:
        """Add to `events`, and say whether the game has moved on."""
        moved = False
        for connection, its_events in zip(self.connections, events, strict=True):
            if news := connection.poll():
                its_events += news
                moved = moved or any(isinstance(event, _MOVES) for event in news)
        return moved


def _gets_frames(connection: ServerConnection) -> bool:
    return connection.client.phase is ClientPhase.PLAYING and connection.client.frame_number > 0
