"""Files that release 0.1.0 stored. `expected.json` is what that release made of them."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from palpilot import api
from palpilot.studies import read_results
from tests.processes import palpilot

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
