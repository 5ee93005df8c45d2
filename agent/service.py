"""An agent's thin shell: the socket, the clock, and a thread for opening arenas.

Its link also sends scenes to the learner's relay, for as long as the learner invites them.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

import zmq
from pydantic import ValidationError

from agent.agent import Agent
from agent.arenas.base import Arenas, Watchable
from protocol.codec import encode
from protocol.messages import HEARTBEAT_SECONDS, Goodbye, Invitation, Job, ToAgent
from protocol.scenes import LAPSE_SECONDS, MAX_VIEWS, TO_RELAY, Scene, SceneIn, with_port
from protocol.transport.keys import AgentKeys
from protocol.transport.links import AgentLink
from protocol.transport.sockets import Socket, connect, open_socket

POLL_SECONDS = 0.1
MIN_GAP_SECONDS = 0.04  # under a frame at the true speed; a faster clock's frames are skipped


def serve(
    agent: Agent,
    link: AgentLink,
    open_arenas: Callable[[Job], Arenas],
    should_stop: Callable[[], bool],
    health_file: Path | None = None,
) -> None:
    """Until `should_stop`. Opening arenas may mean compiling, so heartbeats go on meanwhile.

    The `health_file` is touched each second while the agent is well.
    """
    touched_at = -float("inf")
    opening: tuple[str, AsyncResult[Arenas]] | None = None
    with ThreadPool(1) as opener:
        try:
            while not should_stop():
                if opening is None and agent.job and agent.arenas is None:
                    opening = agent.job.run, opener.apply_async(open_arenas, (agent.job,))
                if opening and opening[1].ready():
                    _equip(agent, opening[0], opening[1].get())
                    opening = None
                for message in agent.tick(time.monotonic()):
                    link.send(message)
                sockets = agent.arenas.sockets if agent.arenas else ()
                for reply in link.receive(_time_to_wait(agent.arenas), sockets):
                    agent.receive(reply, time.monotonic())
                now = time.monotonic()
                if health_file and now - touched_at >= HEARTBEAT_SECONDS and agent.is_well(now):
                    health_file.touch()
                    touched_at = now
        finally:
            link.send(Goodbye())
            if agent.arenas:
                agent.arenas.close()


def _equip(agent: Agent, run: str, arenas: Arenas) -> None:
    if agent.job and agent.job.run == run:
        agent.equip(arenas)
    else:
        arenas.close()


def _time_to_wait(arenas: Arenas | None) -> float:
    if arenas is None:
        return POLL_SECONDS
    now = time.monotonic()
    wait = arenas.poll_again_at(now) - now
    # ZeroMQ counts whole milliseconds, and waking early would spin.
    return min(POLL_SECONDS, wait + 0.001) if wait > 0 else 0


class SceneSender:
    """Which scenes to send, and when."""

    def __init__(self, arena_count: int) -> None:
        self._arena_count = arena_count
        self._invitation: Invitation | None = None
        self._invited_at = 0.0
        self._sent: dict[int, tuple[Scene, float]] = {}  # the last of each arena, and when

    def invite(self, invitation: Invitation, now: float) -> None:
        self._invitation, self._invited_at = invitation, now
        watched = set(invitation.arenas)
        self._sent = {arena: sent for arena, sent in self._sent.items() if arena in watched}

    def invitation(self, now: float) -> Invitation | None:
        return self._invitation if now - self._invited_at < LAPSE_SECONDS else None

    def offers(self, arenas: Watchable, now: float) -> list[SceneIn]:
        invitation, offers = self.invitation(now), []
        for arena in invitation.arenas[:MAX_VIEWS] if invitation else ():
            last, sent_at = self._sent.get(arena, (None, -float("inf")))
            if arena >= self._arena_count or now - sent_at < MIN_GAP_SECONDS:
                continue
            with suppress(ValidationError):  # a game that cannot be shown must still be played
                scene = arenas.scene(arena)
                if scene and (scene != last or now - sent_at > LAPSE_SECONDS / 3):
                    self._sent[arena] = scene, now
                    offers.append(SceneIn(arena=arena, scene=scene))
        return offers


class StreamingLink(AgentLink):
    """An agent's link with a second socket, which is open only while someone watches."""

    def __init__(
        self, address: str, keys: AgentKeys | None, agent: Agent, arena_count: int
    ) -> None:
        super().__init__(address, keys)
        self._agent = agent
        self._stream = SceneSender(arena_count)
        self._relay: tuple[int, Socket] | None = None  # with its port

    def receive(self, timeout: float, also_wake_for: Sequence[int] = ()) -> list[ToAgent]:
        began = time.monotonic()
        self._send_scenes(began)
        messages = super().receive(max(0, timeout - (time.monotonic() - began)), also_wake_for)
        for message in messages:
            if isinstance(message, Invitation):
                self._stream.invite(message, time.monotonic())
        return [message for message in messages if not isinstance(message, Invitation)]

    def _send_scenes(self, now: float) -> None:
        invitation, arenas = self._stream.invitation(now), self._agent.arenas
        if self._relay and (invitation is None or invitation.port != self._relay[0]):
            self._relay[1].close(linger=0)
            self._relay = None
        if invitation is None or not isinstance(arenas, Watchable):
            return
        self._relay = self._relay or (invitation.port, self._dial(invitation.port))
        for offer in self._stream.offers(arenas, now):
            with suppress(zmq.Again):
                self._relay[1].send(encode(offer), zmq.DONTWAIT)

    def _dial(self, port: int) -> Socket:
        socket = open_socket(self._context, zmq.DEALER, TO_RELAY.max_bytes)
        socket.routing_id = self._id  # by which the relay knows whose scenes these are
        connect(socket, with_port(self.address, port), self._keys)
        return socket
