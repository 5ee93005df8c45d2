"""Passing scenes from agents to viewers, on a socket and a thread that rounds never meet."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import zmq

from learner.service.learner import Learner
from protocol import scenes
from protocol.codec import MessageError, encode
from protocol.messages import HEARTBEAT_SECONDS, Invitation, Record, ToLearner
from protocol.plumbing.throttle import Throttle
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate, LinkError, Socket, open_socket

NOTICE = "relay.json"
PORT_OFFSET = 1000  # not 1, which the next learner on this machine would want
MAX_VIEWERS = 16  # `palpilot watch` processes; each serves many browsers
POLL_MS = 100


class Notice(Record):
    """Where the relay listens. It lies in the run's directory while the learner runs."""

    format: Literal[1] = 1
    address: str
    needs_keys: bool


class Subscriptions:
    """Who wants to see what."""

    def __init__(self) -> None:
        self.labels: Mapping[str, str] = {}  # of the agents that are present, by their ids
        self.watched: tuple[scenes.View, ...] = ()
        self._views: dict[str, tuple[scenes.View, ...]] = {}  # by viewer
        self._heard_at: dict[str, float] = {}

    def receive(
        self, sender: str, message: scenes.Subscribe | scenes.SceneIn, now: float
    ) -> list[tuple[str, scenes.SceneOut]]:
        if isinstance(message, scenes.Subscribe):
            if sender in self._views or len(self._views) < MAX_VIEWERS:
                self._views[sender], self._heard_at[sender] = message.views, now
            return []
        if (label := self.labels.get(sender)) is None:
            return []
        view = scenes.View(agent=label, arena=message.arena)
        shown = scenes.SceneOut(view=view, scene=message.scene)
        return [(viewer, shown) for viewer, views in self._views.items() if shown.view in views]

    def tick(self, now: float) -> None:
        for viewer, heard_at in list(self._heard_at.items()):
            if now - heard_at >= scenes.LAPSE_SECONDS:
                del self._views[viewer], self._heard_at[viewer]
        views = dict.fromkeys(view for views in self._views.values() for view in views)
        self.watched = tuple(views)[: scenes.MAX_VIEWS]


class Relay:
    """Its thread and the learner's share `labels` and `watched`, replaced whole."""

    def __init__(self, gate: Gate, learner_address: str) -> None:
        self.subscriptions = Subscriptions()
        self._gate = gate
        self._warnings = Throttle()
        self._socket: Socket = open_socket(gate.context, zmq.ROUTER, scenes.TO_RELAY.max_bytes)
        self._socket.router_handover = True
        self._socket.linger = 0
        try:
            usual = scenes.with_port(learner_address, _port(learner_address) + PORT_OFFSET)
            self.address = gate.bind(self._socket, usual)
        except LinkError:
            self.address = gate.bind(self._socket, scenes.with_port(learner_address, "*"))

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._socket.poll(POLL_MS):
                sender, frame, *_ = self._socket.recv_multipart(copy=False)
                if self._gate.still_admits(frame):
                    self._pass_on(sender.bytes.hex(), frame.bytes)
            self.subscriptions.tick(time.monotonic())

    def _pass_on(self, sender: str, frame: bytes) -> None:
        now = time.monotonic()
        try:
            message = scenes.TO_RELAY.decode(frame)
        except MessageError as error:
            self._warnings.warn(now, "scene_refused", reason=str(error))
            return
        for viewer, shown in self.subscriptions.receive(sender, message, now):
            # A ROUTER drops what a slow viewer has no room for.
            self._socket.send_multipart([bytes.fromhex(viewer), encode(shown)])


class InvitingLink(LearnerLink):
    """The learner's link, which also tells agents which of their arenas are watched."""

    def __init__(self, gate: Gate, address: str) -> None:
        super().__init__(gate, address)
        self._relay = Relay(gate, self.address)
        self._learner: Learner | None = None
        self._run = ""
        self._invited: tuple[tuple[scenes.View, ...], float] = (), 0.0

    @contextmanager
    def relaying(self, learner: Learner, run: str, directory: Path, keyed: bool) -> Iterator[None]:
        self._learner, self._run = learner, run
        notice = Notice(address=self._relay.address, needs_keys=keyed)
        (directory / NOTICE).write_text(notice.model_dump_json())
        stop = threading.Event()
        thread = threading.Thread(target=self._relay.run, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            with suppress(OSError):
                (directory / NOTICE).unlink()

    def receive(self, timeout: float) -> list[tuple[str, ToLearner]]:
        watched, now = self._relay.subscriptions.watched, time.monotonic()
        news = watched != self._invited[0] or now - self._invited[1] >= HEARTBEAT_SECONDS
        if self._learner and watched and news:
            self._invited = watched, now
            self._invite(self._learner.fleet.membership.labels, watched)
        return super().receive(timeout)

    def _invite(self, labels: Mapping[str, str], watched: tuple[scenes.View, ...]) -> None:
        self._relay.subscriptions.labels = labels
        port = _port(self._relay.address)
        for agent, label in labels.items():
            if arenas := tuple(view.arena for view in watched if view.agent == label):
                self.send(agent, Invitation(run=self._run, port=port, arenas=arenas))


def _port(address: str) -> int:
    return int(address.rpartition(":")[2])
