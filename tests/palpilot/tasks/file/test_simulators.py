"""Batches of a task file's trials, in real worker processes."""

import numpy as np
import pytest

from learner.rounds import FailureLog
from protocol.plumbing.errors import InputError
from tests.palpilot.tasks.file.files import load, notes


def test_a_batch_keeps_its_order_over_several_workers(tmp_path):
    text = """
        def simulate(genes, conditions, seed):
            return {"fitness": genes.x + seed, "odd": seed if seed % 2 else np.nan}
        """
    simulator = load(tmp_path, text).simulator(2)
    for size in (1, 25):
        values, seeds = np.linspace(0, 9, size)[:, None], np.arange(size) + 1
        measures = simulator.score(values, seeds, {})
        np.testing.assert_array_equal(measures["fitness"], values[:, 0] + seeds)
        np.testing.assert_array_equal(measures["odd"], np.where(seeds % 2, seeds, np.nan))


def test_the_time_limit_is_for_each_simulated_trial_and_not_for_the_batch(tmp_path):
    text = """
        SIMULATE_SECONDS = 0.6
        def simulate(genes, conditions, seed):
            time.sleep(genes.x)
            return 1
        """
    simulator = load(tmp_path, text).simulator(1)
    assert simulator.score(np.full((20, 1), 0.05), np.arange(20), {})["fitness"].sum() == 20
    with pytest.raises(InputError, match=r"simulate outlasted SIMULATE_SECONDS = 0\.6"):
        simulator.score(np.array([[9.0]]), np.arange(1), {})


def test_a_study_plays_each_failing_trial_once(tmp_path):
    text = """
        TRIAL_SECONDS = 0.6
        def veto(genes, conditions):
            return genes.x == 4 and "too high"
        def live_trial(genes, conditions, seed):
            note(seed)
            try:
                return eval(["7", "1 / 0", "os._exit(3)", "time.sleep(99)"][seed])
            finally:
                note("motors off")
        """
    live = load(tmp_path, text).unpaced_live(1, 1, failures := FailureLog())
    seeds = np.array([1, 2, 3, 4, 0])
    fitness = live.score(seeds[:, None].astype(float), seeds, {})["fitness"]
    np.testing.assert_array_equal(fitness, [np.nan] * 4 + [7])
    assert notes(tmp_path) == ["1", "motors off", "2", "3", "motors off", "0", "motors off"]
    causes = ["ZeroDivisionError", "ended with code 3", "outlasted TRIAL_SECONDS", "too high"]
    assert [np.frombuffer(genes).item() for genes in failures.set_aside] == [1, 2, 3, 4]
    for cause, found in zip(
        causes, (end.cause for end in failures.set_aside.values()), strict=True
    ):
        assert cause in found
