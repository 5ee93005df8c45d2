"""Pausing a run's live play, by a file in its directory, and waiting for its learner to hear."""

import time
from functools import partial
from pathlib import Path

from learner.store.writer import PAUSE
from palpilot.runs.status import AgentLedger, read_status
from protocol.plumbing.errors import RunError

PATIENCE_SECONDS = 5.0
_PAUSED = (
    "Live play is paused. What is under way ends first, which is up to {} trials "
    "and the champion's present game. `palpilot resume` goes on."
)


def set_paused(directory: Path, paused: bool) -> str:
    """Returns what to tell the user. The pause outlasts a restart of the learner."""
    read = partial(read_status, directory, AgentLedger())
    read()  # raises unless it holds a run
    if paused:
        (directory / PAUSE).touch()
    else:
        (directory / PAUSE).unlink(missing_ok=True)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (state := (status := read())["state"]) not in ("stopped", "done"):
        if (state == "paused") == paused:
            trials = sum(agent["playing"] for agent in status["agents"])
            return _PAUSED.format(trials) if paused else "Live play goes on."
        if time.monotonic() > deadline:
            raise RunError("the learner has not answered, so its agents may go on as they were")
        time.sleep(0.1)
    if paused:
        return (
            "No learner is running, so the pause begins when one starts. "
            "An agent that is still running may go on flying the champion."
        )
    return "The run is not paused. No learner is running: start it again to go on."
