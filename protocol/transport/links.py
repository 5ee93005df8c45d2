"""The learner's ROUTER and an agent's DEALER: typed messages in and out, never blocking."""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from protocol.codec import TO_AGENT, TO_LEARNER, MessageError, VersionError, encode
from protocol.messages import SILENCE_SECONDS, Population, Refusal, ToAgent, ToLearner
from protocol.plumbing.errors import InputError
from protocol.plumbing.throttle import Throttle
from protocol.transport.keys import AgentKeys
from protocol.transport.sockets import Gate, Socket, connect, open_socket

MAX_BATCH = 2000  # messages in one `receive`, so that a flood cannot starve other work
CLOSE_SECONDS = 1.0
START_SECONDS = 60.0  # that a learner may take from having its port published to listening

_BROKEN_HANDSHAKE = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL


def _readable(sources: Sequence[Socket | int], timeout: float) -> set[Socket | int]:
    asked = [(source, zmq.POLLIN) for source in sources]
    return {source for source, _ in zmq.zmq_poll(asked, int(1000 * timeout))}


def _waiting(socket: Socket) -> Iterator[list[zmq.Frame]]:
    with suppress(zmq.Again):
        for _ in range(MAX_BATCH):
            frames = [socket.recv(zmq.DONTWAIT, copy=False)]
            while frames[-1].more:  # as `recv_multipart`, which takes twice as long
                frames.append(socket.recv(copy=False))
            yield frames


def _events(monitor: Socket) -> Iterator[int]:
    with suppress(zmq.Again):
        for _ in range(MAX_BATCH):
            yield recv_monitor_message(monitor, zmq.DONTWAIT)["event"]


class LearnerLink:
    """Agents are known by their sockets' random routing ids, never by what a message claims."""

    def __init__(self, gate: Gate, address: str) -> None:
        self.warnings = gate.warnings
        self.skipped_sends = 0
        self._gate = gate
        self._part: tuple[Population | None, bytes] = None, b""
        self._socket = open_socket(gate.context, zmq.ROUTER, TO_LEARNER.max_bytes)
        self._socket.router_mandatory = True
        self._socket.router_handover = True  # an agent keeps its id when it rebuilds its socket
        self._monitor = self._socket.get_monitor_socket(_BROKEN_HANDSHAKE)
        self.address = gate.bind(self._socket, address)

    def receive(self, timeout: float) -> list[tuple[str, ToLearner]]:
        self._socket.poll(int(1000 * timeout))
        now = time.monotonic()
        for _ in _events(self._monitor):
            reason = "the handshake failed: only one end has keys, or it expects another learner"
            self.warnings.warn(now, "agent_refused", reason=reason)
        received = []
        for sender, *frames in _waiting(self._socket):
            agent = sender.bytes.hex()
            if not self._gate.still_admits(frames[0]):
                self.warnings.warn(now, "agent_refused", reason="its key was revoked")
                self.send(agent, Refusal(reason="this agent's key was revoked"))
                continue
            try:
                if len(frames) != 1:
                    raise MessageError(f"{len(frames)} frames, where one is expected")
                message = TO_LEARNER.decode(frames[0].bytes)
                # ZeroMQ gives a socket that was replaced an id of its own, which begins with 0.
                if not agent.startswith("00"):
                    received.append((agent, message))
            except MessageError as error:
                self.warnings.warn(now, "message_refused", reason=str(error))
                if isinstance(error, VersionError):
                    self.send(agent, Refusal(reason=str(error)))
        return received

    def send(self, agent: str, message: ToAgent) -> None:
        try:
            self._socket.send_multipart([bytes.fromhex(agent), self._encode(message)], zmq.DONTWAIT)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
                raise
            self.skipped_sends += 1  # its next status will ask again

    def _encode(self, message: ToAgent) -> bytes:
        """A part of a population is large, and goes to one agent after another."""
        if not isinstance(message, Population):
            return encode(message)
        if message is not self._part[0]:
            self._part = message, encode(message)
        return self._part[1]


class AgentLink:
    def __init__(
        self, address: str, keys: AgentKeys | None, context: zmq.Context[Socket] | None = None
    ) -> None:
        """Links that share a `context` share its threads, and closing one closes them all."""
        self.address = address
        self._keys = keys
        self._id = uuid.uuid4().hex.encode()
        self._warnings = Throttle()
        self._has_heard = False
        self._hung_up_since = self._hung_up_at = -float("inf")
        self._context = context or zmq.Context()
        try:
            self._open()
        except InputError:
            self._context.destroy()  # left to the garbage collector, it can hang the process
            raise

    def _open(self) -> None:
        self._socket = open_socket(self._context, zmq.DEALER, TO_AGENT.max_bytes)
        self._socket.routing_id = self._id
        events = _BROKEN_HANDSHAKE | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        self._monitor = self._socket.get_monitor_socket(events, f"inproc://{uuid.uuid4()}")
        self._quiet_since = time.monotonic()
        connect(self._socket, self.address, self._keys)

    def _reopen(self) -> None:
        # A refused or half-dead connection is never retried by ZeroMQ itself.
        self._socket.disable_monitor()
        self._monitor.close(linger=0)
        self._socket.close(linger=0)
        self._open()

    def receive(self, timeout: float, also_wake_for: Sequence[int] = ()) -> list[ToAgent]:
        ready = _readable([self._socket, self._monitor, *also_wake_for], timeout)
        now = time.monotonic()
        for event in _events(self._monitor) if self._monitor in ready else ():
            if not self._may_be_restarting(event, now):
                self._warnings.warn(now, "connection_refused", reason=self._why_refused(event))
        received: list[ToAgent] = []
        for frames in _waiting(self._socket) if self._socket in ready else ():
            self._quiet_since, self._has_heard, self._hung_up_at = now, True, -float("inf")
            try:
                received.append(TO_AGENT.decode(frames[0].bytes))
            except VersionError as error:
                received.append(Refusal(reason=str(error)))
            except MessageError as error:
                self._warnings.warn(now, "message_refused", reason=str(error))
        if now - self._quiet_since > SILENCE_SECONDS:
            self._reopen()
        return received

    def _may_be_restarting(self, event: int, now: float) -> bool:
        """Docker accepts a connection and hangs up while the learner behind it starts. A learner
        with other keys does just the same, but goes on doing it."""
        if event != zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL:
            return False
        if now - self._hung_up_at > 2 * SILENCE_SECONDS:
            self._hung_up_since = now
        self._hung_up_at = now
        return self._has_heard and now - self._hung_up_since < START_SECONDS

    def _why_refused(self, event: int) -> str:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return "the learner does not admit this agent's key"
        if self._keys:
            return "the handshake failed: the learner may be starting, or have other keys, or none"
        return "the handshake failed: the learner may be starting, or may require --keys"

    def send(self, message: ToLearner) -> None:
        with suppress(zmq.Again):  # what matters is sent again with the next heartbeat
            self._socket.send(encode(message), zmq.DONTWAIT)

    def close(self) -> None:
        # ZeroMQ would wait for a name lookup that is under way, however long that takes.
        closing = threading.Thread(target=self._context.destroy, daemon=True)
        closing.start()
        closing.join(CLOSE_SECONDS)


def with_mail(links: Sequence[AgentLink], timeout: float) -> set[AgentLink]:
    """Those that have something to receive, as soon as any has."""
    ready = _readable([link._socket for link in links], timeout)
    return {link for link in links if link._socket in ready}
