"""A task file's arenas, which may be driving a robot."""

import time
from contextlib import closing

import numpy as np
import pytest
from structlog.testing import capture_logs

from agent.arenas.base import Trial
from protocol.messages import TrialKey
from protocol.plumbing.errors import RunError
from tests.palpilot.tasks.file.files import load, notes
from tests.processes import wait_until

ROBOT = """
    def veto(genes, conditions):
        return {9: "too fast", 8: np.True_}.get(genes.x)
    def live_trial(genes, conditions, seed):
        note(f"trial {genes.x:g}")
        return 1 / int(genes.x)
    def play(genes, conditions, seed):
        note(f"play {genes.x:g}")
        time.sleep(0.02)
        assert genes.x < 4, "emergency stop"
    """


@pytest.fixture
def arenas(tmp_path):
    with closing(load(tmp_path, ROBOT).arenas(1)) as arenas:
        yield arenas


def trial(arenas, x):
    arenas.start(Trial(TrialKey(round=1, trial=x), np.array([float(x)]), seed=0))
    (ended,) = wait_until(lambda: arenas.poll(time.monotonic()))
    return ended


def offer_to_play(arenas, x):
    """One chance to play, long after any trial."""
    arenas.fly(None if x is None else np.array([float(x)]), 1)
    later = time.monotonic() + 60
    arenas.poll(later)
    wait_until(lambda: arenas.free or arenas.poll(later))


def test_vetoed_genes_never_go_live_and_failed_ones_never_play(arenas, tmp_path):
    assert trial(arenas, 2).measures == {"fitness": 0.5}
    assert trial(arenas, 9)[1:4] == (None, "too fast", True)
    failed = trial(arenas, 0)
    assert "ZeroDivisionError" in failed.failure
    assert not failed.vetoed
    with capture_logs() as logs:
        for champion in (8, 8, 0, 5, 5, 1, 1, None):
            offer_to_play(arenas, champion)
    assert notes(tmp_path) == ["trial 2", "trial 0", "play 5", "play 1", "play 1"]
    told = [(log["event"], log["genes"]) for log in logs]
    assert told == [("play_vetoed", {"x": 8}), ("play_failed", {"x": 5})]


def test_an_agent_stops_when_play_fails_whoever_is_champion(arenas):
    for champion in (4, 5, 1, 6, 9, 7):
        offer_to_play(arenas, champion)
    with pytest.raises(RunError, match=r"3 times in a row.*emergency stop"):
        offer_to_play(arenas, 7.5)


def test_a_cancelled_trial_runs_to_its_end_and_is_not_reported(arenas, tmp_path):
    key = TrialKey(round=1, trial=0)
    arenas.start(Trial(key, np.array([3.0]), seed=0))
    arenas.cancel(key)
    assert not arenas.free
    assert wait_until(lambda: arenas.poll(time.monotonic()) or arenas.free) == 1
    assert notes(tmp_path) == ["trial 3"]
