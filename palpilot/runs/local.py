"""A whole run on this machine: the learner here, and its agents in processes of their own."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from palpilot.logs import Event, Sink, configure_logs
from palpilot.process import BAD_INPUT, exit_after, stop_on_signals
from palpilot.runs.agent import play
from palpilot.runs.experiment import ResolvedRun
from palpilot.runs.learner import RunningLearner, open_learner
from palpilot.settings import Scope, Settings, validated
from palpilot.tasks.base import load_task
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import GRACE_SECONDS, Child, parent

DEFAULT_ARENAS = 32


class LocalAgent(Child):
    """Its log comes over the connection, so nothing that a task prints can be taken for it."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        super().__init__(f"{__name__}:be_an_agent", settings.model_dump(include=Scope.AGENT.keys))
        self._reason = ""
        self._relay = threading.Thread(target=self._relay_logs, args=(sink,), daemon=True)
        self._relay.start()

    def _relay_logs(self, sink: Sink) -> None:
        with suppress(EOFError, ConnectionError):
            while event := self.connection.recv():
                if event["event"] == "failed":
                    self._reason = event["reason"]
                    continue
                with suppress(Exception):  # an agent whose log is not read would stall
                    sink(event)

    def stop(self) -> None:
        super().stop()
        self._relay.join(GRACE_SECONDS)

    def failure(self) -> Exception:
        self.stop()
        if self.returncode == BAD_INPUT:
            return InputError(self._reason)
        ended = f"every agent has ended, the last with code {self.returncode}"
        return RunError(self._reason or ended)


def be_an_agent(settings: dict[str, object]) -> None:
    stop, one_at_a_time = stop_on_signals(), threading.Lock()

    def send(event: Event) -> None:
        with one_at_a_time, suppress(ConnectionError):
            parent().send(event)

    configure_logs("agent", send, agent=settings["name"])
    with exit_after(json_errors=True):
        play(validated(settings), stop.is_set)


def on_any_port(run: ResolvedRun) -> ResolvedRun:
    """Unless an address was asked for, so that runs on one machine never collide."""
    if "bind" in run.settings.model_fields_set:
        return run
    return replace(run, settings=run.settings.model_copy(update={"bind": "tcp://127.0.0.1:*"}))


def local_address(running: RunningLearner) -> str:
    return running.link.address.replace("0.0.0.0", "127.0.0.1")


def run_locally(
    run: ResolvedRun,
    sink: Sink,
    should_stop: Callable[[], bool],
    when_listening: Callable[[], None] = lambda: None,
) -> None:
    # A settings file names real servers only for `palpilot agent`.
    run = replace(run, settings=run.settings.model_copy(update={"xpilot": ()}))
    load_task(run.settings).check_live()
    with open_learner(on_any_port(run)) as running:
        settings, task = running.settings, running.task
        when_listening()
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
                agent.stop()
