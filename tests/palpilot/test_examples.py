import subprocess
import sys
from pathlib import Path

from palpilot import api
from tests.processes import PATIENCE, QUICK, palpilot

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"generations": 2, "interval": 2, "population": 4, "sim_trials": 1}


def test_the_neural_pilot_evolves_and_its_champion_flies_anywhere(tmp_path):
    pilot = f"pilot={EXAMPLES / 'neural_pilot.py'}"
    arguments = [*QUICK, "--generations", 2, "--speed", 200, "--agents", 1, "--set", pilot]
    done = palpilot("run", *arguments, "--dir", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert api.duel("sel", moved / "champion.json", trials=4).frames > 0


def test_the_gymnasium_run(tmp_path):
    small = [part for item in SMALL.items() for part in ("--set", "{}={}".format(*item))]
    small += ["--set", "closing_trials=2", "--set", "method=paper", "--agents", 1]
    done = palpilot("run", "--config", EXAMPLES / "gymnasium_run.toml", *small, cwd=tmp_path)
    assert "fresh live trials: fitness -" in done.stdout, done.stderr


def test_the_gymnasium_study(tmp_path):
    settings = SMALL | {"seeds": 2, "champion_games": 4, "threads": 1, "methods": ["paper"]}
    api.study(EXAMPLES / "gymnasium_study.toml", tmp_path, **settings)
    assert "\npaper,1,2,4,-" in (tmp_path / "results.csv").read_text()


def test_the_script(tmp_path):
    command = [sys.executable, EXAMPLES / "from_python.py", tmp_path / "run"]
    output = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert "The learner believes: lag about 2 frames" in output
    assert Path(output.split("Report: ")[1].strip()).is_file()
