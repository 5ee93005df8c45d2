"""Probes of what opens a stored run and stays: the page, and a learner that resumes."""

import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from palpilot.launch.experiment import resolve_run
from palpilot.launch.learner import open_learner
from palpilot.launch.local import on_any_port
from palpilot.settings import Settings
from palpilot.tasks.loading import load_task
from protocol.common.errors import RunError

Figures = dict[str, float]

_EVERY_SECOND = "/api/status", "/api/details"
_AT_FIRST = "/", "/plotly.min.js", *_EVERY_SECOND


def page(directory: str) -> Figures:
    """CPU-seconds for what a browser asks of the server, and for asking."""
    from palpilot.web.server import PageServer
    from palpilot.web.watch.page import FRESH_SECONDS, watching

    def fetch(*paths: str) -> float:
        started = time.process_time()
        for path in paths:
            with closing(HTTPConnection(*site.listener.getsockname())) as connection:
                connection.request("GET", path)
                body = (response := connection.getresponse()).read()
            if response.status != 200:
                raise RunError(f"the page answered {path} with {body!r}")
        return time.process_time() - started

    site = PageServer.open(port=0)
    with watching(Path(directory), site, None, None):
        first_load, refreshes = fetch(*_AT_FIRST), []
        for _ in range(3):
            time.sleep(FRESH_SECONDS)
            refreshes.append(fetch(*_EVERY_SECOND))
        replays = [fetch(f"/api/replay?round=1&opponent=sel&seed={seed}") for seed in (0, 1)]
    return {"first_load": first_load, "refresh": min(refreshes), "replay": replays[-1]}


def resume(directory: str) -> Figures:
    """From after the imports until the learner listens."""
    load_task(Settings())
    started = time.process_time()
    with open_learner(on_any_port(resolve_run(Settings(), Path(directory)))):
        return {"seconds": time.process_time() - started}
