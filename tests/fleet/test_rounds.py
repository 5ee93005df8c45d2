"""Dealing, and what the learner and an agent accept from each other."""

import weakref
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.arenas.base import Ended
from learner.fleet.open_round import Leases
from palpilot.bench.soak import dummy_fitness
from protocol.messages import (
    HEARTBEAT_SECONDS,
    Champion,
    Orders,
    Population,
    Refusal,
    TrialKey,
    TrialResult,
    TrialResults,
)
from protocol.plumbing.errors import InputError
from tests.fleet.world import JOB, status


@given(st.integers(1, 200), st.lists(st.integers(1, 40), min_size=1, max_size=6))
def test_a_deal_fills_arenas_evenly_and_gives_no_trial_twice(trials, arenas):
    offers = {str(agent): status(arenas=count) for agent, count in enumerate(arenas)}
    dealt = list(Leases(range(trials)).deal(offers, now=0))
    assert [trial for _, trial in dealt] == list(range(min(trials, sum(arenas))))
    held = Counter(agent for agent, _ in dealt)
    emptiest = min(held[agent] / offer.arenas for agent, offer in offers.items())
    assert all((held[agent] - 1) / offer.arenas <= emptiest for agent, offer in offers.items())


@given(st.lists(st.tuples(st.sampled_from(["deal", "lose", "finish"]), st.sampled_from("abc"))))
def test_no_trial_is_forgotten_or_dealt_after_it_is_settled(actions):
    deal, settled = Leases(range(10)), set()
    for step, (action, agent) in enumerate(actions):
        if action == "deal":
            dealt = deal.deal({agent: status(arenas=3)}, 3 * step)
            assert not settled & {trial for _, trial in dealt}
            assert len(deal.held_by(agent)) <= 3
        elif action == "lose":
            deal.release(agent)
        elif held := deal.held_by(agent):
            assert agent in deal.settle(held[0])
            settled.add(held[0])
    rest = [trial for _, trial in deal.deal({"heir": status(arenas=99)}, now=1e9)]
    assert sorted([*settled, *rest]) == list(range(10))


def test_the_agent_scores_the_chromosome_and_seed_that_the_learner_meant(world):
    world.add("steady")
    world.run_until(lambda: world.fleet.open)
    current = world.fleet.open
    world.run_until(lambda: world.events("round_done"))
    for index, trial in current.endings.items():
        live = dummy_fitness(
            current.round.chromosomes[index].astype(float), int(current.round.seeds[index])
        )
        assert (trial.fitness, trial.bias) == (live, live / current.round.sim_fitness[index])
    assert len(current.endings) == 8


def test_agents_that_join_in_mid_round_share_it(world):
    first = world.add("first", arenas=1, trial_seconds=20)
    world.run_until(lambda: first.arenas.trials)
    world.add("second", arenas=7, trial_seconds=20)
    world.run_until(lambda: world.events("round_done"), within=25)
    assert world.events("round_done")[0]["trials_by_agent"] == {"first": 1, "second": 7}


def test_an_agent_flies_the_champion_for_play_seconds_between_rounds(new_world):
    world = new_world(job=JOB.model_copy(update={"play_seconds": 30.0}))
    player = world.add("steady")
    world.run_until(lambda: world.events("round_done"))
    assert 30 <= world.run_until(lambda: player.arenas.trials) <= 32


@pytest.fixture
def lease(world):
    """A true result for the one trial that the agent "hand" holds."""
    world.run_until(lambda: world.fleet.open)
    (trial,) = world.tell("hand", status())[-1].trials
    bias = 2 / world.fleet.open.round.sim_fitness[trial]
    return TrialResult(key=TrialKey(round=1, trial=trial), fitness=2.0, bias=bias)


@pytest.mark.parametrize(
    ("sender", "run", "changes", "reason"),
    [
        ("hand", "other", {}, "another run"),
        ("hand", JOB.run, {"key": TrialKey(round=2, trial=0)}, "has not begun"),
        ("hand", JOB.run, {"key": TrialKey(round=1, trial=8)}, "never assigned"),
        ("stranger", JOB.run, {}, "never assigned"),
        ("hand", JOB.run, {"fitness": -1.0}, "impossible"),
        ("hand", JOB.run, {"fitness": 100.5}, "impossible"),
        ("hand", JOB.run, {"bias": 1e6}, "does not fit"),
    ],
)
def test_a_flawed_result_is_refused_and_logged_once(world, lease, sender, run, changes, reason):
    world.tell(sender, TrialResults(run=run, results=(lease.model_copy(update=changes),) * 100))
    (refusal,) = world.events("result_refused")
    assert reason in refusal["reason"]
    assert not world.kept()
    world.tell("hand", TrialResults(run=JOB.run, results=(lease,)))
    assert world.kept() == {(1, lease.key.trial): 2.0}


def test_the_first_result_for_a_trial_stands(world, lease):
    second = lease.model_copy(update={"fitness": 4.0, "bias": 2 * lease.bias})
    world.tell("hand", TrialResults(run=JOB.run, results=(lease, second, lease)))
    assert world.kept() == {(1, lease.key.trial): 2.0}


@pytest.mark.parametrize(
    ("learners", "agents", "reason"),
    [("", "abc", "built-in pilot"), ("abc", "", "its own copy"), ("abc", "abd", "differs")],
)
def test_an_agent_with_another_pilot_file_is_told_so(new_world, learners, agents, reason):
    world = new_world(job=JOB.model_copy(update={"fingerprint": learners}))
    (refusal,) = world.tell("hand", status(fingerprint=agents))
    assert reason in refusal.reason
    assert not world.fleet.membership.present
    with pytest.raises(InputError, match=reason):
        world.add("refused").agent.receive(refusal, 0)


def test_a_round_is_freed_as_it_closes(world):
    world.add("steady")
    world.run_until(world.kept)
    round_ = weakref.ref(world.fleet.open)
    world.run_until(lambda: world.fleet.rounds_done)
    assert round_() is None


def test_the_roll_has_a_limit(new_world):
    world = new_world(most_agents=2)
    replies = [(agent, it) for agent in "abca" for it in world.tell(agent, status())]
    assert [(agent, it.reason) for agent, it in replies if isinstance(it, Refusal)] == [
        ("c", "the learner has 2 agents already; for more, raise its `ulimit -Hn`")
    ]


def test_the_same_orders_go_again_only_for_a_heartbeat(world):
    def orders_in_reply():
        return sum(isinstance(it, Orders) for it in world.tell("hand", status()))

    assert [orders_in_reply(), orders_in_reply()] == [1, 0]
    world.now += HEARTBEAT_SECONDS
    assert orders_in_reply() == 1


def test_a_trial_that_breaks_off_is_played_again(new_world):
    world, expected = new_world(), new_world()
    expected.add("steady")
    arenas = world.add("unlucky").arenas
    poll, spoiled = arenas.poll, set()

    def spoil_first_attempts(now):
        ended = [it if it.key in spoiled else Ended(it.key, None) for it in poll(now)]
        spoiled.update(it.key for it in ended)
        return ended

    arenas.poll = spoil_first_attempts
    assert world.finish() == expected.finish()
    assert not world.events("trial_failed")


def test_an_agent_refuses_chromosomes_of_the_wrong_size(world):
    player = world.add("careful")
    world.run_until(lambda: player.arenas.trials)
    wrong = Champion(id="x", round=0, chromosome=b"123")
    for message in (
        Population(run=JOB.run, round=9, first=0, chromosomes=b"1", sim_fitness=(1.0,), seeds=(1,)),
        Orders(run=JOB.run, sequence=(10**9, 1, 1), rounds_done=8, trials=(0,), champion=wrong),
    ):
        player.inbox.append(message)
        world.run_for(6)
    assert len(world.events("message_refused")) == 2
    world.finish()
