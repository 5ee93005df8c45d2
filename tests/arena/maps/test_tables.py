"""The tables of open space, against their definitions."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from arena import units
from arena.maps import tables

OBSTACLES = arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=14))


@settings(max_examples=40)
@given(OBSTACLES, st.booleans())
def test_clearance_is_twice_the_blocks_to_the_nearest_wall_or_rim(obstacles, wraps):
    size = np.array(obstacles.shape)
    clearances = tables.clearances(obstacles * np.uint8(units.WALL), obstacles, wraps)
    for place, clearance in np.ndenumerate(clearances):
        offsets = abs(np.argwhere(obstacles) - place)
        offsets = np.minimum(offsets, size - offsets) if wraps else offsets
        rim = size.min() if wraps else min(*place, *(size - 1 - place)) + 1
        assert clearance == 2 * offsets.max(1).min(initial=rim)


def check_rooms(obstacles):
    bounds, choice = tables.rooms(obstacles)
    assert ((choice == 0) == obstacles).all()
    for index, (left, bottom, right, top) in enumerate(bounds[1:], 1):
        assert not obstacles[bottom:top, left:right].any()
        assert (choice[bottom:top, left:right] == index).sum() == (choice == index).sum()


@settings(max_examples=40)
@given(OBSTACLES)
def test_every_open_block_lies_in_its_open_room(obstacles):
    check_rooms(obstacles)


def test_a_large_map_has_such_rooms_too():
    check_rooms(np.random.default_rng(0).random((120, 90)) < 0.05)
