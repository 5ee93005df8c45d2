"""What the learner reads from an agent's flight, in the real arena and on a real server."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from agent.xpilot.server import find_xpilots
from arena.senses.logbook import Entry
from learner.beliefs import Belief, Company, Stretch
from palpilot import api
from palpilot.settings import validated
from palpilot.tasks.base import load_task
from protocol.plumbing.errors import InputError
from tests.arena.scenes import watch

CHAMPION = Path(__file__).parents[2] / "formats/format-1/paper/champion.json"
SPINNER = """
import libpyAI as ai
def loop():
    ai.turnRight(1)
    ai.fireShot()
ai.start(loop)
"""


def beliefs_about(seconds, change=None, pilot="ace", **settings):
    """After each two seconds of flight. Any change comes in the 30th."""
    given = {"pilot": pilot, "sim": {"senses": "client"}, "schedule": {"30s": change or {}}}
    task, rng = load_task(validated(given | settings)), np.random.default_rng(0)
    estimator, beliefs = task.estimator(task.simulator(1)), [Belief()]
    with closing(task.arenas(1)) as arenas:
        arenas.rng = np.random.default_rng(0)
        for second in range(seconds):
            arenas.fly(task.genes.defaults, second)
            arenas.poll(second)
            if second % 2:
                seen, company = [Stretch("a", *arenas.observe())], Company([], [], 1)
                beliefs.append(estimator.revise(beliefs[-1], seen, company, rng) or beliefs[-1])
    return beliefs


@pytest.mark.parametrize("pilot", ["ace", "expert"])
@pytest.mark.parametrize(
    "change",
    [
        {"lag": 5},
        {"lag": 2, "jitter": 1},
        {"every": 2},
        {"power": 31.5, "turn_limit": 9, "shot_speed": 17},
        {"opponent": "robot"},
    ],
    ids=str,
)
def test_a_change_is_named_within_twenty_seconds(change, pilot):
    beliefs = beliefs_about(50, change, pilot)
    assert (beliefs[15].model, beliefs[15].changes) == ({}, 0)
    assert (beliefs[-1].model, beliefs[-1].changes) == (change, 1)


def test_several_changes_at_once_are_one_change():
    belief = beliefs_about(70, {"map": "pinwheel", "lag": 1, "opponent": "ace"})[-1]
    assert belief.words == ["lag about 1 frames", "another map", "the opponent flies like ace"]
    assert belief.changes == 1


def test_an_uneven_link_is_given_with_ranges_that_hold_the_truth():
    live = {"lag": 2, "jitter": 3, "drop": 0.2}
    belief = beliefs_about(120, live=live)[-1]
    assert all(belief.ranges[key][0] <= live[key] <= belief.ranges[key][1] for key in live)
    assert belief.model["drop"] == pytest.approx(0.2, abs=0.06)


def test_steady_conditions_raise_no_alarm():
    assert {(belief.changes, len(belief.model)) for belief in beliefs_about(900)} == {(0, 0)}


def test_a_condition_that_is_given_as_a_list_is_left_alone():
    sim = {"senses": "client", "lag": [0, 2], "opponent": ["sel", "idle"]}
    live = {"lag": 4, "opponent": "robot", "power": 30}
    assert beliefs_about(30, sim=sim, live=live)[-1].model == {"power": 30}


@pytest.mark.slow
def test_an_enemy_that_is_not_built_in_is_copied(tmp_path):
    (bot := tmp_path / "bot.py").write_text(SPINNER)
    belief = beliefs_about(120, live={"opponent": str(bot)})[-1]
    assert "like no built-in pilot" in belief.words[-1]
    task = load_task(validated({"pilot": "ace"}))
    _, senses, seen = watch(task.simulator(1).setup_for(belief.model), task.genes.defaults, 500)
    headings = np.where(seen & senses["enemy_in_view"], senses["enemy_heading"], np.nan)
    assert np.nanmean(abs((np.diff(headings) + 180) % 360 - 180)) > 7
    assert belief.scratch.enemy.error < 0.2


@pytest.mark.skipif(not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH")
def test_a_real_server_is_read_as_the_arena_is():
    live = {"lag": 2, "power": 30, "opponent": "robot"}
    model = beliefs_about(60, live=live, live_arena="xpilot")[-1].model
    assert {key: model.get(key) for key in live} == live


def test_no_logbook_can_crash_the_learner():
    task, rng = load_task(validated({"pilot": "ace"})), np.random.default_rng(0)
    estimator, belief, company = task.estimator(task.simulator(1)), Belief(), Company([], [], 99)
    for scale in [1, 30, 1e4, 1e9] * 8:
        entries = np.frombuffer(rng.bytes(64 * Entry.dtype.itemsize), Entry.dtype).copy()
        for name in (name for name in Entry.dtype.names if Entry.dtype[name].kind == "f"):
            entries[name] = rng.normal(0, scale) + rng.normal(0, 3, 64)
        entries["frame"], entries["born"], entries["enemy_in_view"] = np.arange(64), 0, True
        belief = estimator.revise(belief, [Stretch("a", entries.tobytes())], company, rng)
        task.simulator(1).setup_for(belief.model)
    for record in (b"short", b"\xff" * Entry.dtype.itemsize):
        with pytest.raises(ValueError, match="its logbook"):
            estimator.revise(belief, [Stretch("a", record)], company, rng)


@pytest.mark.parametrize(("when", "seconds"), [("90s", 90), ("2M", 120), (" 1h1m1s", 3661)])
def test_a_schedule_may_name_a_time(when, seconds):
    settings = validated({"schedule": {when: {"lag": 1}}})
    assert settings.times == validated(settings.given()).times == [seconds]


@pytest.mark.parametrize("whens", [["0s"], ["soon"], ["0"], ["3", "90s"], ["60s", "1m"]], ids=str)
def test_a_bad_schedule_names_the_cause(whens):
    with pytest.raises(InputError, match="setting schedule"):
        validated({"schedule": {when: {"lag": 1} for when in whens}})


def test_a_study_on_game_time_notices_the_change_that_oracle_is_told(tmp_path):
    study = {"methods": ["adaptive", "oracle"], "seeds": 1, "cores": 0.004, "minutes": 1}
    study |= {"generations": 3, "population": 8, "sim_trials": 1, "trial_seconds": 10}
    study |= {"start": str(CHAMPION), "champion_games": 4, "schedule": {"20s": {"lag": 4}}}
    found = {
        run.place.method: run.record.points[-1].measures
        for run in api.study(study, tmp_path, threads=1).runs
    }
    assert found["adaptive"]["changes_noticed"] == found["oracle"]["changes_noticed"] == 1
    assert found["oracle"]["noticed_at"] == 20 < found["adaptive"]["noticed_at"] <= 40
