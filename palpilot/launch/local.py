"""A whole run on this machine: the learner here, and its agents in processes of their own."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import structlog

from palpilot.launch.learner import RunningLearner, open_learner
from palpilot.launch.logs import Sink
from palpilot.launch.process import BAD_INPUT
from palpilot.settings import AGENT_KEYS, Settings
from palpilot.tasks.loading import load_task
from protocol.common.errors import InputError, RunError

DEFAULT_ARENAS = 32
STOP_SECONDS = 2.0


class LocalAgent:
    """It reads its settings from a pipe and stops when that closes, so it cannot outlive us."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self._last_words = "it said nothing"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "palpilot.launch.local_agent"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the learner, which then stops its agents
        )
        print(settings.model_dump_json(include=AGENT_KEYS), file=self._process.stdin, flush=True)
        self._relay = threading.Thread(target=self._relay_logs, args=(sink,), daemon=True)
        self._relay.start()

    def _relay_logs(self, sink: Sink) -> None:
        for line in self._process.stderr or ():
            try:
                event = json.loads(line)
                self._last_words = event["reason"] if event["event"] == "failed" else ""
            except (ValueError, KeyError, TypeError):
                self._last_words = line.strip()
                sys.stderr.write(line)
            else:
                if event["event"] != "failed":
                    sink(event)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def failure(self) -> Exception:
        self._relay.join(STOP_SECONDS)
        if self._process.returncode == BAD_INPUT:
            return InputError(self._last_words)
        return RunError(f"every agent has ended, the last with code {self._process.returncode}")

    def ask_to_stop(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def wait(self) -> None:
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._relay.join(STOP_SECONDS)


class LocalPage:
    """`palpilot watch` in a process of its own, which likewise cannot outlive us."""

    def __init__(self, directory: Path, keys: Path | None) -> None:
        self._arguments = [str(path) for path in (directory, keys) if path]
        self._process: subprocess.Popen[str] | None = None
        self.url = ""

    def start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "palpilot.web.local_page", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.url = next(iter(self._process.stdout or ()), "").strip()
        if not self.url:
            raise RunError("the page could not be served")
        structlog.get_logger().info("page_served", url=self.url)


def on_any_port(settings: Settings) -> Settings:
    """Unless an address was asked for, so that runs on one machine never collide."""
    if "bind" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"bind": "tcp://127.0.0.1:*"})


def local_address(running: RunningLearner) -> str:
    return running.link.address.replace("0.0.0.0", "127.0.0.1")


def run_locally(
    settings: Settings,
    directory: Path,
    sink: Sink,
    should_stop: Callable[[], bool],
    page: LocalPage | None = None,
) -> None:
    settings = settings.model_copy(update={"xpilot": ()})  # a file names those for `palpilot agent`
    task = load_task(settings)
    task.check_live()
    with open_learner(on_any_port(settings), directory) as running:
        if page:
            page.start()
        shared = {"connect": local_address(running), "arenas": task.arena_count(DEFAULT_ARENAS)}
        agents = [
            LocalAgent(settings.model_copy(update=shared | {"name": f"agent-{number + 1}"}), sink)
            for number in range(settings.agents)
        ]
        try:
            running.serve(lambda: should_stop() or not any(agent.alive for agent in agents))
            if not running.learner.done and not should_stop():
                raise agents[-1].failure()
        finally:
            for agent in agents:
                agent.ask_to_stop()
            for agent in agents:
                agent.wait()
