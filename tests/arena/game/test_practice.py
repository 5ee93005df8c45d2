import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.practice import practise
from arena.game.setups import Setup
from arena.pilots.loading import load_flyer, load_net
from arena.pilots.net.layout import INPUT_COUNT
from arena.pilots.net.network import Outputs, add_slopes, outputs_of, places_of_slopes

NET, WEIGHTS = load_net(16), load_flyer("ace1").values


def test_back_propagation_agrees_with_finite_differences():
    rng, by = np.random.default_rng(0), Outputs(0.5, -1.0, 2.0)
    genes, memory = (np.zeros(1, layout) for layout in NET.layouts)
    values, inputs = genes.view(float), memory["inputs"][0]
    values[:], inputs[:] = rng.normal(size=len(values)), rng.normal(size=INPUT_COUNT)

    def total(place, change):
        values[place] += change
        outputs = outputs_of(inputs, genes[0], memory[0])
        values[place] -= change
        return np.dot(outputs, by)

    expected = [(total(place, 1e-6) - total(place, -1e-6)) / 2e-6 for place in range(len(values))]
    places = places_of_slopes(len(values))
    slopes = np.zeros(places.max() + 1, np.float32)
    total(0, 0)
    add_slopes(inputs, genes[0], memory[0], by, slopes)
    assert slopes[places] == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize("conditions", [{}, {"ships": 2, "jitter": 1}])
def test_a_trial_of_practice_depends_on_its_seed_alone(conditions):
    setup, seeds = Setup(NET, Conditions(senses="client", **conditions), Rules()), np.arange(6)
    rows = np.tile(WEIGHTS, (6, 1))
    measures, slopes = practise(setup, rows, seeds, 10_000, threads=1)
    backward, its_slopes = practise(setup, rows, seeds[::-1], 10_000, threads=3)
    assert measures["fitness"].tolist() == backward["fitness"][::-1].tolist()
    assert slopes.tolist() == its_slopes[::-1].tolist()
    assert len(np.unique(slopes[:, 0])) == 6
