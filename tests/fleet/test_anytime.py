"""A learner that goes on evolving while a round is out."""

import random

import pytest

from learner.rounds import RoundOutcome
from learner.run import Step
from tests.fleet.world import rows

ANYTIME = {"anytime": True, "champion": "contest", "generations": 150, "round_size": 6}


def test_it_evolves_with_no_agent_and_stops_by_the_clock(new_world):
    world = new_world(**ANYTIME | {"generations": 0, "minutes": 1})
    world.run_for(40)
    assert world.fleet.open.round.generation == 2
    assert world.learner.generation > 100
    world.learner.save(world.now, stopping=True)
    world.start_learner()
    world.run_for(19)
    assert not world.run.time_is_up
    world.run_for(3)
    last = world.learner.generation
    world.add("late")
    world.finish()
    # The last generation is tested too, before the champion's closing trials.
    assert rows(world.directory, "SELECT generation FROM rounds") == [(2,), (last,), (last,)]


@pytest.mark.parametrize("optimiser", ["ga", "es", "cma"])
@pytest.mark.parametrize("seed", range(2))
def test_a_killed_run_is_the_unbroken_one_given_when_each_result_arrived(
    new_world, optimiser, seed
):
    world, rng = new_world(**ANYTIME, seed=seed, optimiser=optimiser), random.Random(seed)
    world.add("steady", trial_seconds=2)
    for _ in range(8):
        world.run_for(rng.uniform(1, 14))
        world.start_learner()
    world.finish()

    arrivals = dict(rows(world.directory, "SELECT number, taken_in_at FROM rounds"))
    assert len(arrivals) > 4
    run, means = world.new_run(), []
    while (step := run.next_step) is not Step.DONE:
        if run.out and run.generation.number == arrivals[run.out.number]:
            endings = world.store.endings(run.out.number)
            run.conclude(RoundOutcome(run.out, [endings[it] for it in sorted(endings)]))
        elif step is Step.EVOLVE:
            means.append((run.evolve().fitness.mean(),))
        else:
            run.open_round()
    assert means == rows(world.directory, "SELECT mean_fitness FROM generations")
    assert run.id_of(run.champion) == world.store.champion().id


@pytest.mark.parametrize(("arenas", "asked", "played"), [(1, None, 4), (3, None, 6), (1, 64, 64)])
def test_the_usual_closing_trials_are_cut_to_what_the_fleet_can_soon_play(
    new_world, arenas, asked, played
):
    world = new_world(anytime=True, generations=9, interval=10, closing_trials=asked or 64)
    world.fits_closing = asked is None
    world.start_learner()
    world.add("real time", arenas, trial_seconds=120)
    world.run_until(lambda: world.fleet.open)
    assert (world.fleet.open.round.closing, len(world.fleet.open.ids)) == (True, played)


def test_a_spell_of_evolving_keeps_every_generation_and_stops_for_a_round(new_world):
    world = new_world(**ANYTIME, interval=7)
    for _ in range(2):
        world.learner.next_work(0, spell=60)()()
    world.learner.save(0)
    assert rows(world.directory, "SELECT count(*), max(number) FROM generations") == [(7, 7)]
    assert world.run.next_step is Step.ROUND
