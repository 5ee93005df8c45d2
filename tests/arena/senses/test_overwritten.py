"""A pilot may write to its senses. Its questions must still read nothing outside their tables."""

import math

import pytest

from arena.pilot import NO_DANGER, foresee, gravity, open_space, wall_feeler, worst_shot
from arena.senses.queries import Senses, place_of
from arena.units import BLOCK
from tests.arena.scenes import situation


@pytest.mark.parametrize("pixel", [1e9, -1e9, 32 * 35, -1.0, math.inf, math.nan])
def test_a_place_off_the_map_counts_as_one_on_it(pixel):
    senses = situation(Senses.new(), x=pixel, y=pixel)
    assert all(0 <= clicks < 32 * BLOCK for clicks in place_of(senses))
    assert 0 <= open_space(senses) <= wall_feeler(senses, 2000.0, 0.0) < 32 * 35
    assert gravity(senses) == (0, 0)


def test_counts_beyond_their_rows_reach_no_further():
    both = Senses.array(2)
    senses = situation(both[0], lag=1, vx=3.0)
    senses.shot_count = senses.other_count = 10**9
    foresee(senses)
    assert worst_shot(senses, 100.0).alert == NO_DANGER
    assert not any(both[1:].tobytes())
