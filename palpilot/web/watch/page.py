"""The page of `palpilot watch`: its routes, which only read the run.

Under `run --watch` a child process serves it, so that it cannot slow the learner.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import structlog
from fastapi import FastAPI, Query, Request, Response, WebSocket
from fastapi.responses import FileResponse, JSONResponse
from pydantic import TypeAdapter

from learner.store.reader import DATABASE, History
from learner.store.writer import LOCK
from palpilot.process import exit_after, stop_on_signals
from palpilot.runs.status import AgentLedger, read_status
from palpilot.web.channel import BrowserChannel
from palpilot.web.server import PageServer, page_app
from palpilot.web.watch.feed import SceneFeed
from palpilot.web.watch.panels import gene_view, read_curves, replay, replay_choices
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import Child, parent
from protocol.scenes import View
from protocol.transport.keys import AgentKeys

PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
FRESH_SECONDS = 0.5
MAX_FAILURES = 20

Whole = Annotated[int, Query(ge=0, lt=2**63)]
_VIEW: TypeAdapter[View | None] = TypeAdapter(View | None)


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
    feed = SceneFeed(directory, learner_host, AgentKeys.load(keys) if keys else None)
    with feed.running(), site.serving(_app(directory, feed)):
        yield


def _app(directory: Path, feed: SceneFeed) -> FastAPI:
    app = page_app("watch.html")
    ledger = AgentLedger()
    status = _shared(lambda: _status(directory, ledger) | {"lacks_keys": feed.lacks_keys})
    app.get("/api/status")(status)
    app.get("/api/details")(_shared(lambda: _details(directory)))
    app.get("/plotly.min.js")(lambda: FileResponse(PLOTLY))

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

    @app.exception_handler(RunError)
    def unreadable(_: Request, error: RunError) -> Response:
        return JSONResponse({"error": str(error)}, status_code=503)

    return app


def _status(directory: Path, ledger: AgentLedger) -> dict[str, Any]:
    name = {"name": directory.resolve().name}
    if (history := History.read(directory)) is None:
        return name | {"state": "empty", "agents": []}
    history.close()
    status = read_status(directory, ledger)
    failures = status["failed_trials"]
    latest = [failure | {"genes": None} for failure in failures[-MAX_FAILURES:]]  # they are large
    return name | status | {"failed_trials": latest, "failure_count": len(failures)}


def _details(directory: Path) -> dict[str, Any]:
    with closing(History.of(directory)) as history:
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
        self.url = ""

    def start(self) -> None:
        self._child = Child(f"{__name__}:serve", *self._arguments)
        try:
            self.url = self._child.connection.recv()
        except EOFError:
            raise RunError("the page could not be served") from None
        structlog.get_logger().info("page_served", url=self.url)


def serve(directory: Path, keys: Path | None) -> None:
    stop = stop_on_signals()
    with exit_after(json_errors=False):
        site = PageServer()
        with watching(directory, site, None, keys):
            parent().send(site.url)
            stop.wait()
