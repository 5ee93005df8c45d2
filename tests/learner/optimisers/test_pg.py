import numpy as np
import pytest

from palpilot import api
from palpilot.settings import validated
from palpilot.tasks.base import load_task, new_run
from protocol.plumbing.errors import InputError


def strong_run(threads=1, **given):
    settings = validated({"preset": "strong"} | given).with_presets()
    task = load_task(settings)
    return new_run(settings, task, task.simulator(threads))


def fitness_of(run):
    return api.evaluate([run.genome.decode(run.champion)], 100, preset="strong", seed=1)[0]


def test_twenty_generations_make_a_new_network_far_better_than_sel():
    run = strong_run()
    for _ in range(20):
        run.evolve()
    assert fitness_of(run) > 12_000  # `es` reaches that in some 200


def test_it_resumes_exactly_without_its_start_on_any_number_of_threads():
    given = {"population": 24, "sim": {"opponent": ["sel", "ace1"]}}
    first, second = strong_run(start="ace1", **given), strong_run(3, imitate="none", **given)
    first.evolve()
    second.restore(first.checkpoint(), ())
    for _ in range(2):
        assert first.evolve().fitness.tolist() == second.evolve().fitness.tolist()
    assert first.champion.tolist() == second.champion.tolist()
    assert len(np.unique(first.generation.chromosomes, axis=0)) == 3  # a step for 8 trials


@pytest.mark.parametrize(
    ("given", "optimiser"),
    [
        ({}, "pg"),
        ({"pilot": "Net32", "fitness": "Combat"}, "pg"),
        ({"pilot": "expert"}, "es"),
        ({"fitness": "survival"}, "es"),
        ({"method": "paper"}, "es"),
        ({"step_size": 0.01}, "es"),
        ({"task": "robot.py"}, "es"),
        ({"optimiser": "es"}, "es"),
        ({"preset": "paper", "pilot": "net"}, "ga"),
    ],
)
def test_the_preset_takes_it_wherever_it_can_serve(given, optimiser):
    assert validated({"preset": "strong"} | given).with_presets().optimiser == optimiser


@pytest.mark.parametrize("given", [{"pilot": "expert"}, {"fitness": "survival"}])
def test_it_is_refused_where_there_are_no_slopes(given):
    with pytest.raises(InputError, match="pg is for the pilot net, under the fitness combat"):
        strong_run(optimiser="pg", **given)


def test_a_stored_study_keeps_the_optimiser_that_the_preset_once_had(tmp_path):
    study = {"preset": "strong", "methods": ["sim-only"], "start": "ace1", "trial_seconds": 5}
    study |= {"generations": 1, "population": 4, "round_size": 2, "champion_games": 2, "threads": 1}
    (first,) = api.study(study | {"optimiser": "es", "seeds": 1}, tmp_path).runs
    again, _ = api.study(study | {"seeds": 2}, tmp_path).runs
    assert again == first
    assert '"pg"' not in (tmp_path / "study.json").read_text()
