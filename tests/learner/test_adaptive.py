import pytest

from learner.plan import Plan
from palpilot.settings import Settings
from palpilot.tasks.base import load_task
from tests.learner import toys
from tests.learner.toys import Target, play_round, play_run

SEEDS = pytest.mark.parametrize("seed", range(4))


def adapt(live_in_round, seed, simulator=None):
    return play_run(
        simulator or Target(), live_in_round, method="adaptive", generations=60, seed=seed
    )


@SEEDS
def test_it_finds_the_live_conditions_and_evolves_for_them(seed):
    run, updates = adapt(lambda _: Target(aim=0.8, wind="gusty"), seed)
    assert updates[0].model == updates[-1].model == {"aim": 0.8, "wind": "gusty"}
    assert not any(update.notes["conditions_changed"] for update in updates)
    assert run.champion.mean() == pytest.approx(0.8, abs=0.07)


@SEEDS
def test_with_no_gap_it_leaves_the_model_and_the_biases_alone(seed):
    _, updates = adapt(lambda _: Target(), seed)
    assert all(update.model == {} for update in updates)
    assert all(update.notes["heritability"] == 0 for update in updates)


@SEEDS
def test_it_notices_a_change_in_the_round_that_shows_it(seed):
    _, updates = adapt(lambda round_: Target(aim=0.8 if round_ >= 3 else 0.5), seed)
    assert [update.notes["conditions_changed"] for update in updates] == [0, 0, 1, 0]
    assert [update.model["aim"] for update in updates] == [0.5, 0.5, 0.8, 0.8]


def test_biases_carry_what_no_knob_can_express():
    run, updates = play_run(
        Target(), lambda _: Target(hidden=300), method="adaptive", generations=1, interval=1
    )
    favoured = run.generation.chromosomes[:, 0] == 1
    assert updates[0].notes["heritability"] > 0.5
    assert updates[0].biases[favoured].mean() > 2 * updates[0].biases[~favoured].mean()
    assert run.champion[0] == 1


@SEEDS
def test_unlike_agents_get_a_model_each(seed):
    fleet = [Target(wind="gusty"), Target(wind="gusty", aim=0.9)]
    run = toys.new_run(Target(), method="adaptive", interval=1, seed=seed)
    run.evolve()
    play_round(run, *fleet)
    models = [run.group_of(agent).model for agent in ("toy-0", "toy-1")]
    assert models == [{"wind": "gusty"}, {"aim": 0.9, "wind": "gusty"}]


def test_a_round_stays_within_its_budget_of_simulated_trials():
    toy = Target()
    _, updates = adapt(lambda _: Target(aim=0.75, offset=500), 0, toy)
    assert toy.trials - 60 * 64 * 4 <= len(updates) * Plan().fit_trials


def test_an_opponents_name_in_capitals_has_the_same_knobs():
    plain, capitals = (load_task(Settings(sim={"opponent": it})) for it in ("sel", "SEL"))
    assert capitals.simulator(1).knobs == plain.simulator(1).knobs
