"""`api.evaluate`, for people who bring their own search."""

import numpy as np
import pytest

from palpilot import api
from tests.palpilot.tasks.file.files import write


def test_a_candidate_scores_as_in_a_duel_whatever_else_is_in_its_batch():
    genes = api.genes()
    batch = [genes.low, genes.defaults, genes.high, genes.defaults]
    fitness = api.evaluate(batch, trials=20, seed=4, live={"lag": 1})
    duel = api.duel("expert", "sel", trials=20, seed=4, live={"lag": 1})
    assert fitness[1] == fitness[3] == pytest.approx(duel.fitness.mean)
    assert len(set(fitness)) == 3
    assert api.evaluate([{}], trials=20, seed=4, live={"lag": 1}) == fitness[1]
    assert api.evaluate([{}], trials=20, seed=5, live={"lag": 1}) != fitness[1]


def test_an_edit_to_a_task_file_counts_at_the_next_call(tmp_path):
    settings = {"task": str(write(tmp_path)), "threads": 1}
    assert api.evaluate([[2], [3]], **settings).tolist() == [2, 3]
    write(tmp_path, "def simulate(genes, conditions, seed): return -genes.x")
    assert api.evaluate([{"x": np.float32(2)}], **settings).tolist() == [-2]
    assert api.evaluate([], **settings).shape == (0,)


@pytest.mark.parametrize(
    ("candidates", "more", "cause"),
    [
        ([[1], [9.5]], {}, "candidate 1: the gene x runs from 0 to 9, not 9.5"),
        ([[np.nan]], {}, "not nan"),
        ([1, 2], {}, r"rows of 1 numbers, not an array of shape \(2,\)"),
        ("champion.json", {}, "must be dicts of genes"),
        ([{"y": 1}], {}, "there is no gene 'y'"),
        ([[1]], {"trials": 0}, "trials"),
        ([[1]], {"generations": 5}, "generations: it has no effect"),
    ],
)
def test_bad_input_is_refused_by_name(tmp_path, candidates, more, cause):
    with pytest.raises(api.InputError, match=cause):
        api.evaluate(candidates, task=str(write(tmp_path)), **more)
