"""Whatever one entrant's code does, the others play on as if it had only lost."""

import json
from pathlib import Path

import psutil
import pytest

from palpilot import api
from tests.palpilot.matches.test_entrants import BOT, hand_in
from tests.palpilot.matches.test_tournament import rows
from tests.processes import palpilot

pytestmark = pytest.mark.usefixtures("in_tmp_path")

RECURSION = """
from arena.pilot import Action, compiled
@compiled
def wrap(angle):
    return angle if angle < 0 else 1.0 + wrap(angle + 360.0)
@compiled
def fly(senses, genes, memory, rng):
    return Action(wrap(senses.heading + 200.0), False, True)
"""
UNTIDY = """
import os, subprocess, sys
os.chdir(os.path.dirname(__file__))
if not os.fork():
    sys.exit()
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
print(child.pid, file=open("started", "a"), flush=True)
def policy(observation):
    print("thinking")
    return int(open("action").read())
"""


def failing_once(statement):
    """In the second game that it plays, each of which has 16 frames."""
    return f"""
import ctypes, os, threading, time
calls = []
def policy(observation):
    calls.append(0)
    if len(calls) == 25 and not os.path.exists(__file__ + ".failed"):
        open(__file__ + ".failed", "w").close()
        {statement}
    return 0
"""


def forfeits(results):
    return {problem.name: (problem.times, problem.cause) for problem in results.forfeits}


def test_an_untidy_class_is_listed_and_played_and_leaves_no_process(tmp_path):
    files = {"ann/mine.py": UNTIDY, "ann/action": "1", "bo/bot.py": BOT, "cy/bot.py.txt": BOT}
    hand_in(tmp_path / "class", files | {"di/p.py": "import os\npolicy = os._exit(3)"})
    options = "--trials", 2, "--set", "trial_seconds=1", "--threads", 2, "--out", "out", "--json"
    done = palpilot("tournament", "class", *options, cwd=tmp_path)
    printed = json.loads(done.stdout)
    ranks = [(row["name"], row["started"], row["forfeits"]) for row in printed["standings"]]
    assert sorted(ranks[:2]) == [("ann/mine", True, 0), ("bo/bot", True, 0)]
    assert ranks[2:] == [("di/p", False, 4)]
    assert printed["submissions"] == rows(Path("out/submissions.csv"))
    assert printed["submissions"][3]["reason"] == "it exited with status 3"
    for text in done.stderr.partition("tournament_progress")[0], Path("out/index.html").read_text():
        assert "cy/bot.py.txt" in text
    started = Path("class/ann/started").read_text().split()
    assert started
    assert not any(psutil.pid_exists(int(process)) for process in started)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ctypes.string_at(0)", "it crashed: Segmentation fault"),
        pytest.param("threading.Event().wait()", "no answer in 3 s", marks=pytest.mark.slow),
    ],
)
def test_a_failure_in_mid_game_loses_that_game_and_no_other(tmp_path, statement, cause):
    hand_in(tmp_path, {"a.py": failing_once(statement), "b.py": failing_once("pass")})
    results = api.tournament("a.py", "b.py", trials=4, trial_seconds=1, threads=1)
    assert [[*game.record.forfeits] for game in results.games] == [[], ["a"], [], []]
    assert cause in forfeits(results)["a"][1]
    assert [(row.name, row.losses) for row in results.standings] == [("b", 0), ("a", 1)]


@pytest.mark.slow
def test_pilots_that_recurse_or_loop_as_they_load_forfeit_alone(tmp_path):
    files = {"deep.py": RECURSION, "loops.py": "import time\nwhile True: time.sleep(1)\npolicy = 1"}
    results = api.tournament(hand_in(tmp_path, files), "sel", "idle", trials=2, threads=1)
    assert [row.name for row in results.standings] == ["sel", "idle", "deep", "loops"]
    assert "crashed" in forfeits(results)["deep"][1]
    assert "no answer in 20 s" in forfeits(results)["loops"][1]


@pytest.mark.parametrize("all_at_once", [False, True])
def test_an_entrant_that_never_started_comes_last_and_changes_no_figure(tmp_path, all_at_once):
    options = {"trials": 4, "trial_seconds": 20, "threads": 1, "all_at_once": all_at_once}
    hand_in(tmp_path / "class", {"a/champion.json": "{"})
    *others, last = api.tournament("class", "sel", "idle", "expert", **options).standings
    assert others == api.tournament("sel", "idle", "expert", **options).standings
    assert (last.name, last.started) == ("a", False)


def test_a_lone_starter_still_gets_its_page(tmp_path):
    hand_in(tmp_path / "class", {"a/champion.json": "{"})
    page = api.tournament("class", "sel", out="out").page
    assert "Fewer than two entrants started" in page.read_text()
