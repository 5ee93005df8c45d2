"""Files that release 0.2.0 stored. `expected.json` is what that release made of them.

`own` holds the user's files. The samples were moved away from them, as to another machine.
"""

import csv
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from learner.store.reader import History
from palpilot import api
from palpilot.runs.status import read_status
from palpilot.studies import read_results
from tests.processes import palpilot

SAMPLES = Path(__file__).with_name("format-2")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
QUICKLY = {"agents": 1, "speed": 1000, "threads": 1}
COEVOLVE = """coevolve --dir coevolve --stages 2 --generations 4 --speed 1000 --set agents=1
    --set population=8 --set interval=2 --set closing_trials=4 --set sim_trials=1
    --set threads=1 --set play_seconds=0 --set trial_seconds=20"""


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    return Path.cwd()


def figures(run):
    status = read_status(run)
    return status["generation"], status["live_trials"], status["champion"]["id"]


def as_stored(name):
    return tuple(EXPECTED[name][key] for key in ("generation", "live_trials", "champion"))


def live_fitness(run):
    with closing(History.of(run)) as history:
        return {
            (round_.number, number): trial.fitness
            for round_ in history.rounds()
            for number, trial in history.live_trials(round_.number).items()
        }


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_is_read_without_being_changed(samples, name):
    assert figures(samples / name) == as_stored(name)
    database = Path(name, "run.sqlite")
    assert (samples / database).read_bytes() == (SAMPLES / database).read_bytes()


@pytest.mark.parametrize("name", ["strong", "coevolve/b"])
def test_a_run_is_reported(samples, name):
    assert EXPECTED[name]["champion"] in api.report(samples / name).read_text()


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "task"])
def test_a_champion_flies_as_it_did(samples, name):
    score = api.duel(samples / name / "champion.json", "sel", trials=20, threads=1)
    assert score.fitness.mean == pytest.approx(EXPECTED[name]["duel"])


@pytest.mark.parametrize("name", ["paper", "task"])
def test_a_run_goes_on_as_it_would_have(samples, name):
    expected = EXPECTED[name]["resumed"]
    result = api.run(samples / name, generations=8, **QUICKLY)
    assert result.mean_fitness == pytest.approx(expected["mean_fitness"])
    assert figures(samples / name) == (8, expected["live_trials"], expected["champion"])


@pytest.mark.parametrize("name", ["strong", "adaptive"])
def test_a_run_under_adaptive_goes_on_and_keeps_its_live_trials(samples, name):
    """`strong` was stopped after 3 of the 8 trials of its second round."""
    before = live_fitness(samples / name)
    result = api.run(samples / name, generations=8, **QUICKLY)
    after = live_fitness(samples / name)
    assert before.items() < after.items()
    assert {(2, number) for number in range(8)} <= after.keys()
    assert len(result.mean_fitness) == 8


def test_a_coevolution_goes_on_from_its_last_stage(samples):
    shutil.rmtree(samples / "coevolve/champions/b-2")  # as if stopped just before it was kept
    done = palpilot(*COEVOLVE.split(), "--seed", 0, "--set", "live.lag=0")  # two defaults
    assert done.returncode == 0, done.stderr
    for side in "ab":
        assert figures(samples / "coevolve" / side) == as_stored(f"coevolve/{side}")
        champion = Path(f"coevolve/champions/{side}-2/champion.json")
        now, then = (json.loads((top / champion).read_text()) for top in (samples, SAMPLES))
        assert now["genes"] == then["genes"]


def test_a_study_keeps_its_runs_when_it_is_extended(samples):
    before = read_results(samples / "study")
    assert len(before.runs) == 6
    after = api.study("study.toml", "study", seeds=3, threads=1)
    # A run that was played again would have another CPU time.
    assert [run for run in after.runs if run.place.seed < 2] == list(before.runs)
    assert len(after.runs) == 9


def games_in(folder):
    with (folder / "games.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_tournament_keeps_its_games_when_an_entrant_joins(samples):
    for path in (samples / "tournament/matchups").iterdir():  # marked, so that a new game shows
        record = json.loads(path.read_text())
        for game in record["games"]:
            game["kills"] = {name: kills + 100 for name, kills in game["kills"].items()}
        path.write_text(json.dumps(record))
    entrants = ["ace", "sel", "own/gunner.py", "own/my_bot.py", "idle"]
    results = api.tournament(entrants, trials=2, out="tournament", trial_seconds=10, threads=1)
    kept = [
        (name, kills - 100, game.record.deaths[name])
        for game in results.games
        for name, kills in game.record.kills.items()
        if "idle" not in game.scores
    ]
    stored = games_in(SAMPLES / "tournament")
    assert sorted(kept) == sorted(
        (row["name"], int(row["kills"]), int(row["deaths"])) for row in stored
    )
    assert len(results.games) == 20
