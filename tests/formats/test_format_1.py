"""Files that release 0.1.0 stored. `expected.json` is what that release made of them."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from learner.store.reader import History
from learner.store.writer import Store
from palpilot import api
from palpilot.studies import read_results
from tests.processes import COMMAND, palpilot

SAMPLES = Path(__file__).with_name("format-1")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_is_read_and_reported_without_being_changed(samples, name):
    status = json.loads(palpilot("status", samples / name, "--json").stdout)
    found = status["generation"], status["live_trials"], status["champion"]["id"]
    assert found == tuple(EXPECTED[name][key] for key in ("generation", "live_trials", "champion"))
    assert EXPECTED[name]["champion"] in api.report(samples / name).read_text()
    database = Path(name, "run.sqlite")
    assert (samples / database).read_bytes() == (SAMPLES / database).read_bytes()


@pytest.mark.parametrize("name", ["paper", "adaptive", "pilot"])
def test_a_champion_flies_as_it_did(samples, name):
    score = api.duel(samples / name / "champion.json", "sel", trials=20)
    assert score.fitness.mean == pytest.approx(EXPECTED[name]["duel"])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_resumes_as_it_would_have(samples, name):
    """The adaptive run was stopped in its second round. The others had finished."""
    expected = EXPECTED[name]["resumed"]
    result = api.run(samples / name, generations=len(expected["mean_fitness"]), agents=1, speed=500)
    if name == "adaptive":  # the method itself has changed since
        assert len(result.mean_fitness) == len(expected["mean_fitness"])
    else:
        assert result.mean_fitness == pytest.approx(expected["mean_fitness"])
        assert result.champion.id == expected["champion"]
    status = json.loads(palpilot("status", samples / name, "--json").stdout)
    assert status["live_trials"] == expected["live_trials"]


def test_a_study_is_read_reported_and_extended(samples):
    before = read_results(samples / "study")
    assert len(before.runs) == 10
    assert "live-only" in api.report(samples / "study").read_text()
    with (samples / "study/champions/index.csv").open() as index:
        champion = samples / "study/champions" / next(csv.DictReader(index))["file"]
    assert api.duel(champion, "idle", trials=20).kills > 0

    after = api.study(samples / "study.toml", samples / "study", seeds=3, threads=1)
    # A run that was played again would have another CPU time.
    assert [run for run in after.runs if run.place.seed < 2] == list(before.runs)
    assert len(after.runs) == 15


def columns(database):
    with closing(sqlite3.connect(database)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
        return {name: connection.execute(f"PRAGMA table_info({name})").fetchall() for name in names}


def test_a_migrated_run_has_the_tables_of_a_new_one(samples, tmp_path):
    with closing(History.of(samples / "paper")) as history:
        job, settings = history.job, history.settings
    for directory in (samples / "paper", tmp_path / "new"):
        with closing(Store(directory, None)) as store:
            store.begin(job, settings)
    assert columns(samples / "paper/run.sqlite") == columns(tmp_path / "new/run.sqlite")


@pytest.mark.parametrize("migrated", [False, True])
def test_a_database_is_read_alone_where_nothing_can_be_written(samples, tmp_path, migrated):
    if migrated:
        with closing(History.of(samples / "paper")) as history:
            job, settings = history.job, history.settings
        with closing(Store(samples / "paper", None)) as store:
            store.begin(job, settings)
    (alone := tmp_path / "alone").mkdir()
    shutil.copy(samples / "paper/run.sqlite", alone)
    (alone / "run.sqlite").chmod(0o444)
    alone.chmod(0o555)
    # Root may write anywhere, unless it gives that right up.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    status = subprocess.check_output([*plain_user, *COMMAND, "status", alone, "--json"])
    assert json.loads(status)["live_trials"] == EXPECTED["paper"]["live_trials"]
    assert [path.name for path in alone.iterdir()] == ["run.sqlite"]
