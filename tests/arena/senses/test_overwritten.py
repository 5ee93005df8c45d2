"""A pilot may write to its senses. Its questions must still read nothing outside their tables."""

import math

import pytest

from arena.pilot import NO_DANGER, foresee, gravity, open_space, wall_feeler, worst_shot
from arena.senses.queries import Senses, place_of
from arena.units import BLOCK, CLICKS
from tests.arena.scenes import situation

FIRST, LAST = CLICKS // 2, 32 * BLOCK - CLICKS // 2  # both in the wall round `box`


@pytest.mark.parametrize(
    ("pixel", "clicks"), [(1e9, LAST), (math.inf, LAST), (-1e9, FIRST), (math.nan, FIRST)]
)
def test_a_place_off_the_map_counts_as_the_nearest_on_it(pixel, clicks):
    senses = situation(Senses.new(), x=pixel, y=pixel)
    assert place_of(senses) == (clicks, clicks)
    assert (wall_feeler(senses, 500.0, 0.0), open_space(senses), *gravity(senses)) == (0, 0, 0, 0)


def test_counts_beyond_their_rows_reach_no_further():
    both = Senses.array(2)
    senses = situation(both[0], lag=1, vx=3.0)
    senses.shot_count = senses.other_count = 10**9
    foresee(senses)
    assert worst_shot(senses, 100.0).alert == NO_DANGER
    assert not any(both[1:].tobytes())
