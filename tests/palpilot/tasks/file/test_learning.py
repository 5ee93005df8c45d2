"""Whole runs of task files whose right outcome is known."""

from palpilot import api
from palpilot.reports import write_report
from palpilot.runs.status import read_status
from palpilot.studies import load_study, run_study
from tests.palpilot.tasks.file.files import write

WALLED = """
    class Genes:
        x = gene(-2, 2, count=2)
    def simulate(genes, conditions, seed):
        return -1e20 if genes.x[0] < 1 else -float(((genes.x - 0.5) ** 2).sum())
    live_trial = simulate
"""
DROPPED = """
    class Conditions:
        drop = knob(1.0, low=0.0, high=4.0, steps=9)  # metres
    LIVE = {"drop": 2.5}
    def simulate(genes, conditions, seed):
        return {"fitness": -abs(genes.x + conditions.drop - 5), "height": conditions.drop}
    live_trial = simulate
"""
QUICK = {"population": 16, "sim_trials": 1, "threads": 1}


def test_the_best_genes_are_found_right_beside_a_huge_penalty(tmp_path):
    settings = {"task": str(write(tmp_path, WALLED)), "optimiser": "cma", "interval": 40}
    x = api.run(tmp_path / "run", generations=80, **settings, **QUICK).champion.genes["x"]
    assert 1 <= x[0] < 1.01
    assert abs(x[1] - 0.5) < 0.05


def test_a_knob_is_not_taken_for_the_games_condition_of_that_name(tmp_path):
    settings = {"task": str(write(tmp_path, DROPPED)), "generations": 2, "interval": 2} | QUICK
    events, run, study = [], tmp_path / "run", tmp_path / "study"
    api.run(run, log=events.append, method="adaptive", **settings)
    assert [event["believes"] for event in events if "believes" in event] == [["drop about 2.5"]]
    assert read_status(run)["beliefs"] == ["drop about 2.5"]
    write_report(run)
    assert "drop about 2.5" in (run / "report" / "index.html").read_text()
    run_study(load_study(settings | {"seeds": 1, "methods": ["adaptive"]}), study)
    write_report(study)
    assert "drop about 2.5 (1)" in (study / "report" / "index.html").read_text()
