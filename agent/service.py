"""An agent's thin shell: the socket, the clock, and a thread for opening arenas.

Its link also sends scenes to the learner's relay, for as long as the orders ask for them.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

import zmq
from pydantic import ValidationError

from agent.agent import Agent
from agent.arenas.base import POLL_SECONDS, Arenas
from protocol.codec import encode
from protocol.messages import HEARTBEAT_SECONDS, Goodbye, Job, ToAgent
from protocol.scenes import TO_RELAY, Scene, Shown, View, with_port
from protocol.transport.keys import AgentKeys
from protocol.transport.links import AgentLink
from protocol.transport.sockets import Socket, connect, open_socket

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
                    if agent.job and agent.job.run == opening[0]:
                        agent.equip(opening[1].get())
                    else:
                        opening[1].get().close()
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


def _time_to_wait(arenas: Arenas | None) -> float:
    if arenas is None:
        return POLL_SECONDS
    now = time.monotonic()
    wait = arenas.poll_again_at(now) - now
    # ZeroMQ counts whole milliseconds, and waking early would spin.
    return min(POLL_SECONDS, wait + 0.001) if wait > 0 else 0


class StreamingLink(AgentLink):
    """An agent's link with a second socket, which is open only while someone watches."""

    def __init__(
        self, address: str, keys: AgentKeys | None, agent: Agent, arena_count: int
    ) -> None:
        super().__init__(address, keys)
        self._agent, self._arena_count = agent, arena_count
        self._relay: tuple[int, Socket] | None = None  # with its port
        self._sent: dict[int, tuple[Scene, float]] = {}  # the last of each arena, and when

    def receive(self, timeout: float, also_wake_for: Sequence[int] = ()) -> list[ToAgent]:
        began = time.monotonic()
        self.send_scenes(began)
        return super().receive(max(0, timeout - (time.monotonic() - began)), also_wake_for)

    def send_scenes(self, now: float) -> None:
        orders, arenas = self._agent.orders, self._agent.arenas
        port = orders.relay_port if orders and orders.watched and self._agent.is_well(now) else 0
        if self._relay and self._relay[0] != port:
            self._relay[1].close(linger=0)
            self._relay = None
        if not (port and orders and arenas):
            return
        self._relay = self._relay or (port, self._dial(port))
        for arena in orders.watched:
            last, sent_at = self._sent.get(arena, (None, -float("inf")))
            if arena >= self._arena_count or now - sent_at < MIN_GAP_SECONDS:
                continue
            with suppress(ValidationError, zmq.Again):  # play goes on, shown or not
                scene = arenas.scene(arena)
                if scene and (scene != last or now - sent_at > HEARTBEAT_SECONDS):
                    self._sent[arena] = scene, now
                    shown = Shown(view=View(agent="", arena=arena), scene=scene)
                    self._relay[1].send(encode(shown), zmq.DONTWAIT)

    def _dial(self, port: int) -> Socket:
        socket = open_socket(self._context, zmq.DEALER, TO_RELAY.max_bytes)
        socket.routing_id = self._id  # by which the relay knows whose scenes these are
        connect(socket, with_port(self.address, port), self._keys)
        return socket
