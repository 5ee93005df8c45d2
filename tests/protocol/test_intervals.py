import numpy as np
import pytest

from protocol.plumbing.intervals import Estimate, estimate


def test_students_interval():
    assert estimate([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)


@pytest.mark.parametrize("count", [10, 64])
@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng, size: rng.normal(size=size), 0),
        (lambda rng, size: rng.exponential(size=size), 1),  # as skewed as a random pilot's fitness
        (lambda rng, size: -rng.exponential(size=size), -1),
        (lambda rng, size: rng.exponential(size=size) - rng.exponential(2, size), -1),  # paired
    ],
)
def test_the_interval_holds_the_true_mean_95_times_in_100(draw, truth, count):
    found = map(estimate, draw(np.random.default_rng(0), (2000, count)))
    assert 0.935 < np.mean([low <= truth <= high for _, low, high in found]) < 0.98


def test_counts_that_never_varied_may_hide_a_rare_event():
    assert estimate(np.zeros(100), step=1) == pytest.approx((0, -0.0362, 0.0362), abs=1e-4)


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (Estimate(3736.2, 3328.4, 4145), "3,736 (95%: 3,328 to 4,145)"),
        (Estimate(-2.314, -3, -1.6), "-2.31 (95%: -3.00 to -1.60)"),
        (Estimate(0.00123, 0.001, 0.00146), "0.00123 (95%: 0.001 to 0.00146)"),
    ],
)
def test_fitness_on_any_scale_keeps_its_digits(found, text):
    assert str(found) == text
