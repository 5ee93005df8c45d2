"""What a pilot foresees is compared with what then happens in the game."""

import numpy as np
import pytest

from arena.game.conditions import Conditions, Handicaps, Rules
from arena.game.games import Games
from arena.game.setups import Lineup, Setup, ShipSetup, world_of
from arena.physics.state import shots_of
from arena.pilot import foresee
from arena.pilots.loading import load_flyer
from arena.senses.commands import usual_lag
from tests.arena.scenes import open_map


def flight(map_name="box", frames=60, **handicaps):
    """A ship's senses in each frame, under random commands, and the shots that it has in flight."""
    ship = ShipSetup(None, control="actions", handicaps=Handicaps(**handicaps))
    games = Games(Lineup(world_of(Conditions(map=map_name)), (ship,), Rules()), 1)
    games.reset(0, 3)
    rng, seen, shots = np.random.default_rng(0), [], []
    for _ in range(frames):
        seen.append(games.observe()[0].copy()[0])
        shots.append(int(games.ships(0)["shots_in_flight"][0]))
        games.actions[0, 0] = (rng.uniform(-10, 30), rng.random() < 0.4, rng.random() < 0.5, 0, 0)
        if not games.step()[0, 0]["alive"]:
            break
    return seen, shots, games


@pytest.mark.parametrize("lag", [0, 1, 3, 12])
def test_the_lag_is_measured_from_the_echo(lag):
    seen, *_ = flight(lag=lag, frames=20)
    assert [senses.lag for senses in seen[lag + 1 :]] == [lag] * (19 - lag)


@pytest.mark.parametrize("handicap", [{"every": 3}, {"drop": 0.5}])
def test_missed_frames_are_not_taken_for_lag(handicap):
    assert {senses.lag for senses in flight(**handicap)[0]} == {0}


@pytest.mark.parametrize(
    "options",
    [{}, {"gravity": -0.3, "shotsGravity": True}, {"friction": 0.05}, {"gravity": -0.6}],
    ids=["plain", "gravity", "friction", "falling across the edge"],
)
def test_foreseen_senses_come_true(tmp_path, options):
    options = {"edgeWrap": True, "shotMass": 0.8, "shotsGravity": False, "shotLife": 20} | options
    lag, size = 4, 36 * 35
    seen, _, _games = flight(open_map(tmp_path, 36, **options), 80, lag=lag, power=30)
    assert len(seen) == 80
    shots_checked = 0
    for now, later in zip(seen[lag + 1 :], [it.copy() for it in seen[2 * lag + 1 :]], strict=False):
        foresee(now)
        foresee(now)  # does nothing more
        assert (now.heading, now.lag) == (later.heading, 0)
        assert (now.vx, now.vy) == pytest.approx((later.vx, later.vy), abs=0.01)
        assert 0 <= now.y < size
        assert abs((np.array([now.x - later.x, now.y - later.y]) + 1) % size - 1).max() < 0.2
        real = np.array(later.shots[: later.shot_count].tolist())
        for shot in now.shots[: now.shot_count].tolist()[-1:]:  # the newest
            if np.hypot(*shot[:2]) < 150:
                assert abs(real - shot).max(axis=1).min() < 1
                shots_checked += 1
    assert shots_checked > 10


def test_a_foreseen_ship_stays_out_of_the_wall_that_it_will_hit():
    seen, _, _games = flight(lag=5, frames=10)
    senses = seen[-1]
    senses.x, senses.vx = 1000, 60
    foresee(senses)
    assert 1000 < senses.x < 1085


@pytest.mark.parametrize("lag", [0, 3])
def test_the_gun_shoots_when_its_wait_is_over(tmp_path, lag):
    seen, shots, _games = flight(open_map(tmp_path, 36, edgeWrap=True), 45, lag=lag)
    fired = np.flatnonzero(np.diff(shots) > 0) - lag  # the frames whose commands shot
    waits = np.array([senses.gun_wait for senses in seen])
    assert len(fired) >= 3
    assert fired.tolist() == np.flatnonzero(waits[1 : 45 - lag] == 8).tolist()
    assert not waits[fired].any()


def frames_of(pilot, **link):
    """The game and the pilot's senses, after each frame that it saw."""
    flyer = load_flyer(pilot)
    games = Games(
        Setup(flyer.pilot, Conditions(senses="client", **link), Rules()).lineup(flyer[1]), 1
    )
    for seed in range(3):
        games.reset(0, seed)
        while not games.over[0]:
            games.step()
            if games.pilot(0, 0).has_seen and games.state(0).frame > 30:
                yield games, games.pilot(0, 0).senses


@pytest.mark.parametrize(
    ("link", "rough", "lossy"),
    [
        ({}, 0, 0),
        ({"lag": 3}, 0, 0),
        ({"jitter": 1}, 0.25, 0.2),
        ({"lag": 2, "jitter": 1}, 0.25, 0.2),
        ({"every": 2}, 1, 0),
        ({"lag": 2, "drop": 0.25}, 0.25, 0),
    ],
)
def test_a_pilot_finds_how_uneven_its_link_is_and_whether_turns_are_lost(link, rough, lossy):
    found = [
        (senses.sent.link.rough, senses.sent.link.lossy) for _, senses in frames_of("ace1", **link)
    ]
    assert np.mean(found, axis=0) == pytest.approx((rough, lossy), rel=0.3, abs=0.01)


@pytest.mark.parametrize("link", [{"every": 2}, {"every": 3}, {"drop": 0.3}])
def test_velocities_are_right_across_missed_frames(link):
    enemy_errors, shot_errors = [], []
    for games, senses in frames_of("ace1", **link):
        enemy, shots = games.ships(0)[1], shots_of(games.state(0), "step_x", "step_y")
        if senses.enemy_vx:
            enemy_errors.append(
                np.hypot(senses.enemy_vx - enemy["vx"], senses.enemy_vy - enemy["vy"])
            )
        for _, _, vx, vy in senses.shots[: senses.shot_count].tolist():
            misses = shots["step_x"] / 64 - vx - senses.vx, shots["step_y"] / 64 - vy - senses.vy
            shot_errors.append(np.hypot(*misses).min())
    assert min(len(enemy_errors), len(shot_errors)) > 100
    assert np.median(enemy_errors) < 1.5
    assert np.quantile(shot_errors, 0.9) < 1.5


@pytest.mark.parametrize("link", [{"jitter": 1}, {"every": 2}])
def test_an_uneven_link_is_foreseen_by_its_usual_lag(link):
    horizons = [
        usual_lag(senses.sent, senses.sent.frame - senses.sent.link.in_flight_from)
        for _, senses in frames_of("ace1", lag=2, **link)
    ]
    assert np.mean(np.equal(horizons, 2)) > 0.9
