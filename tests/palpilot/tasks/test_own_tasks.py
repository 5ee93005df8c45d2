"""Users' task files, whose live trials may fail, hang or crash."""

import json

import numpy as np
import pytest

from palpilot import api
from palpilot.settings import Settings
from palpilot.tasks.loading import load_task
from protocol.common.errors import InputError
from tests.processes import Running, free_port, palpilot

TASK = """import os, pathlib, time
from palpilot.task import gene, knob
TRIAL_SECONDS = 6
class Genes:
    x = gene(-4, 4)
class Conditions:
    target = knob(-2, low=-4, high=4, steps=9)
    label = "plain"
LIVE = {"target": 2}
def simulate(genes, conditions, seed):
    return {"fitness": -((genes.x - conditions.target) ** 2), "error": genes.x - conditions.target}
def live_trial(genes, conditions, seed):
    for mishap in pathlib.Path(__file__).parent.glob("*.mishap"):
        mishap.unlink()
        mishaps = {"fail": lambda: 1 / 0, "hang": lambda: time.sleep(600), "crash": os.abort}
        try:
            mishaps[mishap.stem]()
        finally:
            mishap.with_suffix(".tidied").touch()
    return simulate(genes, conditions, seed)
def play(genes, conditions, seed):
    pathlib.Path(__file__).with_name("played").touch()
    time.sleep(0.01)
"""


@pytest.fixture
def task(tmp_path):
    (tmp_path / "task.py").write_text(TASK)
    return tmp_path / "task.py"


def test_a_run_outlasts_trials_that_fail_hang_and_crash(task, tmp_path):
    for mishap in ("fail", "hang", "crash"):
        (tmp_path / f"{mishap}.mishap").touch()
    events = []
    settings = {"population": 32, "interval": 1, "generations": 8, "closing_trials": 2}
    settings |= {"agents": 1, "play_seconds": 0.05, "method": "adaptive", "threads": 2}
    result = api.run(tmp_path / "run", log=events.append, task=str(task), **settings)
    assert result.champion.genes["x"] == pytest.approx(2, abs=0.4)
    assert -0.2 < result.fitness.mean <= 0
    assert any(event["event"] == "trial_failed" for event in events)
    assert sorted(path.stem for path in tmp_path.glob("*.tidied")) == ["fail", "hang"]
    assert (tmp_path / "played").exists()

    task.unlink()  # the run keeps its own copy
    done = palpilot("run", "--dir", tmp_path / "run", "--generations", 9)
    assert "Generation 9 of 9" in done.stdout, done.stderr


def test_an_agent_whose_copy_differs_is_refused_and_told_so(task, tmp_path):
    other, address = tmp_path / "other.py", f"tcp://127.0.0.1:{free_port()}"
    other.write_text(TASK.replace("** 2", "** 4"))
    learner = ["learner", "--bind", address, "--dir", tmp_path / "run", "--set", f"task={task}"]
    with (
        Running(*learner) as learner,
        Running("agent", "--connect", address, "--set", f"task={other}") as agent,
    ):
        assert agent.finish() == 2
        assert "copy of task.py differs" in json.loads(agent.lines[-1])["reason"]
        assert "differs" in learner.wait_for("agent_refused")["reason"]


@pytest.mark.parametrize(
    ("old", "new", "settings", "cause"),
    [
        ("** 2)", "** 2) / 0", {}, "task.py:11: ZeroDivisionError"),
        ("** 2)", "** 2) * float('nan')", {}, "task.py:10: simulate returned a fitness of nan"),
        ("TRIAL_SECONDS = 6", "FITNESS = (0, 9)", {}, "outside FITNESS"),
        ('{"fitness"', '{"score"', {}, "with the key 'fitness'"),
        ("def live_trial", "def trial", {}, "must define live_trial"),
        ("x = gene(-4, 4)", "x = 3", {}, "Genes.x must be declared"),
        ("", "", {"sim": {"targit": 1}}, "did you mean sim.target"),
        ("", "", {"sim": {"target": "far"}}, "sim.target"),
        ("", "", {"pilot": "rules"}, "for the Xpilot game"),
    ],
)
def test_a_faulty_task_names_the_cause(task, old, new, settings, cause):
    task.write_text(TASK.replace(old, new))

    def score():
        simulator = load_task(Settings(task=str(task), **settings)).simulator(1)
        simulator.score(np.array([[4.0]]), np.arange(1), {})

    with pytest.raises(InputError, match=cause):
        score()
