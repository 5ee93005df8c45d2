"""Files that release 0.2.0 stored. `expected.json` is what that release made of them.

`own` holds the user's files. The samples were moved away from them, as to another machine.
"""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from arena.pilots.loading import load_flyer
from learner.store.reader import History
from learner.store.writer import Store
from palpilot import api
from palpilot.runs import coevolution
from palpilot.runs.experiment import resolve_run
from palpilot.runs.status import read_status
from palpilot.settings import merge, validated
from palpilot.studies import load_study, read_results, run_study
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
    with capture_logs() as logs:
        after = run_study(load_study("study.toml", {"seeds": 3, "threads": 1}), "study")
    assert [log["file"] for log in logs if log["event"] == "file_changed"] == ["palpilot"]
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
    assert pilots_called_ace(results) == {"ace1"}


def pilots_called_ace(results):
    entrants = (one for game in results.games for one in game.matchup.entrants)
    return {one.source for one in entrants if one.name == "ace"}


def test_a_tournament_keeps_its_ace_when_no_old_record_is_left(samples):
    def play(out):
        return api.tournament("ace", "idle", trials=2, out=out, trial_seconds=1, threads=1)

    play("tournament")
    for path in (samples / "tournament/matchups").iterdir():
        path.unlink()
    assert pilots_called_ace(play("tournament")) == {"ace1"}
    assert pilots_called_ace(play("new")) == pilots_called_ace(play("new")) == {"ace"}


def test_ace1_has_the_released_weights():
    pilot, values = load_flyer("Ace1")
    assert (pilot.name, values[0], len(values)) == ("ace1", 0.2641720771789551, 642)


def naming(ace):
    opponents = {"sim.opponent": ["sel", ace], "live.opponent": ace, "schedule.1.opponent": ace}
    return merge(opponents, {"pilot": ace})


def test_a_run_that_named_ace_keeps_those_weights_at_every_resume(samples):
    with closing(History.of(samples / "paper")) as history:
        job, settings = history.job, history.settings
    with closing(sqlite3.connect("paper/run.sqlite")) as database, database:
        database.execute("UPDATE run SET settings = ?", [json.dumps(settings | naming("Ace"))])
    for given in naming("ace"), naming("ace"), {}, naming("ace1"):
        run = resolve_run(validated(given), samples / "paper", with_agents=True)
        assert run.change is None
        assert naming("ace1").items() <= run.settings.given().items()
        with closing(Store(samples / "paper", None)) as store:
            store.begin(job, run.keep()[0])


def test_a_run_that_never_named_ace_can_take_up_todays(samples):
    given = validated({"sim": {"opponent": "ace"}, "accept_changes": True})
    assert resolve_run(given, samples / "paper").settings.sim == {"opponent": "ace"}


@pytest.mark.parametrize(("version", "meant"), [(1, "ace1"), (2, "ace")])
def test_a_coevolution_keeps_the_ace_that_it_began_with(tmp_path, version, meant):
    given, path = validated({"sim": {"opponent": "ace"}}), tmp_path / coevolution.MANIFEST
    coevolution.prepare(given, tmp_path, "ace", 2)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": version}))
    a, b = coevolution.prepare(given, tmp_path, "ace", 2).sides.values()
    assert a["sim"]["opponent"] == b["pilot"] == meant


def test_a_study_that_named_ace_gains_seeds_against_those_weights(tmp_path):
    def play(ace, out, seeds):
        study = {"methods": ["sim-only"], "generations": 1, "population": 4, "trial_seconds": 10}
        study |= {"sim.opponent": [["sel", ace]], "fleet": [{"name": "one", "opponent": ace}]}
        return api.study(study, tmp_path / out, seeds=seeds, champion_games=4, threads=1).runs

    (first,), path = play("ace", "old", 1), tmp_path / "old/study.json"
    path.write_text(path.read_text().replace('"format":3', '"format":2'))
    play("ace", "old", 2)
    kept, *added = play("ace", "old", 3)
    assert kept == first
    expected = play("ace1", "new", 3)[1:]
    assert [run.record.points for run in added] == [run.record.points for run in expected]
