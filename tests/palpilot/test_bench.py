"""`palpilot bench`, at sizes that are too small to trust. No test here depends on a time."""

import re
from pkgutil import resolve_name

import pytest

from palpilot.bench import PARTS, games, learning, week
from palpilot.logs import logging_to
from palpilot.runs.status import read_status
from tests.processes import refused


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(games, "SECONDS", 0.01)
    monkeypatch.setattr(games, "TRIALS", 40)
    monkeypatch.setattr(games, "CLASS_SIZE", 3)
    monkeypatch.setattr(games, "afresh", lambda *_, **env: games.whole_trials(1, 1))
    monkeypatch.setattr(learning, "GENERATIONS", 3)


def test_every_part_is_a_function():
    assert all(callable(resolve_name(f"palpilot.bench.{part}")) for part in PARTS.values())


def test_the_arenas_lines_have_every_case_and_the_threads_agree(capsys):
    games.arena("bar")
    text = capsys.readouterr().out
    assert len(re.findall(r"million, \d+\.\d\d of box", text)) == 5
    assert "on bar: " in text
    assert "one thread; the same results" in text


def test_results_that_differ_are_called_out(monkeypatch, capsys):
    def unsteady(count, threads):
        return steady(count, threads) | {"total": next(totals)}

    steady, totals = games.whole_trials, iter(range(3))
    monkeypatch.setattr(games, "whole_trials", unsteady)
    monkeypatch.setattr(games, "_rates", lambda _: {"box": 1.0})
    games.arena("box")
    assert "one thread; DIFFERENT RESULTS" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "count"),
    [
        (games.ships, 6),
        (games.networks, 3),
        (games.tournament, 1),
        (games.class_tournament, 2),
        (learning.learner, 2),
        (learning.generation, 3),
        (learning.fit, 3),
    ],
)
def test_each_part_gives_its_figures(part, count, capsys):
    with logging_to(None):
        part()
    lines = capsys.readouterr().out.splitlines()
    figures = [float(re.search(r": ([\d,.]+)", line)[1].replace(",", "")) for line in lines]
    assert len(figures) == count
    assert min(figures) > 0


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "generation"), [("paper", 45), ("strong", 4500)])
def test_a_made_up_run_can_be_read_shown_and_resumed(tmp_path, preset, generation):
    week.long_run(tmp_path, preset, rounds=3)
    assert week.page(tmp_path).keys() == {
        "the page's first load",
        "the page's refresh",
        "a replay on the page",
    }
    week.resume(tmp_path)
    status = read_status(tmp_path)
    assert (status["generation"], status["live_trials"]) == (generation, 3 * 64)
    assert status["champion"]["round"] == 3


def test_a_missing_map_is_refused_before_anything_is_measured():
    assert "nowhere.xp" in refused("bench", "--map", "nowhere.xp")
