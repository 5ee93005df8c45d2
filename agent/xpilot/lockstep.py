"""Players on a stepped server, which plays a frame as soon as all have sent their controls."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import chain
from time import monotonic

from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.server import HOST, PrivateServer, ServerError
from agent.xpilot.session.client import ClientPhase
from agent.xpilot.session.connection import ServerConnection, wait
from agent.xpilot.session.events import ClientEvent, Disconnected

_NUDGE_AFTER = 0.002
_SPAWN_SECONDS = 60
_MOVES = (ServerFrame, Disconnected)
_ROBOT_SECONDS = 3  # of the game, in which the server's robot arrives
_JOINING = (ClientPhase.OPTIONS, ClientPhase.QUEUE, ClientPhase.SETUP)


class Lockstep(ExitStack):
    """Call `spawn`, then `advance`. Both return a list of events for each player, in order.

    The server also plays two frames a second by itself. So now and then a step brings more than
    one frame, or its controls act a frame late, and a game left for four minutes drops its players.
    """

    def __init__(
        self, server: PrivateServer, nicks: Sequence[str], teams: Sequence[int | None] | None = None
    ) -> None:
        super().__init__()
        self.connections: list[ServerConnection] = []
        self._server = server
        self._players = list(zip(nicks, teams or [None] * len(nicks), strict=True))
        self._ships = len(nicks) + server.robot

    def spawn(self) -> list[list[ClientEvent]]:
        """Join, so that all ships appear in the same frame, as they do in the arena.

        The server admits one player every few frames, so each waits just short of play.
        """
        events: list[list[ClientEvent]] = []
        options = None
        for nick, team in self._players:
            connection = ServerConnection(HOST, self._server.port, nick, team=team, options=options)
            self.connections.append(self.enter_context(connection))
            events.append([])
            connection.client.held = True
            self._advance_until(lambda: self.connections[-1].client.phase not in _JOINING, events)
            options = connection.client.options
        if self._server.robot and (server_map := connection.client.server_map):
            for _ in range(_ROBOT_SECONDS * server_map.fps):
                self._advance(events)
        for connection in self.connections:
            connection.client.held = False
        self._poll(events)
        self._advance_until(lambda: all(map(self._is_ready, self.connections)), events)
        return events

    def advance(self) -> list[list[ClientEvent]]:
        """Play a frame, once the players have sent their controls. A lost server is an error."""
        events: list[list[ClientEvent]] = [[] for _ in self.connections]
        self._advance(events)
        return events

    def _advance_until(self, done: Callable[[], bool], events: list[list[ClientEvent]]) -> None:
        deadline = monotonic() + _SPAWN_SECONDS
        while not done():
            if monotonic() > deadline:
                raise ServerError(f"the players have not all joined in {_SPAWN_SECONDS} s")
            self._advance(events)
            for event in chain.from_iterable(events):
                if isinstance(event, Disconnected):
                    raise ServerError(event.message)
        server_map = self.connections[0].client.server_map
        if server_map and (bases := len(server_map.base_headings)) < self._ships:
            raise ServerError(f"the map needs {self._ships} bases, and has {bases}")

    def _is_ready(self, connection: ServerConnection) -> bool:
        client = connection.client
        roster = client.roster
        return client.alive and roster is not None and len(roster.players) >= self._ships

    def _advance(self, events: list[list[ClientEvent]]) -> None:
        joining = not all(map(_gets_frames, self.connections))
        if joining:
            self._server.sync()  # a handshake must not fall behind the frames that time it
        # The server may have played a frame by itself.
        if not ((joining or wait(self.connections, 0)) and self._poll(events)):
            self._server.tick()  # it reads the controls that wait for it before it heeds this
            while any(map(_gets_frames, self.connections)):
                wait(self.connections, _NUDGE_AFTER)
                if self._poll(events):
                    break
                self._server.sync()  # wakes a server that went to sleep just as the signal came
        newest = max([connection.client.frame_number for connection in self.connections])
        for connection, its_events in zip(self.connections, events, strict=True):
            if connection.client.frame_number < newest:
                self._server.sync()  # it was midway through sending
                its_events += connection.poll()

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
