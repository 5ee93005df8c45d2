"""The page of `palpilot watch`: its routes, which only read the run, and its live scenes.

Scenes come from the learner's relay, and are fetched once however many browsers watch them. Under
`run --watch` a child process serves the page, so that it cannot slow the learner.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from threading import Event, Lock
from typing import Annotated, Any

import structlog
import zmq
from fastapi import FastAPI, Query, Response, WebSocket
from fastapi.responses import FileResponse, JSONResponse
from pydantic import TypeAdapter, ValidationError

from learner.service.relay import NOTICE, Notice
from learner.store.reader import DATABASE, History
from learner.store.writer import LOCK
from palpilot.process import exit_after, stop_on_signals
from palpilot.reports import agent_curve, most_telling_first
from palpilot.runs.status import AgentLedger, read_status
from palpilot.web.panels import gene_view, read_curves, replay, replay_choices
from palpilot.web.server import BrowserChannel, PageServer, page_app
from protocol.codec import MessageError, encode
from protocol.messages import MAX_VIEWS, SILENCE_SECONDS
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import Child, in_background, parent
from protocol.scenes import TO_VIEWER, Subscribe, View, WallMap
from protocol.transport.keys import AgentKeys
from protocol.transport.sockets import Socket, connect, open_socket

PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
FRESH_SECONDS = 0.5
MAX_FAILURES = 20
POLL_SECONDS = 0.1

Whole = Annotated[int, Query(ge=0, lt=2**63)]
_VIEW: TypeAdapter[View | None] = TypeAdapter(View | None)
_shapes = lru_cache(MAX_VIEWS)(WallMap.shapes)


class _SceneFeed:
    """It is connected only while a browser watches."""

    def __init__(self, directory: Path, learner_host: str | None, keys: AgentKeys | None) -> None:
        self._directory, self._learner_host, self._keys = directory, learner_host, keys
        self._watchers: dict[BrowserChannel, View] = {}  # replaced whole, as two threads read it

    def watch(self, channel: BrowserChannel, view: View | None) -> None:
        others = {other: seen for other, seen in self._watchers.items() if other is not channel}
        self._watchers = others | {channel: view} if view else others

    @property
    def lacks_keys(self) -> bool:
        notice = self._notice()
        return bool(notice and notice.needs_keys and not self._keys)

    def run(self, stop: Event) -> None:
        while not stop.wait(POLL_SECONDS):
            if self._watchers and (notice := self._notice()) and not self.lacks_keys:
                socket = open_socket(zmq.Context.instance(), zmq.DEALER, TO_VIEWER.max_bytes)
                with socket, suppress(InputError):  # the page says that no scenes come
                    self._follow(socket, notice, stop)

    def _follow(self, socket: Socket, notice: Notice, stop: Event) -> None:
        """Until silence at the latest, since ZeroMQ never retries a refused connection."""
        host, _, port = notice.address.removeprefix("tcp://").rpartition(":")
        host = self._learner_host or {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        connect(socket, f"tcp://{host}:{port}", self._keys if notice.needs_keys else None)
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < SILENCE_SECONDS:
            views = tuple(dict.fromkeys(self._watchers.values()))[:MAX_VIEWS]
            if stop.is_set() or not views or self._notice() != notice:
                return
            with suppress(zmq.Again):
                socket.send(encode(Subscribe(views=views)), zmq.DONTWAIT)
            renew_at = time.monotonic() + POLL_SECONDS
            while time.monotonic() < renew_at and socket.poll(round(1000 * POLL_SECONDS)):
                heard_at = time.monotonic()
                self._deliver(socket.recv())

    def _deliver(self, frame: bytes) -> None:
        try:
            received = TO_VIEWER.decode(frame)
            _shapes(received.scene.wall_map)  # a damaged map raises here, and not at the browser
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


def check_run(directory: Path) -> None:
    """An empty directory will do: the page waits for a run to begin there."""
    if not directory.is_dir():
        raise InputError(f"there is no directory {directory}")
    names = {path.name for path in directory.iterdir()} - {LOCK, "lost+found"}
    if names and DATABASE not in names:
        raise InputError(f"{directory} holds no run")
    if history := History.read(directory):
        history.close()


@contextmanager
def watching(
    directory: Path, site: PageServer, learner_host: str | None, keys: Path | None
) -> Iterator[None]:
    feed = _SceneFeed(directory, learner_host, AgentKeys.load(keys) if keys else None)
    with in_background(feed.run), site.serving(_app(directory, feed)):
        yield


def _app(directory: Path, feed: _SceneFeed) -> FastAPI:
    app = page_app("watch.html")
    ledger = AgentLedger()
    status = _shared(lambda: _status(directory, ledger) | {"lacks_keys": feed.lacks_keys})
    app.get("/api/status")(status)
    app.get("/api/details")(_shared(lambda: _details(directory)))
    app.get("/plotly.min.js")(lambda: FileResponse(PLOTLY))

    @app.get("/api/curve")
    def get_curve(agent: str) -> dict[str, Any]:
        with History.of(directory) as history:
            return agent_curve(history, agent)

    @app.get("/api/replay")
    def get_replay(round: Whole, opponent: str, seed: Whole) -> Response:
        return Response(replay(directory, round, opponent, seed), media_type="application/json")

    @app.websocket("/api/arena")
    async def arena(socket: WebSocket) -> None:
        channel = BrowserChannel(socket)
        try:
            await channel.serve(lambda text: feed.watch(channel, _VIEW.validate_json(text)))
        finally:
            feed.watch(channel, None)

    return app


def _status(directory: Path, ledger: AgentLedger) -> dict[str, Any]:
    name = {"name": directory.resolve().name}
    if (history := History.read(directory)) is None:
        return name | {"state": "empty", "agents": []}
    history.close()
    status = read_status(directory, ledger)
    status["agents"] = most_telling_first(status["agents"])
    failures = status["failed_trials"]
    latest = [failure | {"genes": None} for failure in failures[-MAX_FAILURES:]]  # they are large
    return name | status | {"failed_trials": latest, "failure_count": len(failures)}


def _details(directory: Path) -> dict[str, Any]:
    with History.of(directory) as history:
        curves, champion = read_curves(history), history.champion()
        genes = gene_view(champion) if champion else {"genes": [], "inputs": []}
        more = {"champion": champion and champion.id, "replays": replay_choices(history)}
        return curves | genes | more


def _shared(read: Callable[[], dict[str, Any]]) -> Callable[[], Response]:
    """Any number of browsers then cost the run's database no more than one does."""
    lock, body, read_at = Lock(), b"", -float("inf")

    def answer() -> Response:
        nonlocal body, read_at
        with lock:
            if time.monotonic() - read_at > FRESH_SECONDS:
                body, read_at = bytes(JSONResponse(read()).body), time.monotonic()
            return Response(body, media_type="application/json")

    return answer


class LocalPage:
    def __init__(self, directory: Path, keys: Path | None) -> None:
        self._arguments = directory, keys

    def start(self) -> None:
        self._child = Child(f"{__name__}:_serve", *self._arguments)
        try:
            self.url: str = self._child.connection.recv()
        except EOFError:
            raise RunError("the page could not be served") from None
        structlog.get_logger().info("page_served", url=self.url)


def _serve(directory: Path, keys: Path | None) -> None:
    stop = stop_on_signals()
    with exit_after(json_errors=False):
        site = PageServer()
        with watching(directory, site, None, keys):
            parent().send(site.url)
            stop.wait()
