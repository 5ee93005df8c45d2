import numpy as np
import pytest

from learner.methods.adaptive.fitting import MisfitScorer, Sample, confirmed
from learner.plan import Plan
from learner.rounds import FailureLog
from palpilot.settings import Settings
from palpilot.tasks.base import load_task, new_run
from palpilot.tasks.beliefs import beliefs
from tests.learner import toys
from tests.learner.toys import GENOME, Target, play_round, play_run

SEEDS = pytest.mark.parametrize("seed", range(4))


def adapt(live_in_round, seed, simulator=None):
    return play_run(
        simulator or Target(), live_in_round, method="adaptive", generations=60, seed=seed
    )


@SEEDS
def test_it_finds_the_live_conditions_and_evolves_for_them(seed):
    run, updates = adapt(lambda _: Target(aim=0.8, wind="gusty"), seed)
    assert updates[0].model == updates[-1].model == {"aim": 0.8, "wind": "gusty"}
    assert not any(update.notes.conditions_changed for update in updates)
    assert run.champion.mean() == pytest.approx(0.8, abs=0.07)


@SEEDS
def test_with_no_gap_it_leaves_the_model_and_the_biases_alone(seed):
    _, updates = adapt(lambda _: Target(), seed)
    assert all(update.model == {} for update in updates)
    assert all(update.notes.heritability == 0 for update in updates)


@SEEDS
def test_it_notices_a_change_in_the_round_that_shows_it(seed):
    _, updates = adapt(lambda round_: Target(aim=0.8 if round_ >= 3 else 0.5), seed)
    assert [update.notes.conditions_changed for update in updates] == [0, 0, 1, 0]
    assert [update.model["aim"] for update in updates] == [0.5, 0.5, 0.8, 0.8]


def test_biases_carry_what_no_knob_can_express():
    run, updates = play_run(
        Target(), lambda _: Target(hidden=300), method="adaptive", generations=1, interval=1
    )
    favoured = run.generation.chromosomes[:, 0] == 1
    assert updates[0].notes.heritability > 0.5
    assert updates[0].biases[favoured].mean() > 2 * updates[0].biases[~favoured].mean()
    assert run.champion[0] == 1


def test_a_change_that_fails_on_held_out_trials_is_dropped():
    rng, toy = np.random.default_rng(0), Target()
    chromosomes = GENOME.decode(rng.integers(2, size=(32, 32), dtype=np.uint8))
    live = Target(wind="gusty").score(chromosomes, np.arange(32), {})
    sample = Sample(
        chromosomes,
        np.full(32, "toy"),
        np.full(32, ""),
        tuple(live),
        np.column_stack([*live.values()]),
    )
    fitted = {"aim": 0.6, "wind": "gusty", "paint": 3}
    assert confirmed({}, fitted, toy.knobs, MisfitScorer(sample, toy, {}, {}, rng)) == {
        "wind": "gusty"
    }


@SEEDS
def test_it_fits_what_unlike_agents_share_and_not_their_average(seed):
    fleet = [Target(wind="gusty"), Target(wind="gusty", aim=0.9)]
    run = toys.new_run(Target(), method="adaptive", interval=1, seed=seed)
    run.evolve()
    assert play_round(run, *fleet).model == {"wind": "gusty"}


def test_a_round_stays_within_its_budget_of_simulated_trials():
    toy = Target()
    _, updates = adapt(lambda _: Target(aim=0.75, offset=500), 0, toy)
    assert toy.trials - 60 * 64 * 4 <= len(updates) * Plan().fit_trials


def test_it_discovers_lag_and_damage_in_the_real_arena():
    settings = Settings(method="adaptive", interval=3, sim_trials=1, live={"lag": 2, "power": 30})
    task = load_task(settings)
    run = new_run(settings, task, task.simulator(1))
    for _ in range(3):
        run.evolve()
    update = play_round(run, task.unpaced_live(1, 1, FailureLog()))
    model = update.model
    assert model == {"lag": 2, "power": 30, "senses": "client"}
    assert "lag about 2 frames" in beliefs(model, update.notes, xpilot=True)


def test_an_opponents_name_in_capitals_has_the_same_knobs():
    plain, capitals = (load_task(Settings(sim={"opponent": it})) for it in ("sel", "SEL"))
    assert capitals.simulator(1).knobs == plain.simulator(1).knobs
