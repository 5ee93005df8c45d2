"""`palpilot bench`, at sizes that are too small to trust. No test here depends on a time."""

import re

import pytest

from palpilot.bench import games, probes, suite, week
from palpilot.runs.status import read_status
from tests.processes import refused

SMALL = {"seconds": 0.01, "count": 4, "trials": 2, "generations": 2}


@pytest.fixture(autouse=True)
def _small_and_in_this_process(monkeypatch):
    def probe(name, env=None, **arguments):
        return probes.PROBES[name](**{key: SMALL.get(key, it) for key, it in arguments.items()})

    monkeypatch.setattr(suite, "_probe", probe)


def test_the_arenas_lines_have_every_case_and_the_threads_agree():
    text = "\n".join(suite.arena_lines("bar"))
    assert len(re.findall(r"million, \d+\.\d\d of box", text)) == 5
    assert "on bar: " in text
    assert "one thread; the same results" in text


def test_results_that_differ_are_called_out(monkeypatch):
    def unsteady(count, threads):
        return games.whole_trials(count, threads) | {"total_fitness": next(totals)}

    totals = iter(range(3))
    monkeypatch.setitem(probes.PROBES, "whole_trials", unsteady)
    monkeypatch.setitem(probes.PROBES, "variants", lambda **_: {"box": 1.0})
    assert "one thread; DIFFERENT RESULTS" in "\n".join(suite.arena_lines("box"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (suite.ship_lines, 6),
        (suite.net_lines, 3),
        (suite.tournament_lines, 1),
        (suite.class_lines, 2),
        (suite.learner_lines, 2),
        (suite.generation_lines, 3),
        (suite.fit_lines, 4),
    ],
)
def test_each_part_gives_its_figures(lines, count, monkeypatch):
    monkeypatch.setattr(suite, "CLASS_SIZE", 3)
    figures = [float(re.search(r": ([\d,.]+)", it)[1].replace(",", "")) for it in lines()]
    assert len(figures) == count
    assert min(figures) > 0


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "generation"), [("paper", 45), ("strong", 4500)])
def test_a_made_up_run_can_be_read_shown_and_resumed(tmp_path, preset, generation):
    week.long_run(str(tmp_path), preset, rounds=3)
    assert week.page(str(tmp_path)).keys() == {"first_load", "refresh", "replay"}
    week.resume(str(tmp_path))
    status = read_status(tmp_path)
    assert (status["generation"], status["live_trials"]) == (generation, 3 * 64)
    assert status["champion"]["round"] == 3


def test_a_missing_map_is_refused_before_anything_is_measured():
    assert "nowhere.xp" in refused("bench", "--map", "nowhere.xp")
