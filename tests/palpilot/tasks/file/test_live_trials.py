"""`live_trials` through real runs: the budget holds over all starts, and the findings are told."""

import pytest

from palpilot import api
from palpilot.runs.experiment import resolve_run
from palpilot.runs.export import export_run
from palpilot.runs.status import read_status, summary
from palpilot.settings import Settings
from palpilot.studies import load_study, run_study
from protocol.champions import read_champion
from protocol.plumbing.errors import InputError
from tests.palpilot.tasks.file.files import notes, write
from tests.processes import Running, wait_until

BLOCK = """
    class Conditions:
        friction = knob(0.2, low=0.0, high=1.0)
    LIVE = {"friction": 0.5}
    def simulate(genes, conditions, seed):
        slide = genes.x * (1 - conditions.friction) + np.random.default_rng(seed).normal(0, 0.05)
        return {"fitness": -abs(slide - 3), "slide": slide}
    def veto(genes, conditions):
        return genes.x < 4
    def live_trial(genes, conditions, seed):
        note(genes.x)
        while pathlib.Path(__file__).with_name("hang").exists():
            time.sleep(0.05)
        return simulate(genes, conditions, seed)
"""
UNGUARDED = BLOCK.replace("genes.x < 4", "False")
QUICK = {"generations": 10, "threads": 1}


def test_the_champion_was_tried_and_a_larger_budget_goes_on(tmp_path):
    run, events = tmp_path / "run", []
    api.run(run, log=events.append, task=str(write(tmp_path, BLOCK)), live_trials=3, **QUICK)
    assert len(notes(tmp_path)) == 3
    assert any(event["event"] == "trial_vetoed" for event in events)

    result = api.run(run, live_trials=5)
    champion = read_champion(run / "champion.json")
    assert len(notes(tmp_path)) == 5
    assert str(champion.genes["x"]) in notes(tmp_path)
    assert champion.genes["x"] == pytest.approx(6, abs=0.3)
    assert champion.knobs["friction"]["low"] < 0.5 < champion.knobs["friction"]["high"]
    assert (champion.format, result.fitness.mean) == (2, champion.expected["fitness"])
    told = "\n".join(summary(read_status(run), run))
    assert all(words in told for words in ("0 left", "should score", champion.beliefs[0]))


@pytest.mark.slow
def test_a_trial_that_a_kill_cuts_short_counts(tmp_path):
    run, hang = tmp_path / "run", tmp_path / "hang"
    settings = {"task": write(tmp_path, BLOCK), "live_trials": 3} | QUICK
    hang.touch()
    with Running("run", "--dir", run, *(f"--set={k}={v}" for k, v in settings.items())) as first:
        wait_until(lambda: notes(tmp_path))
        first.kill()
    hang.unlink()
    api.run(run, threads=1)
    assert len(notes(tmp_path)) == 3
    assert [agent["agent"] for agent in read_status(run)["agents"]] == ["agent-1"]


@pytest.mark.slow
def test_exported_trials_start_another_run(tmp_path):
    settings = {"task": str(write(tmp_path, UNGUARDED))} | QUICK
    api.run(tmp_path / "first", live_trials=11, method="paper", population=8, **settings)
    assert 8 <= len(notes(tmp_path)) <= 11
    export_run(tmp_path / "first")
    past = str(tmp_path / "first" / "export" / "trials.csv")
    champion = api.run(tmp_path / "next", live_trials=1, past_trials=past, **settings).champion
    assert champion.genes["x"] == pytest.approx(6, abs=0.3)


@pytest.mark.slow
def test_a_study_gives_each_method_the_same_live_trials(tmp_path):
    task = write(tmp_path, UNGUARDED)
    study = {"task": str(task), "live_trials": 8, "generations": 10, "interval": 5, "seeds": 1}
    study |= {"methods": ["paper", "live-only", "adaptive"], "champion_games": 8}
    results = run_study(load_study(study), tmp_path / "study")
    assert [run.record.compared.live_trials for run in results.runs] == [8, 8, 8]
    assert results.runs[-1].record.champion.genes["x"] == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("MAX_STEP = 0.1", {}, "MAX_STEP: it needs live_trials"),
        ("", {"past_trials": "trials.csv"}, "past_trials: it needs live_trials"),
        ("", {"live_trials": 5, "interval": 2}, "setting interval: with live_trials"),
        ("", {"live_trials": 5, "generations": 0}, "setting generations"),
    ],
)
def test_what_would_be_ignored_is_refused(tmp_path, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        resolve_run(Settings(task=str(write(tmp_path, text)), **settings), tmp_path / "run")


def test_under_xpilot_the_rounds_share_the_budget():
    settings = Settings(live_trials=100).with_presets()
    assert (settings.method, settings.closing_trials, settings.round_trials) == ("adaptive", 20, 12)


@pytest.mark.slow
def test_an_xpilot_run_keeps_to_its_budget(tmp_path):
    settings = {"generations": 4, "interval": 2, "population": 8, "sim_trials": 1, "threads": 1}
    settings |= {"trial_seconds": 5, "speed": 200, "agents": 1, "play_seconds": 0}
    api.run(tmp_path, live_trials=7, **settings)
    status = read_status(tmp_path)
    assert (status["live_trials"], status["champion"]["fresh_trials"]) == (7, 2)
