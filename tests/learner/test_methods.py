"""The contract of every method, the champion's contest, and simulators that mix conditions."""

import tracemalloc
from collections import Counter
from functools import partial

import numpy as np
import pytest

from learner.methods.biases import as_in_the_paper, by_likeness, uncorrected
from learner.methods.contest import decide
from learner.optimisers.ga import GeneticAlgorithm
from learner.plan import Plan, draw_seeds
from learner.rounds import LiveTrial, RoundResults, Update, make_round
from learner.run import Run
from learner.simulator import Randomised, Simulator, fitness_table
from palpilot.tasks.beliefs import UNEXPLAINED, beliefs
from protocol.bias import Biasing
from protocol.genes import GeneTable, gene
from protocol.genomes import BitGenome, RealGenome
from tests.learner.toys import GENOME, Target, new_run, play_round, play_run


@pytest.mark.parametrize("method", [as_in_the_paper, uncorrected])
@pytest.mark.parametrize("biasing", Biasing)
@pytest.mark.parametrize("trials", [1, 3, 40])
def test_a_method_is_a_pure_function_of_its_round(method, biasing, trials):
    chromosomes = np.random.default_rng(0).integers(2, size=(trials, GENOME.bits), dtype=np.uint8)
    values, seeds = GENOME.decode(chromosomes), np.arange(trials)
    simulated, live = (it.score(values, seeds, {})["fitness"] for it in (Target(), Target(aim=0.6)))
    played = [
        LiveTrial("a", it, biasing.between(it, sim), {})
        for it, sim in zip(live, simulated, strict=True)
    ]
    results = RoundResults(make_round(Plan(), 1, 15, chromosomes, simulated), played)
    first = method(results, biasing)
    np.testing.assert_equal(vars(method(results, biasing)), vars(first))
    assert first.biases.shape == (trials,)
    assert np.isfinite(first.biases).all()
    assert (chromosomes == first.champion).all(axis=1).any()


def test_a_chromosome_without_parents_takes_the_bias_of_the_most_like():
    tested, biases = np.array([[0, 0], [1, 0], [0, 1]], np.float32), np.array([1.0, 2, 3])
    assert by_likeness(np.array([[0.1, 0.8], [0.7, 0.2]]), tested, biases).tolist() == [3, 2]


ONE_GENE = RealGenome(GeneTable({"x": gene(0, 1)}))


def scorer(simulator):
    return partial(fitness_table, simulator, ONE_GENE.decode, model={})


class Noisy(Simulator):
    def __init__(self, fitness, noise):
        self.fitness, self.noise = fitness, noise

    def score(self, values, seeds, model):
        noise = np.random.default_rng([*seeds, int(1000 * values[0, 0])]).normal(size=len(seeds))
        return {"fitness": np.array(self.fitness)[values[:, 0].astype(int)] + self.noise * noise}


def share_won_by_challenger(simulated, live):
    """Each holds the champion's fitness, then the challenger's. One trial's noise is 30."""
    pilots, wins = np.array([[0], [1]], np.float32), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        round_ = make_round(Plan(), 1, 1, np.repeat(pilots, 24, axis=0), np.zeros(48))
        trials = [LiveTrial("a", it, 1, {}) for it in np.repeat(live, 24) + rng.normal(0, 30, 48)]
        update = Update(np.ones(48), pilots[1])
        score = scorer(Noisy(simulated, 30))
        won = decide(update, pilots[0], RoundResults(round_, trials), ONE_GENE, score, rng)
        assert won.runner_up[0] == 1 - won.champion[0]
        wins.append(won.champion[0])
    return np.mean(wins)


@pytest.mark.parametrize(
    ("simulated", "live", "least", "most"),
    [
        pytest.param((100, 100), (100, 100), 0, 0.25, id="an equal seldom wins"),
        pytest.param((100, 88), (100, 88), 0, 0.02, id="a worse one loses"),
        pytest.param((100, 112), (100, 112), 0.9, 1, id="a better one wins"),
        pytest.param((100, 300), (100, 70), 0, 0, id="one that exploits the simulator loses"),
        pytest.param((300, 100), (70, 100), 0.95, 1, id="such a champion does not stay"),
    ],
)
def test_the_contest(simulated, live, least, most):
    assert least <= share_won_by_challenger(simulated, live) <= most


def test_the_luckiest_of_many_samples_does_not_become_champion():
    class Even(Simulator):
        def score(self, values, seeds, model):
            return {"fitness": np.full(len(seeds), 100.0) + seeds % 3}

    pilots = np.vstack([np.zeros((24, 1)), np.arange(1, 41)[:, None] / 40]).astype(np.float32)
    live = [100 + number % 3 for number in range(63)] + [500]
    round_ = make_round(Plan(), 1, 1, pilots, np.zeros(64))
    results = RoundResults(round_, [LiveTrial("a", it, 1, {}) for it in live])
    update, rng = Update(np.ones(64), pilots[-1]), np.random.default_rng(0)
    won = decide(update, pilots[0], results, ONE_GENE, scorer(Even()), rng)
    assert (won.champion[0], won.runner_up[0]) == (0, 1)


def test_a_round_has_its_own_size_and_tests_the_champion_again():
    run, updates = play_run(
        Target(), lambda _: Target(), champion="contest", round_size=40, generations=20
    )
    assert len(updates) == 2  # at generation 15, and at the last
    run.plan = run.plan.model_copy(update={"generations": 21})
    run.evolve()
    counts = Counter(map(run.id_of, run.open_round().chromosomes))
    assert counts.total() == 40
    assert counts[run.id_of(run.champion)] >= 10


def test_a_belief_is_shown_only_if_it_explains_live_play():
    for offset, expected in ((0, "wind about gusty"), (400, UNEXPLAINED)):
        run = new_run(Target(), method="adaptive", interval=1)
        run.evolve()
        update = play_round(run, Target(wind="gusty", offset=offset))
        words = beliefs(update.model, update.notes, xpilot=False)
        assert {"wind about gusty", UNEXPLAINED} & {*words} == {expected}


class Echo(Simulator):
    knobs = {}

    def score(self, values, seeds, model):
        return {"fitness": values[:, 0]} | {
            key: np.full(len(seeds), it) for key, it in model.items()
        }


def test_each_trial_draws_its_conditions_evenly_by_its_seed_alone():
    mix = Randomised(Echo(), {"lag": [0, 1], "power": [10, 20], "gain": [1, 2]})
    seeds, values = draw_seeds(np.random.default_rng(0), 4000), np.arange(4000.0)[:, None]
    met = mix.score(values, seeds, {"gain": 7})
    assert (met["fitness"] == values[:, 0]).all()
    assert set(met["gain"]) == {7}
    pairs = Counter(zip(met["lag"], met["power"], strict=True))
    assert list(pairs.values()) == pytest.approx([1000] * 4, rel=0.1)
    assert (mix.score(values[:50], seeds[:50], {})["lag"] == met["lag"][:50]).all()


@pytest.mark.slow
def test_memory_follows_the_populations_own_size():
    genome = BitGenome(GeneTable({"x": gene(0, 1, bits=8, count=2000)}))
    plan = Plan(population=2000, sim_trials=8)
    optimiser = GeneticAlgorithm(genome, plan, None)
    run = Run(plan, genome, optimiser, Biasing.RATIO, Echo())
    tracemalloc.start()
    run.evolve(), run.evolve()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * run.generation.chromosomes.nbytes
