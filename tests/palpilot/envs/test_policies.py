"""Plain Python functions as pilots."""

import re

import numpy as np
import pytest

from agent.xpilot.server import find_xpilots
from arena.pilots import policy
from arena.pilots.policy import decision_of
from palpilot import api
from palpilot.matches.matchups import load_tournament
from palpilot.matches.tournaments import run_tournament
from palpilot.settings import Settings
from tests.palpilot.envs.gunner import GUNNER
from tests.palpilot.envs.gunner import policy as gunner

SHORT = {"trials": 4, "trial_seconds": 20}


def test_actions_mean_what_the_guide_says():
    assert [decision_of(np.int64(number)) for number in (0, 1, 2, 4, 27)] == [
        (0, False, False),
        (0, False, True),
        (0, True, False),
        (3, False, False),
        (-15, True, True),
    ]
    assert decision_of((2, True, False)) == (15, True, False)


def test_a_function_duels_as_its_file_does_on_either_side():
    score = api.duel(gunner, "idle", **SHORT)
    assert score.kills > score.b.kills == 0
    assert score == api.duel(GUNNER, "idle", **SHORT)
    assert api.duel("idle", gunner, **SHORT).b.kills > 0


def test_a_tournament_takes_functions_and_one_that_fails_forfeits():
    def broken(seen):
        return 1 / 0

    results = api.tournament(gunner, "idle", broken, **SHORT)
    assert [it.name for it in results.standings] == ["policy", "idle", "broken"]
    assert [it.forfeits for it in results.standings] == [0, 0, 8]


@pytest.mark.slow
def test_a_file_that_exits_forfeits_alone_though_functions_take_part(tmp_path):
    (tmp_path / "quits.py").write_text("import os\npolicy = lambda seen: os._exit(3)")
    calls = []

    def tires(seen):
        calls.append(seen)
        return 0 if len(calls) < 8 else 1 / 0

    results = api.tournament(tires, "idle", tmp_path / "quits.py", trials=2, trial_seconds=1)
    causes = {problem.name: problem.cause for problem in results.forfeits}
    assert causes["quits"] == "it exited with status 3"
    assert re.search(r"test_policies.py:\d+: ZeroDivisionError", causes["tires"])
    assert len(calls) == 9  # it kept its state, and failed once in each game


def test_a_tournament_plays_a_policy_again_when_its_weights_have_changed(tmp_path):
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "mine.py").write_text(
        "import pathlib\n"
        "weights = pathlib.Path(__file__).with_name('weights.txt')\n"
        "policy = lambda seen: int(weights.read_text())\n"
    )
    deaths = []
    for action in ("0", "2"):  # drift, and then thrust into a wall
        (tmp_path / "class" / "weights.txt").write_text(action)
        entrants = [str(tmp_path / "class"), "idle"]
        games = load_tournament(entrants, [], 2, False, Settings(trial_seconds=5))
        results = run_tournament(games, tmp_path, cores=1)
        deaths += [it.deaths for it in results.standings if it.name == "mine"]
    assert deaths[0] == 0 < deaths[1]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("return seen[99]", "mine.py:2: IndexError"),
        ("raise SystemExit", "mine.py:2: SystemExit"),
        ("return 28", "mine.py: an action is a whole number from 0 to 27, .* not 28"),
        ("return float('nan'), 0, 0", r"not \(nan, 0, 0\)"),
        ("return 'up!'", "not 'up!'"),
        ("while True: __import__('time').sleep(0.01)", "mine.py:2: .* no answer in 1 s"),
    ],
)
def test_a_faulty_policy_is_named_with_the_cause(tmp_path, monkeypatch, statement, cause):
    monkeypatch.setattr(policy, "ANSWER_SECONDS", 1)
    (tmp_path / "mine.py").write_text(f"def policy(seen):\n    {statement}\n")
    with pytest.raises(api.InputError, match=cause):
        api.duel(tmp_path / "mine.py", "sel", threads=1, **SHORT)


@pytest.mark.skipif(not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH")
def test_a_function_wins_on_a_real_server():
    score = api.duel(gunner, "idle", live={}, live_arena="xpilot", **SHORT)
    assert score.kills > score.b.kills == 0
