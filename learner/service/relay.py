"""Passing scenes from agents to viewers, on a socket and a thread that rounds never meet."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal

import zmq

from learner.fleet.conversation import Fleet
from protocol.codec import MessageError, encode
from protocol.messages import MAX_VIEWS, Record
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import in_background
from protocol.scenes import LAPSE_SECONDS, TO_RELAY, Shown, Subscribe, View, with_port
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate, open_socket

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
        self._wishes: dict[str, tuple[tuple[View, ...], float]] = {}  # by viewer, with their time

    def renew(self, viewer: str, views: tuple[View, ...], now: float) -> None:
        if viewer in self._wishes or len(self._wishes) < MAX_VIEWERS:
            self._wishes[viewer] = views, now

    def viewers_of(self, view: View) -> list[str]:
        return [viewer for viewer, (views, _) in self._wishes.items() if view in views]

    def watched(self, now: float) -> tuple[View, ...]:
        """Those that were not renewed in time end here."""
        wishes = self._wishes.items()
        self._wishes = {viewer: wish for viewer, wish in wishes if now - wish[1] < LAPSE_SECONDS}
        views = dict.fromkeys(view for views, _ in self._wishes.values() for view in views)
        return tuple(views)[:MAX_VIEWS]


class InvitingLink(LearnerLink):
    """The learner's link, with the relay's socket. Agents' orders invite them to send scenes."""

    def __init__(self, gate: Gate, address: str) -> None:
        super().__init__(gate, address)
        self._subscriptions = Subscriptions()
        self._relay = open_socket(gate.context, zmq.ROUTER, TO_RELAY.max_bytes)
        self._relay.router_handover = True
        self._relay.linger = 0
        try:
            usual = with_port(self.address, _port(self.address) + PORT_OFFSET)
            self.relay_address = gate.bind(self._relay, usual)
        except InputError:
            self.relay_address = gate.bind(self._relay, with_port(self.address, "*"))

    @contextmanager
    def relaying(self, fleet: Fleet, directory: Path, keyed: bool) -> Iterator[None]:
        fleet.relay_port = _port(self.relay_address)
        notice = Notice(address=self.relay_address, needs_keys=keyed)
        (directory / NOTICE).write_text(notice.model_dump_json())
        try:
            with in_background(partial(self._serve, fleet)):
                yield
        finally:
            with suppress(OSError):
                (directory / NOTICE).unlink()

    def _serve(self, fleet: Fleet, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._relay.poll(POLL_MS):
                sender, frame, *_ = self._relay.recv_multipart(copy=False)
                try:
                    if self._gate.still_admits(frame):
                        self._take(sender.bytes.hex(), TO_RELAY.decode(frame.bytes), fleet)
                except MessageError as error:
                    self.warnings.warn(time.monotonic(), "scene_refused", reason=str(error))
            fleet.watched = self._subscriptions.watched(time.monotonic())

    def _take(self, sender: str, message: Subscribe | Shown, fleet: Fleet) -> None:
        if isinstance(message, Subscribe):
            self._subscriptions.renew(sender, message.views, time.monotonic())
        elif member := fleet.membership.present.get(sender):
            view = View(agent=member.label, arena=message.view.arena)
            shown = Shown(view=view, scene=message.scene)
            for viewer in self._subscriptions.viewers_of(view):
                # A ROUTER drops what a slow viewer has no room for.
                self._relay.send_multipart([bytes.fromhex(viewer), encode(shown)])


def _port(address: str) -> int:
    return int(address.rpartition(":")[2])
