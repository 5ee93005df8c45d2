"""A study's live side, set against real agents and real failures."""

import pytest

from palpilot import api
from palpilot.studies import load_study, run_study, summarise
from protocol.plumbing.errors import InputError

TASK = """
from pathlib import Path
from palpilot.task import gene

class Genes:
    x = gene(0.0, 1.0)

def simulate(genes, conditions, seed):
    return {{"fitness": 1 - genes.x}}

def live_trial(genes, conditions, seed):
    with Path(__file__).with_name("played").open("a") as played:
        print(genes.x, file=played)
    if genes.x > {limit}:
        raise RuntimeError("emergency stop")
    return {{"fitness": 1 - genes.x}}
"""


def task_study(folder, limit):
    (folder / "task.py").write_text(TASK.format(limit=limit))
    settings = {"task": str(folder / "task.py"), "methods": ["paper"], "seeds": 1, "threads": 1}
    settings |= {"generations": 1, "interval": 1, "population": 12, "population_games": 5}
    return run_study(load_study(settings | {"champion_games": 2}), folder / "out")


def test_a_study_equals_a_distributed_run_on_the_same_seed(tmp_path):
    """Under `paper`. What `adaptive` has seen of live play by a generation depends on timing."""
    settings = {"generations": 6, "interval": 2, "population": 8, "sim_trials": 1}
    settings |= {"trial_seconds": 15, "live": {"lag": 2}, "schedule": {"3": {"power": 30}}}
    fleet = {"agents": 2, "speed": 1000, "closing_trials": 2, "play_seconds": 0}
    run = api.run(tmp_path / "run", seed=7, **fleet, **settings)
    measuring = {"measure_every": 1, "champion_games": 2, "threads": 1}
    study = load_study({"methods": ["paper"], "seeds": 1, "first_seed": 7} | measuring | settings)
    record = run_study(study, tmp_path / "study").runs[0].record
    assert [it.measures["sim_fitness"] for it in record.points] == pytest.approx(run.mean_fitness)
    assert record.champion.genes == run.champion.genes


def test_a_failing_chromosome_is_played_once_and_its_cause_is_kept(tmp_path):
    results = task_study(tmp_path, limit=0.5)
    (round_,) = results.runs[0].record.rounds
    assert round_.failures
    assert all("emergency stop" in cause for cause in round_.failures)
    played = [float(line) for line in (tmp_path / "played").read_text().split()]
    assert sum(x > 0.5 for x in played) == len({x for x in played if x > 0.5})
    champion, population = summarise(results)
    assert (champion.failed, population.failed) == (0, pytest.approx(len(round_.failures) / 12))
    assert population.fitness.mean >= 0.5


def test_a_study_whose_every_trial_fails_stops_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="emergency stop"):
        task_study(tmp_path, limit=-1)
