import csv
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from agent.xpilot.server import find_xpilots
from palpilot import api
from palpilot.settings import Settings
from palpilot.studies import load_study, run_study
from palpilot.tasks.base import load_task
from palpilot.tasks.file.declarations import Overrides, TaskFile
from palpilot.tasks.file.serving import run_trials
from tests.processes import PATIENCE, QUICK, palpilot

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"generations": 2, "interval": 2, "population": 4, "sim_trials": 1}


@pytest.mark.slow
def test_the_neural_pilot_evolves_and_its_champion_flies_anywhere(tmp_path):
    pilot = f"pilot={EXAMPLES / 'neural_pilot.py'}"
    arguments = [*QUICK, "--generations", 2, "--speed", 200, "--agents", 1, "--set", pilot]
    done = palpilot("run", *arguments, "--dir", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    flown = api.duel(tmp_path / "run/champion.json", "sel", trials=8)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert api.duel(moved / "champion.json", "sel", trials=8) == flown
    assert api.duel(EXAMPLES / "neural_pilot.py", "sel", trials=8) != flown  # with no evolved genes


def test_the_gymnasium_run(tmp_path):
    small = [part for item in SMALL.items() for part in ("--set", "{}={}".format(*item))]
    small += ["--set", "closing_trials=2", "--set", "method=paper", "--agents", 1]
    done = palpilot("run", "--config", EXAMPLES / "gymnasium_run.toml", *small, cwd=tmp_path)
    assert "fresh live trials: fitness -" in done.stdout, done.stderr


@pytest.mark.parametrize("study", sorted(EXAMPLES.glob("*_study.toml")), ids=lambda it: it.stem)
def test_each_study(study, tmp_path):
    if "xpilots" in study.read_text() and not find_xpilots():
        pytest.skip("there is no xpilots on the PATH")
    few = {"seeds": 2, "population_games": 1, "champion_games": 2, "methods": ["paper"]}
    few |= {"live_trials": SMALL["population"]} if "live_trials" in study.read_text() else {}
    runs = api.study(study, tmp_path, threads=1, **SMALL, **few).runs
    for first, second in zip(runs[::2], runs[1::2], strict=True):  # the two seeds of each case
        assert first.record.compared.live_trials == SMALL["population"]
        assert first.record.rounds[0].live_mean != second.record.rounds[0].live_mean
        assert first.record.champion.genes != second.record.champion.genes


@pytest.mark.parametrize(
    ("kind", "page"), [("pilot", "tutorial.md"), ("task", "guides/own-task.md")]
)
def test_the_file_that_the_manual_shows_evolves(kind, page, tmp_path):
    code = (EXAMPLES.parent / "docs" / page).read_text().split("```python")[1].split("```")[0]
    (file := tmp_path / f"my_{kind}.py").write_text(code)
    settings = {kind: str(file), "seeds": 2, "methods": ["sim-only"], "generations": 15}
    study = load_study(settings | {"measure_every": 15, "champion_games": 2, "threads": 1})
    run_study(study, tmp_path / "out")
    with (tmp_path / "out/measures.csv").open() as table:
        first, last = (float(row["sim_fitness"]) for row in [*csv.DictReader(table)][:2])
    assert last > first


@pytest.mark.slow
def test_the_script(tmp_path):
    command = [sys.executable, EXAMPLES / "from_python.py", tmp_path / "run"]
    output = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert "The learner believes: lag about 2 frames" in output
    assert Path(output.split("Report: ")[1].strip()).is_file()


@pytest.mark.parametrize("robot", ["arm", "servo", "hexapod"])
def test_each_robot_differs_from_its_simulator_in_either_way(robot):
    if robot == "hexapod":
        pytest.importorskip("mujoco")
    file = TaskFile(EXAMPLES / f"{robot}.py")
    genes = file.genes.from_unit(np.random.default_rng(0).random((1, len(file.genes.low))))
    fitness = set()
    for gap in ("none", "parametric", "structural"):
        conditions = file.conditions.values_in(Overrides(live=True, changes={"gap": gap}))
        (measures,) = run_trials(file, "live_trial", genes, [0], conditions)
        fitness.add(measures["fitness"])
    assert len(fitness) == 3


@pytest.mark.slow
def test_the_league_gives_the_champion_that_it_gave_when_ace_was_trained(tmp_path):
    """If this changes, `ace` must be trained again, or its script no longer repeats it."""
    script = runpy.run_path(EXAMPLES / "train_ace.py")
    script["STAGES"][:] = [1, 1, 2]
    script["main"](tmp_path)
    assert json.loads((tmp_path / "ace.json").read_text())["id"] == "c2c53910"


def test_an_agent_has_few_arenas_against_a_bot():
    opponents = "sel", str(EXAMPLES / "libpyai_bot.py")
    tasks = [load_task(Settings(live={"opponent": opponent})) for opponent in opponents]
    assert [task.arena_count(32) for task in tasks] == [32, 4]
