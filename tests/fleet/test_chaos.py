"""Whatever the network and the processes do, a run takes the course of an unbroken one."""

import random

import pytest

from protocol.messages import Receipt


def unbroken(new_world, **plan):
    world = new_world(**plan)
    world.add("steady")
    return world.finish()


@pytest.mark.parametrize("seed", range(30))
def test_lost_repeated_late_and_reordered_messages_and_restarts_change_nothing(
    new_world, seed, monkeypatch
):
    expected = unbroken(new_world, seed=seed)
    monkeypatch.setattr("learner.fleet.open_round.PART_BYTES", 60 if seed % 2 else 1000)
    rng, world = random.Random(seed), new_world(seed=seed)
    world.logs.clear()
    world.delays = lambda _: [
        rng.choice([0, 0, 0, 0.5, 2, 15]) for _ in range(rng.choice([0, 1, 1, 1, 2]))
    ]
    promised = set()

    def add():
        world.add(rng.choice("abc"), rng.randint(1, 4), rng.choice([0, 1, 3, 20]))

    def kill_learner():
        world.kill_learner()
        promised.update(
            (key.round, key.trial)
            for _, message in world.sent
            if isinstance(message, Receipt)
            for key in message.keys
        )
        assert promised <= world.kept().keys()

    for _ in range(3):
        add()
    while not (world.learner and world.learner.done):
        assert world.now < 3000, "the run is stuck"
        player = rng.choice(list(world.players.values()))
        match rng.randrange(60):
            case 0:
                kill_learner()
            case 1:
                world.kill(player)
                add()
            case 2:
                player.frozen = True
            case 3:
                player.cut_off = True
            case 4:
                world.learner_paused = True
            case number if number < 12:
                player.frozen = player.cut_off = world.learner_paused = False
                if not world.learner:
                    world.start_learner()
        world.step()
    assert world.finish() == expected
    kill_learner()
    assert promised
    assert not world.events("result_refused")


def test_a_kill_at_every_step_of_a_run_changes_nothing(new_world):
    expected = unbroken(new_world)
    for steps in range(1, 1000):
        world = new_world()
        world.add("steady", arenas=4)
        for _ in range(steps):
            world.step()
        was_done = world.learner.done
        world.start_learner()
        assert world.finish() == expected, f"killed after {steps} steps"
        world.kill_learner()
        if was_done:
            break
    assert steps > 20


def test_another_seed_takes_another_course(new_world):
    assert unbroken(new_world, seed=1) != unbroken(new_world, seed=2)
