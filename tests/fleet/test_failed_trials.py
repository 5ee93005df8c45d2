"""Live trials that fail, a pause, and an accepted change: what keeps hardware and figures safe."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from agent.arenas.base import Ended
from learner.store.reader import History
from learner.store.writer import PAUSE
from palpilot.runs.status import read_status
from protocol.plumbing.errors import InputError
from tests.fleet.world import JOB


def add_robot(world, ending, arenas=1):
    """An agent whose trials end as `ending(key, values)` says, or as usual if it says None."""
    player = world.add("robot", arenas)
    robot, start, poll = player.arenas, player.arenas.start, player.arenas.poll
    robot.tried, robot.rounds, robot.flying, genes = Counter(), [], None, {}

    def note_start(trial):
        genes[trial.key] = trial.values
        robot.tried[tuple(trial.values)] += 1
        robot.rounds.append(trial.stage)
        start(trial)

    robot.start = note_start
    robot.poll = lambda now: [ending(it.key, genes[it.key]) or it for it in poll(now)]
    robot.fly = lambda champion, round_: setattr(robot, "flying", champion)
    return robot


def is_dangerous(values):
    return values[0] and values[1]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ({"measures": None, "failure": "emergency\nstop"}, "emergency stop"),
        ({"measures": None, "failure": "too fast", "vetoed": True}, "too fast"),
        ({"measures": {"fitness": float("nan")}}, "nan"),
        ({"measures": {"fitness": 101.0}}, "101.0 is impossible"),
    ],
)
@pytest.mark.parametrize("lowest", [0, -100])
def test_a_failing_chromosome_goes_live_once_and_is_bred_out(new_world, failure, cause, lowest):
    job = JOB.model_copy(update={"lowest_fitness": lowest})
    world = new_world(job=job, population=24, generations=8, interval=1)
    robot = add_robot(world, lambda key, it: Ended(key, **failure) if is_dangerous(it) else None)
    world.run_until(lambda: world.fleet.rounds_done == 3)
    world.start_learner()  # it must remember them
    world.finish()

    failed = {genes: times for genes, times in robot.tried.items() if is_dangerous(genes)}
    assert set(failed.values()) == {1}
    status = read_status(world.directory)
    assert {tuple(it["genes"]["x"]) for it in status["failed_trials"]} == failed.keys()
    assert all(cause in it["cause"] for it in status["failed_trials"])
    logged = world.events("trial_vetoed" if failure.get("vetoed") else "trial_failed")
    assert {tuple(event["genes"]["x"]) for event in logged} == failed.keys()
    assert not is_dangerous(world.run.champion)
    # The simulator rewards every 1, so only the failures speak against these two.
    assert np.mean([is_dangerous(it) for it in world.run.generation.chromosomes]) < 0.3


def test_trials_that_fail_whatever_the_genes_stop_the_run_with_the_cause(new_world):
    world = new_world(population=24)
    robot = add_robot(world, lambda key, _: Ended(key, None, "the motor is unplugged"))
    with pytest.raises(InputError, match="in a row failed, the last because the motor is unpl"):
        world.finish()
    assert robot.tried.total() == 10


def test_a_champion_that_fails_its_closing_trials_gives_way(world):
    bad = []

    def fail_the_first_champion(key, values):
        if world.fleet.open and world.fleet.open.round.closing and not bad:
            bad.append(tuple(values))
            return Ended(key, None, "it fell over")
        return None

    robot = add_robot(world, fail_the_first_champion)
    world.finish()
    champion = read_status(world.directory)["champion"]
    assert champion["id"] == world.run.id_of(world.run.champion)
    assert champion["fresh_trials"] == 4
    assert tuple(world.run.champion) != bad[0] != tuple(robot.flying)


@pytest.mark.parametrize("generations", [5, 0])
def test_a_run_whose_every_chromosome_is_vetoed_has_no_champion(new_world, generations):
    world = new_world(generations=generations)
    add_robot(world, lambda key, _: Ended(key, None, "unsafe", vetoed=True))
    with pytest.raises(InputError, match=r"no champion.*unsafe"):
        world.finish()
    assert not (world.directory / "champion.json").exists()


def test_a_pause_lets_a_trial_end_then_holds_all_live_play_even_over_a_restart(new_world):
    world, unbroken = new_world(), new_world()
    unbroken.add("steady")
    robot = add_robot(world, lambda *_: None)
    world.run_until(lambda: robot.trials)
    (world.directory / PAUSE).touch()
    world.run_for(30)
    world.start_learner()
    world.run_for(30)
    assert (robot.tried.total(), len(world.kept()), robot.flying) == (1, 1, None)
    assert read_status(world.directory)["state"] == "paused"
    (world.directory / PAUSE).unlink()
    world.run_for(1)
    assert robot.flying is not None
    assert world.finish() == unbroken.finish()


def test_extending_a_run_does_not_shift_the_rounds_that_a_schedule_counts(new_world):
    world = new_world(generations=3)
    robot = add_robot(world, lambda *_: None)
    world.finish()
    world.plan = world.plan.model_copy(update={"generations": 5})
    world.start_learner()
    world.finish()
    # Round 1, the first closing, round 2 and the second closing.
    assert robot.rounds == [1] * 8 + [2] * 4 + [2] * 8 + [3] * 4


def test_no_figure_pools_trials_from_both_sides_of_an_accepted_change(world):
    fitness = [10.0]
    add_robot(world, lambda key, _: Ended(key, {"fitness": fitness[0]}))
    world.run_until(lambda: len(world.kept()) == 8 + 3)
    world.start_learner(change="the task was mended")
    world.run_until(lambda: world.fleet.open)
    fitness[0] = 20.0
    world.finish()
    status = read_status(world.directory)
    assert [it["description"] for it in status["changes"]] == ["the task was mended"]
    assert (status["agents"][0]["live_mean"], status["champion"]["fitness"]) == (20, 20)
    assert [event["live_mean"] for event in world.events("round_done")] == [10, 20]
    with closing(History.of(world.directory)) as history:
        assert history.trial_figures(2).fitness.tolist() == [10] * 3  # kept, and judged by nobody
