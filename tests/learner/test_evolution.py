import numpy as np
import pytest

from learner.optimisers import ga
from learner.optimisers.ga import coin_flips, cross, roulette
from learner.plan import Plan
from learner.rounds import LiveTrial, RoundOutcome
from learner.run import Step
from learner.simulator import Simulator
from protocol.bias import Biasing
from protocol.genes import GeneTable, bits, gene
from protocol.genomes import BitGenome
from tests.learner.toys import GENOME, Target, new_run, play_round, play_run


class Scripted(Simulator):
    def __init__(self, *generations):
        self._generations = iter(generations)

    def score(self, chromosomes, seeds, model):
        return {"fitness": np.array(next(self._generations), float)}


def conclude(run, live):
    round_ = run.open_round()
    pairs = zip(live, round_.sim_fitness, strict=True)
    trials = [LiveTrial("a", it, Biasing.RATIO.between(it, sim), {}) for it, sim in pairs]
    run.conclude(RoundOutcome(round_, trials))


def test_fitness_biasing_with_numbers_worked_by_hand(monkeypatch):
    merits, parents = [], iter([[0, 1, 2, 3], [1, 2, 3, 3]] * 3)

    def scripted_roulette(merit, rng):
        merits.append(merit.tolist())
        return np.array(next(parents))

    monkeypatch.setattr(ga, "roulette", scripted_roulette)
    simulated = Scripted([1, 1, 1, 1], [100, 200, 0, 50], [10, 20, 30, 40], [8, 8, 8, 8])
    run = new_run(simulated, population=4, interval=2, sim_trials=1)
    assert run.evolve().biases.tolist() == [1, 1, 1, 1]
    second = run.evolve()

    # Division: 50/100, 600/200, 1 where the simulated fitness is 0, and 0/50.
    conclude(run, live=[50, 600, 700, 0])
    assert run.generation.biases.tolist() == [0.5, 3, 1, 0]
    assert np.array_equal(run.champion, second.chromosomes[2])

    # Selection is by fitness times bias. A child's bias is the mean of its parents'.
    assert run.evolve().biases.tolist() == [1.75, 2, 0.5, 0]
    assert merits[-1] == [50, 600, 0, 0]
    assert run.evolve().biases.tolist() == [1.875, 1.25, 0.25, 0]
    assert merits[-1] == [17.5, 40, 15, 0]

    # Agents get unbiased fitness, and their biases overwrite the old instead of multiplying them.
    assert run.open_round().sim_fitness.tolist() == [8, 8, 8, 8]
    conclude(run, live=[16, 4, 8, 24])
    assert run.generation.biases.tolist() == [2, 0.5, 1, 3]


def test_the_default_run_has_seven_rounds_and_then_closes():
    run, steps = new_run(Target(), population=4), []
    while (step := run.next_step) is not Step.DONE:
        if step is Step.EVOLVE:
            run.evolve()
        else:
            steps.append((step, run.generation.number))
            play_round(run, Target())
    assert steps == [(Step.ROUND, number) for number in range(15, 106, 15)] + [(Step.CLOSE, 115)]


def test_roulette_is_proportional_and_survives_all_zeros():
    rng = np.random.default_rng(0)
    picks = roulette(np.tile([0.0, 1.0, 3.0], 4000), rng) % 3
    assert np.bincount(picks) / len(picks) == pytest.approx([0, 0.25, 0.75], abs=0.015)
    assert len(set(roulette(np.zeros(100), rng))) > 50


def test_half_of_the_children_keep_whole_genes_and_one_bit_in_300_flips():
    rng, zeros = np.random.default_rng(0), np.zeros((4000, 32), np.uint8)
    children = cross(zeros, zeros + 1, GENOME.widths, 0.5, rng)
    whole = (children.reshape(-1, 8, 4).std(axis=2) == 0).all(axis=1)
    assert (whole.mean(), children.mean()) == pytest.approx((0.5, 0.5), abs=0.025)
    assert coin_flips(zeros.shape, Plan().mutation, rng).mean() == pytest.approx(1 / 300, rel=0.15)


@pytest.mark.parametrize(
    ("biasing", "offset", "plan"),
    [
        (Biasing.RATIO, 0, {}),
        (Biasing.DIFFERENCE, -1000, {}),
        (Biasing.RATIO, 0, {"selection": "tournament"}),
    ],
)
def test_evolution_solves_a_toy(biasing, offset, plan):
    toy = Target(aim=1.0, offset=offset)
    run, _ = play_run(toy, lambda _: toy, biasing, generations=60, **plan)
    assert run.generation.chromosomes.mean() > 0.85


def test_genes_decode_from_low_to_high():
    class Genes:
        angle = gene(-10, 11, bits=3)
        flags = bits(2, count=2)

    genes = GeneTable.of(Genes)
    values = BitGenome(genes).decode(np.array([[1, 1, 0, 0, 1, 1, 0], [0] * 7, [1] * 7], np.uint8))
    assert values.tolist() == [[8, 1, 2], [-10, 0, 0], [11, 3, 3]]
    assert genes.named(values[0]) == {"angle": 8, "flags": [1, 2]}
