"""The page of `run --watch`, served by a child process so that it cannot slow the learner."""

from pathlib import Path

import structlog

from palpilot.launch.process import exit_after, stop_on_signals
from protocol.common.errors import RunError
from protocol.common.processes import Child, parent
from protocol.transport.keys import AgentKeys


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
        from palpilot.web.server import PageServer

        agent_keys = AgentKeys.load(keys) if keys else None
        site = PageServer.open()
        parent().send(site.url)
        from palpilot.web.watch.page import watching

        with watching(directory, site, None, agent_keys):
            stop.wait()
