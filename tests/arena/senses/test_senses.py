import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.jit.pointers import address_of
from arena.maps.reader import load_map
from arena.maps.world import build_world
from arena.senses.angles import direction_of, turn_between, unit_vector
from arena.senses.client import Sights, interpret
from arena.senses.queries import (
    NO_DANGER,
    Senses,
    friction,
    gravity,
    lead_aim,
    open_space,
    wall_feeler,
    worst_shot,
)
from tests.arena.scenes import open_map, situation

PINWHEEL = load_map("pinwheel").shapes
numbers = st.integers(-1000, 1000).map(float)


@given(numbers, numbers)
def test_direction_agrees_with_atan2(x, y):
    assert abs(turn_between(direction_of(x, y), math.degrees(math.atan2(y, x)))) < 0.006


def test_turns_go_the_short_way():
    assert (turn_between(350.0, 10.0), turn_between(10.0, -380.0)) == (20, -30)


@pytest.mark.parametrize(("angle", "pixels"), [(0, 985), (90, 885), (180, 66), (270, 166)])
def test_a_feeler_reaches_the_first_pixel_of_wall(angle, pixels):
    senses = situation(Senses.new(), x=100, y=200)
    assert wall_feeler(senses, 2000.0, float(angle)) == pixels
    assert wall_feeler(senses, 50.0, float(angle)) == 50


@given(st.integers(35, 1084), st.integers(35, 1084), st.integers(0, 359))
def test_a_feeler_agrees_with_a_slow_walk(x, y, angle):
    senses = situation(Senses.new(), "pinwheel", x=x, y=y)
    cosine, sine = unit_vector(float(angle))
    steps = np.arange(0, 500, 0.02)
    columns, rows = (x + 0.5 + steps * cosine) // 35, (y + 0.5 + steps * sine) // 35
    solid = PINWHEEL[rows.clip(0, 31).astype(int), columns.clip(0, 31).astype(int)] > 0
    felt = wall_feeler(senses, 500.0, float(angle))
    assert felt == pytest.approx(steps[solid.argmax()] if solid.any() else 500, abs=2.5)
    assert open_space(senses) <= felt + 1 or felt == 500


def test_the_worst_shot_is_the_one_with_the_lowest_alert():
    leaving, wide, close = (50, 0, 20, 0), (100, 40, -20, 0), (0, 200, 0, -20)
    senses = situation(Senses.new(), shots=[leaving, wide, close])
    assert worst_shot(senses, 100.0)[:2] == (0 + 5 * 10, 2)
    assert worst_shot(senses, 50.0).alert == NO_DANGER
    senses.shot_count = 2
    assert worst_shot(senses, 100.0) == (40 + 5 * 5, 1, 0, 40)
    assert worst_shot(senses, 100.0, 24.0).alert == NO_DANGER


def test_the_aim_leads_by_relative_velocity():
    senses = situation(Senses.new(), enemy_dx=300, enemy_vy=8, vy=-2.5)
    assert lead_aim(senses) == pytest.approx(30, abs=0.01)  # asin(10.5 / 21)
    senses.enemy_vy = 40
    assert lead_aim(senses) == pytest.approx(0, abs=0.01)


def frames_seen(*frames):
    sights, senses = Sights.new(), situation(Senses.new())
    for sight, (enemy_x, shots) in zip(sights.ring, frames, strict=False):
        sight.enemy_in_view = sight.enemy_on_radar = True
        sight.enemy_x, sight.enemy_y, sight.shot_count = enemy_x, 300, len(shots)
        for index, shot in enumerate(shots):
            sight.shots[index] = shot
        interpret(sights, senses)
        yield senses.enemy_vx, [(it.vx, it.vy) for it in senses.shots[: senses.shot_count]]


def test_a_client_needs_three_frames_for_a_velocity():
    one, other = [(100, 0), (120, 0), (140, 0)], [(0, 500), (0, 480), (0, 460)]
    frames = (400, [one[0], other[0]]), (403, [other[1], one[1]]), (410, [one[2], other[2]])
    assert list(frames_seen(*frames)) == [(0, []), (0, []), (5, [(20, 0), (0, -20)])]


def test_two_points_are_enough_for_a_shot_that_left_a_gun():
    frames = (400, []), (400, [(364, 300)]), (400, [(343, 300)])
    assert list(frames_seen(*frames))[-1] == (0, [(-21, 0)])


def trails_by_search(now, last, older):
    """The rule, with no shortcut: each point's step from the first that makes a trail with it."""
    steps = []
    for index, point in enumerate(now):
        for before in np.roll(last, -min(index, len(last) - 1), axis=0):
            step, earlier = point - before, before - older
            across = earlier[:, 0] * step[1] - earlier[:, 1] * step[0]
            in_line = (earlier @ step > 0) & (abs(across) <= np.tan(np.pi / 30) * (earlier @ step))
            even = abs(np.hypot(*earlier.T) - np.hypot(*step)) <= 6
            if np.hypot(*step) <= 160 and (in_line & even).any():
                steps.append(tuple(step))
                break
    return steps


@pytest.mark.parametrize("count", [1, 15, 16, 17, 70, 256])
def test_trails_in_a_swarm_of_shots_are_those_that_a_full_search_finds(count):
    rng = np.random.default_rng(count)
    start, velocity = rng.uniform(1500, 2500, (count, 2)), rng.uniform(-110, 110, (count, 2))
    older, last, now = (
        rng.permutation(start + age * velocity + rng.normal(0, 2, (count, 2))).astype(int)
        for age in range(3)
    )
    *_, (_, found) = frames_seen(*((0, list(map(tuple, it))) for it in (older, last, now)))
    assert found == trails_by_search(now, last, older)
    assert len(found) >= count // 3


def test_a_feeler_goes_through_a_wrapped_edge_and_a_pilot_feels_gravity_and_friction(tmp_path):
    path = Path(open_map(tmp_path, 12, edgeWrap=True, gravity=-0.25, friction=0.125))
    path.write_text(path.read_text().replace("END\n\n", "END\n  x\n"))  # in the top row
    world, senses = build_world(load_map(str(path))), situation(Senses.new(), x=385, y=400)
    senses.world_address = address_of(world)
    assert wall_feeler(senses, 500.0, 0.0) == 420 - 385 + 70
    assert wall_feeler(senses, math.inf, 90.0) == math.inf
    assert (*gravity(senses), friction(senses)) == pytest.approx((0, -0.25, 0.125), abs=1e-6)
