import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palpilot.studies.summary import brief, over_seeds, ratio_of_means
from protocol.plumbing.files import write_csv


def test_the_interval_of_a_share_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(2000):
        baseline, method, oracle = rng.normal([[0], [3], [10]], 3, (3, 8))
        share = ratio_of_means(method - baseline, oracle - baseline)
        covered.append(share is None or share.low <= 0.3 <= share.high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("gap", [[5], [5, -4, 1], [-5, -5.1, -4.9], [0, 0, 0]])
def test_no_share_is_given_of_a_gap_that_may_not_exist(gap):
    assert ratio_of_means(np.ones(len(gap)), np.array(gap, float)) is None


def test_one_seed_gives_a_mean_with_no_interval():
    assert brief(over_seeds([1234.5678])) == "1,235"
    assert brief(over_seeds([1, 2, 3])) == "2.00 (-0.48 to 4.48)"


@given(st.text(st.sampled_from("=+-@\t\r\n ,\"'a1é"), min_size=1))
def test_text_in_a_csv_file_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_csv(path, [{text: text, "number": -1.5}])
    with path.open(encoding="utf-8", newline="") as file:
        (heading, _), (cell, number) = csv.reader(file)
    assert heading == cell
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert number == "-1.5"
