import pytest

from protocol.common.intervals import Estimate, estimate


def test_students_interval():
    assert estimate([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)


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
