"""Agents and learners that fail, without sockets.

Here and in other files, a test named `test_failure_N_...` guards against failure N:

 1. An agent compiles, plays a long trial, or freezes.
 2. The learner is paused or busy, and must evict nobody for that time.
 3. The learner is killed.
 4. A message is late, repeated or from a lost agent.
 5. An agent is killed, cut off or very slow.
 6. Two agents share a name.
 7. The learner starts late, or on a new address.
 8. A process stops while its peer is gone, and must exit without waiting.
 9. An agent stops reading.
10. A link is slow, so the population crosses in parts, with heartbeats between.
11. A message is at the limit, or damaged.
12. A key is wrong or missing.
13. The compile cache cannot be written, or is stale.
14. A container has a CPU quota.
15. A stop comes in mid-generation.
"""

import itertools
import shutil

import pytest

from learner.fleet.conversation import RESEND_SECONDS
from learner.fleet.open_round import OVERDUE_FACTOR, OVERDUE_SECONDS
from protocol.messages import (
    SILENCE_SECONDS,
    Goodbye,
    Population,
    Receipt,
    TrialKey,
    TrialResult,
    TrialResults,
)
from tests.fleet.world import JOB, status

SLACK = 2  # seconds for a heartbeat and the messages after it


def labels(world):
    return sorted(member.label for member in world.fleet.membership.everyone())


def test_failure_1_an_agent_that_compiles_or_plays_for_long_stays_live(world):
    player = world.add("busy", arenas=8, trial_seconds=3 * SILENCE_SECONDS)
    player.compiling = True
    world.run_for(3 * SILENCE_SECONDS)
    player.compiling = False
    world.finish()
    assert len(world.events("agent_joined")) == 1
    assert not world.events("agent_lost")


def test_failure_1_a_frozen_agent_goes_missing_and_recovers(world):
    player = world.add("icy")
    world.run_until(lambda: player.arenas.trials)
    player.frozen = True
    world.run_until(lambda: world.events("agent_lost"), within=SILENCE_SECONDS + SLACK)
    player.frozen = False
    world.finish()
    assert [event["agent"] for event in world.events("agent_joined")] == ["icy", "icy"]


def test_failure_2_a_learner_that_wakes_evicts_nobody_even_if_its_inbox_is_empty(world):
    player = world.add("patient")
    world.run_until(lambda: player.arenas.trials)
    world.learner_paused = player.cut_off = True
    world.run_for(3 * SILENCE_SECONDS)
    world.learner_paused = False
    world.step()
    player.cut_off = False
    world.finish()
    assert not world.events("agent_lost")


def test_failure_2_a_learner_deep_in_a_generation_still_answers(world):
    world.learner_busy = True
    player = world.add("patient")
    world.run_for(3 * SILENCE_SECONDS)
    assert player.agent.is_well(world.now)
    assert not world.events("learner_away") + world.events("agent_lost")


def test_failure_3_results_held_while_the_learner_is_dead_count_once(world):
    player = world.add("loyal", arenas=3, trial_seconds=5)
    world.run_until(lambda: len(player.arenas.trials) == 3)
    held = {(key.round, key.trial) for key in player.arenas.trials}
    world.kill_learner()
    world.run_for(2 * SILENCE_SECONDS)
    assert [event["results_held"] for event in world.events("learner_away")] == [3]
    assert not player.agent.is_well(world.now)
    world.start_learner()
    world.run_for(SLACK)  # too short to play them again
    assert world.kept().keys() == held
    world.finish()
    assert [event["trials_by_agent"] for event in world.events("round_done")] == [{"loyal": 8}] * 2


def test_failure_3_a_result_that_comes_before_the_round_is_taken_up_is_not_dismissed(world):
    player = world.add("quick")
    world.run_until(lambda: player.arenas.trials)
    result = TrialResult(key=next(iter(player.arenas.trials)), fitness=1.0, bias=1.0)
    world.start_learner()
    (receipt,) = world.tell(player.id, TrialResults(run=JOB.run, results=(result,)))
    assert receipt.keys == ()


def test_failure_3_an_agent_moves_on_to_another_run(new_world):
    old, new = new_world(), new_world(job=JOB.model_copy(update={"run": "new"}), seed=1)
    expected = new_world(seed=1)
    expected.add("fresh")
    player = old.add("nomad")
    old.run_until(lambda: old.fleet.rounds_done == 1 and player.arenas.trials)
    old.kill_learner()
    old.run_for(5)
    new.players, new.now = old.players, old.now
    assert new.finish() == expected.finish()


def test_failure_3_an_agent_follows_a_run_that_is_restored_from_a_copy(new_world, tmp_path):
    world, expected = new_world(), new_world()
    expected.add("fresh")
    player = world.add("loyal")
    world.run_until(lambda: player.arenas.trials)
    world.kill_learner()
    shutil.copytree(world.directory, tmp_path / "copy")
    for _ in range(3):
        world.start_learner()
    world.run_until(lambda: world.fleet.rounds_done == 1 and player.arenas.trials)
    world.directory = tmp_path / "copy"
    world.start_learner()
    assert world.finish() == expected.finish()


def test_failure_3_agents_learn_what_a_resumed_run_changed(world):
    player = world.add("loyal")
    world.run_until(lambda: player.arenas.trials)
    world.job = JOB.model_copy(update={"play_seconds": 7.0})
    world.start_learner()
    world.run_until(lambda: player.agent.job.play_seconds == 7, within=SLACK)


@pytest.mark.parametrize("state", ["evolving", "waiting", "round", "closing", "done"])
def test_failure_4_any_message_from_anyone_in_any_state_is_harmless(new_world, state):
    world, expected = new_world(), new_world()
    expected.add("steady")
    world.tell("evicted", status(ready_for=0))
    world.tell("evicted", Goodbye())
    if state != "waiting":
        world.add("steady")
    world.run_until(lambda: world.learner.state == state)
    keys = [TrialKey(round=r, trial=t) for r in (0, 1, 2, 3, 99) for t in (0, 7, 10**9)]
    results = tuple(TrialResult(key=key, fitness=1.0, bias=1.0) for key in keys)
    messages = [TrialResults(run=run, results=results) for run in (JOB.run, "other")]
    messages += [Goodbye(), status(ready_for=0, population=(1, 10**9)), status(run="other")]
    for sender, pair in itertools.product(
        ("stranger", "evicted"), itertools.product(messages, repeat=2)
    ):
        for message in pair:
            world.tell(sender, message)
    world.add("latecomer")
    assert world.finish() == expected.finish()


@pytest.mark.parametrize("fault", ["killed", "frozen", "cut_off"])
def test_failure_5_a_silent_agent_delays_a_round_by_the_silence_and_one_trial(world, fault):
    victim, _ = world.add("victim", 4, trial_seconds=60), world.add("other", 8, trial_seconds=60)
    world.run_until(lambda: victim.arenas.trials)
    if fault == "killed":
        world.kill(victim)
    else:
        setattr(victim, fault, True)
    world.run_until(lambda: world.events("round_done"), within=SILENCE_SECONDS + 60 + SLACK)
    assert [event["agent"] for event in world.events("agent_lost")] == ["victim"]
    assert world.events("round_done")[0]["trials_by_agent"] == {"other": 8}


def test_failure_5_a_very_slow_agent_is_overtaken_and_named(world):
    slow, _ = world.add("slow", 4, trial_seconds=1e6), world.add("fast", 4, trial_seconds=10)
    world.run_until(lambda: slow.arenas.trials)
    limit = OVERDUE_FACTOR * 10 + OVERDUE_SECONDS + 10 + SLACK
    world.run_until(lambda: world.events("round_done"), within=limit)
    assert world.events("trial_overdue")[0]["agent"] == "slow"
    assert not world.events("agent_lost")
    world.run_until(lambda: all(key.round > 1 for key in slow.arenas.trials), within=SLACK)


def test_failure_5_an_agent_that_leaves_hands_its_trials_over_at_once(world):
    leaver, stayer = world.add("leaver", 4, trial_seconds=60), world.add("stayer", 8, 60)
    world.run_until(lambda: leaver.arenas.trials)
    world.kill(leaver)
    world.tell(leaver.id, Goodbye())
    world.run_until(lambda: len(stayer.arenas.trials) == 8, within=SLACK)


def test_failure_5_with_no_agent_the_learner_waits_and_says_so(world):
    world.run_for(35)
    assert world.learner.state == "waiting"
    assert len(world.events("waiting_for_agents")) == 4
    world.add("at last")
    world.finish()


def test_failure_5_leases_of_an_agent_that_died_with_the_learner_run_out(world):
    victim = world.add("victim", 8, trial_seconds=1000)
    world.run_until(lambda: victim.arenas.trials)
    world.kill(victim)
    world.start_learner()
    heir = world.add("heir", 8, trial_seconds=1000)
    world.run_until(lambda: len(heir.arenas.trials) == 8, within=SILENCE_SECONDS + SLACK)


def test_failure_6_two_agents_with_one_name_both_work(world):
    world.add("twin"), world.add("twin")
    world.finish()
    assert world.events("round_done")[0]["trials_by_agent"] == {"twin": 4, "twin#2": 4}


def test_failure_6_twenty_quick_restarts_leave_no_ghosts(new_world):
    world = new_world(generations=0)
    player = world.add("phoenix")
    for _ in range(20):
        world.run_for(1)
        world.kill(player)
        player = world.add("phoenix")
    world.run_for(SILENCE_SECONDS + SLACK)
    assert list(world.fleet.membership.present) == [player.id]
    assert len(labels(world)) == 1


def test_failure_9_an_agent_that_stops_reading_is_sent_little_and_holds_nobody_up(world):
    deaf = world.add("deaf")
    world.run_until(lambda: deaf.agent.arenas)
    deaf.agent.receive = lambda message, now: None
    world.add("other")
    world.finish()
    parts = [it for to, it in world.sent if to == deaf.id and isinstance(it, Population)]
    assert 0 < len(parts) <= world.fleet.rounds_done + world.now / RESEND_SECONDS


def test_failure_10_a_large_population_crosses_a_slow_link_once_and_without_silence(new_world):
    world = new_world(job=JOB.model_copy(update={"bits": 6400}), population=2000, interval=1)
    player, clear_at = world.add("far", arenas=1, trial_seconds=1000), [0.0]

    def throttled(message):
        if isinstance(message, Population):
            clear_at[0] = max(clear_at[0], world.now) + len(message.chromosomes) / 40_000
        return [0 if message.kind == "status" else max(0, clear_at[0] - world.now)]

    world.delays = throttled
    world.run_until(lambda: any(it.kind == "population" for _, it in world.sent))
    world.run_for(60)
    parts = [it for _, it in world.sent if isinstance(it, Population)]
    assert sum(len(part.seeds) for part in parts) == 2000
    assert player.arenas.trials
    assert not world.events("learner_away")


def test_a_receipt_is_given_only_for_what_is_committed(world):
    world.add("steady")
    world.run_until(lambda: any(isinstance(it, Receipt) for _, it in world.sent))
    keys = {key for _, it in world.sent if isinstance(it, Receipt) for key in it.keys}
    world.kill_learner()
    assert world.kept().keys() == {(key.round, key.trial) for key in keys} != set()
