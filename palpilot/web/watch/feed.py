"""Scenes from a learner's relay, fetched once however many browsers watch them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import zmq
from pydantic import ValidationError

from learner.service.relay import NOTICE, Notice
from palpilot.web.channel import BrowserChannel
from protocol.codec import MessageError, encode
from protocol.messages import SILENCE_SECONDS
from protocol.scenes import MAX_VIEWS, TO_VIEWER, Subscribe, View, WallMap
from protocol.transport.keys import AgentKeys
from protocol.transport.sockets import LinkError, Socket, connect, open_socket

SUBSCRIBE_SECONDS = 0.5
POLL_MS = 100


class SceneFeed:
    """It is connected only while a browser watches."""

    def __init__(self, directory: Path, learner_host: str | None, keys: AgentKeys | None) -> None:
        self._directory, self._learner_host, self._keys = directory, learner_host, keys
        self._watchers: dict[BrowserChannel, View] = {}  # replaced whole, as two threads read it
        self._context: zmq.Context[Socket] = zmq.Context()
        self._link: tuple[Notice, Socket] | None = None
        self._received_at = 0.0

    def watch(self, channel: BrowserChannel, view: View | None) -> None:
        others = {other: seen for other, seen in self._watchers.items() if other is not channel}
        self._watchers = others | {channel: view} if view else others

    @property
    def lacks_keys(self) -> bool:
        notice = self._notice()
        return bool(notice and notice.needs_keys and not self._keys)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._run, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._context.destroy(linger=0)

    def _run(self, stop: threading.Event) -> None:
        subscribed, subscribed_at = Subscribe(views=()), 0.0
        while not stop.is_set():
            views = tuple(dict.fromkeys(self._watchers.values()))
            subscription = Subscribe(views=views[:MAX_VIEWS])
            if subscription != subscribed or time.monotonic() - subscribed_at > SUBSCRIBE_SECONDS:
                subscribed, subscribed_at = subscription, time.monotonic()
                self._subscribe(subscription, subscribed_at)
            if self._link is None:
                stop.wait(POLL_MS / 1000)
            elif self._link[1].poll(POLL_MS):
                self._received_at = time.monotonic()
                self._deliver(self._link[1].recv())

    def _subscribe(self, subscription: Subscribe, now: float) -> None:
        notice = self._notice() if subscription.views and not self.lacks_keys else None
        # ZeroMQ never retries a refused connection, so silence calls for a new one.
        if self._link and (self._link[0] != notice or now - self._received_at > SILENCE_SECONDS):
            self._link[1].close(linger=0)
            self._link = None
        if notice and not self._link:
            self._link, self._received_at = (notice, self._connect(notice)), now
        if self._link and self._link[1].poll(POLL_MS, zmq.POLLOUT):
            with suppress(zmq.Again):
                self._link[1].send(encode(subscription), zmq.DONTWAIT)

    def _connect(self, notice: Notice) -> Socket:
        host, _, port = notice.address.removeprefix("tcp://").rpartition(":")
        host = self._learner_host or {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        socket = open_socket(self._context, zmq.DEALER, TO_VIEWER.max_bytes)
        with suppress(LinkError):  # the page says that no scenes come
            connect(socket, f"tcp://{host}:{port}", self._keys if notice.needs_keys else None)
        return socket

    def _deliver(self, frame: bytes) -> None:
        try:
            received = TO_VIEWER.decode(frame)
            _check(received.scene.wall_map)
        except (MessageError, ValueError):
            return
        for channel, view in self._watchers.items():
            if view == received.view:
                channel.post(received.scene, view=view.model_dump())

    def _notice(self) -> Notice | None:
        try:
            return Notice.model_validate_json((self._directory / NOTICE).read_bytes())
        except (OSError, ValidationError):
            return None


@lru_cache(MAX_VIEWS)
def _check(wall_map: WallMap) -> None:
    wall_map.shapes()
