"""A player on a server: the socket and the clock around an XpilotClient, and rejoining."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from select import POLLIN, poll
from time import monotonic

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.session.client import ClientPhase, Datagram, XpilotClient
from agent.xpilot.session.events import ClientEvent, Disconnected, DisconnectReason
from protocol.plumbing.errors import InputError

_REJOIN_PAUSE = 1.0
_MAX_DATAGRAM = 65535
_LOSS = suppress(OSError)  # a network that is down is a loss like any other


class ServerConnection(AbstractContextManager["ServerConnection"]):
    """Never blocks. Call `poll` at least a few times a second; answer a frame with `send`.

    Every Disconnected is reported. If its `rejoin` is true, a new attempt follows by itself, and
    starts afresh with Joined. If not, it stays in `ended` and nothing more happens.
    """

    def __init__(
        self,
        host: str,
        port: int,
        nick: str,
        *,
        team: int | None = None,
        options: Mapping[str, str] | None = None,
    ) -> None:
        """`options` are the server's, if known."""
        try:
            self._ip = socket.gethostbyname(host)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot find an IPv4 address for {host!r}: {error}") from error
        self.address = f"{host}:{port}"
        self.ended: Disconnected | None = None
        self._new_client = partial(XpilotClient, nick, port, team=team)
        self._returning = False
        self._rejoin_at = 0.0
        self._connect(options)

    def fileno(self) -> int:
        """For select and its kin. It may change at each `poll`."""
        return self._socket.fileno()

    def poll(self) -> list[ClientEvent]:
        is_dropped = self.client.phase is ClientPhase.ENDED and not self.ended
        if is_dropped and monotonic() >= self._rejoin_at:
            self._socket.close()
            self._connect(options=None)
        self._flush()  # keeps the player alive even if the caller sends nothing
        events = self._receive() + self.client.expire(monotonic())
        self._returning |= self.client.roster is not None
        if events and isinstance(disconnect := events[-1], Disconnected):
            events[-1:] = self._on_end(disconnect)
        if self.client.phase is not ClientPhase.PLAYING:  # in play, the answer waits for `send`
            self._flush()
        return events

    def send(self, controls: PlayerInput) -> None:
        """Controls for the next frame. Outside play they are dropped."""
        if self.client.phase is ClientPhase.PLAYING:
            self.client.control(controls)
            self._flush()

    def respawn(self) -> None:
        """Ask for a fresh ship, which the next Spawned announces.

        Leaving and joining again is quickest, and gives a random base, the starting fuel and a
        clean score. But a server without -noQuit stops when its last player leaves, so there
        the ship destroys itself, which takes 12 s at 16 FPS and is reported as a death.
        """
        if self.client.phase is not ClientPhase.PLAYING:
            return  # joining gives a fresh ship anyway
        if self.client.options.get("noQuit") == "yes":
            self.client.quit(monotonic())
            self._flush()
        else:
            self.client.self_destruct()

    def close(self) -> None:
        self.client.quit(monotonic())
        self._flush()
        self._socket.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, options: Mapping[str, str] | None) -> None:
        self.client = self._new_client(monotonic(), options=options, returning=self._returning)
        # A socket for each visit keeps out the stragglers of the last one.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        if ip_address(self._ip).is_loopback:
            self._socket.bind(("127.0.0.1", 0))

    def _on_end(self, disconnect: Disconnected) -> list[ClientEvent]:
        if disconnect.reason is DisconnectReason.LEFT:  # only `respawn` leaves and goes on polling
            self._socket.close()
            self._connect(self.client.options)
            return []
        disconnect = replace(disconnect, message=f"{self.address}: {disconnect.message}")
        if disconnect.rejoin:
            self._rejoin_at = monotonic() + _REJOIN_PAUSE
        else:
            self.ended = disconnect
        return [disconnect]

    def _receive(self) -> list[ClientEvent]:
        events: list[ClientEvent] = []
        while True:
            try:
                data, (ip, port) = self._socket.recvfrom(_MAX_DATAGRAM)
            except BlockingIOError:
                return events
            if ip == self._ip:
                events += self.client.receive(Datagram(port, data), monotonic())

    def _flush(self) -> None:
        for port, data in self.client.outgoing(monotonic()):
            with _LOSS:
                self._socket.sendto(data, (self._ip, port))


def wait(connections: Sequence[ServerConnection], seconds: float) -> bool:
    """Sleep until one of the connections has a datagram, or for so long. Says if one has."""
    poller = poll()
    for connection in connections:
        poller.register(connection.fileno(), POLLIN)
    return bool(poller.poll(seconds * 1000))
