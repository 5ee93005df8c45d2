"""`fitness = FILE`: a user's function of a trial's counts."""

import csv
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from palpilot import api
from palpilot.runs.agent import settings_for
from palpilot.settings import validated
from palpilot.tasks.base import load_task
from protocol.plumbing.errors import InputError

EXAMPLE = Path(__file__).parents[3] / "examples" / "cautious_fitness.py"
SMALL = {"population": 4, "generations": 2, "interval": 2, "sim_trials": 1, "trial_seconds": 30}


def score(fitness):
    task = load_task(validated({"fitness": str(fitness)}))
    return task.simulator(1).score(np.tile(task.genes.defaults, (8, 1)), np.arange(8), {})


def written(folder, text):
    (folder / "mine.py").write_text(text)
    return folder / "mine.py"


def test_it_scores_the_same_games_as_combat_does():
    own, usual = score(EXAMPLE), score("COMBAT")
    expected = usual["kills"] - 3 * usual["deaths"] - 2 * usual["wall_deaths"]
    assert own["fitness"].tolist() == expected.tolist() != usual["fitness"].tolist()


def test_counts_are_plain_whole_numbers_by_attribute_or_by_key(tmp_path):
    text = "def fitness(c):\n    return c['frames'] if type(c.kills) is int else 0"
    got = score(written(tmp_path, text))
    assert got["fitness"].tolist() == got["frames"].tolist()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("def score(counts): pass", "it needs `def fitness"),
        ("def fitness(counts):\n    return counts.kils", "mine.py:2: .*no count 'kils'.* kills"),
        ("def fitness(counts):\n    return 1 / 0", "mine.py:2: ZeroDivisionError.*kills="),
        ("def fitness(counts):\n    return float('nan')", "must return a number .* not nan"),
        ("def fitness(counts): pass", "not None"),
        ("FITNESS = 0, 1\ndef fitness(counts): return 2", "from 0 to 1, not 2"),
        ("FITNESS = 1\ndef fitness(counts): return 1", r"FITNESS must be \(lowest, highest\)"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, error):
    with pytest.raises(InputError, match=error):
        score(written(tmp_path, text))


def test_an_agent_needs_a_copy_of_the_learners_file(tmp_path):
    def joins(learners, own):
        rules = load_task(validated({"fitness": str(learners)})).rules
        job = SimpleNamespace(fingerprint="", pilot="expert", rules=rules)
        return settings_for(job, validated({"fitness": str(own)})).fitness

    copy = shutil.copy(EXAMPLE, tmp_path / "copy.py")
    assert (joins(EXAMPLE, copy), joins("survival", "combat")) == (str(copy), "survival")
    for learners, own in [(EXAMPLE, "combat"), ("combat", copy)]:
        with pytest.raises(InputError, match="the learner scores trials with"):
            joins(learners, own)
    with pytest.raises(InputError, match="another fitness file"):
        joins(EXAMPLE, written(tmp_path, "def fitness(counts): return 0"))


@pytest.mark.slow
def test_a_run_and_a_study_are_scored_by_it(tmp_path):
    file = str(written(tmp_path, "def fitness(counts):\n    return -7"))
    run = api.run(tmp_path / "run", fitness=file, speed=500, closing_trials=2, **SMALL)
    assert run.fitness.mean == -7
    few = {"seeds": 2, "population_games": 1, "champion_games": 2, "methods": ["paper"]}
    api.study(SMALL | few | {"fitness": file, "threads": 1}, tmp_path / "study")
    with (tmp_path / "study" / "results.csv").open() as table:
        assert {float(row["champion_fitness"]) for row in csv.DictReader(table)} == {-7}
