import json
from dataclasses import astuple

import pytest

from agent.xpilot.server import find_xpilots
from palpilot import api
from tests.processes import palpilot


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [("sel", "idle", "a"), ("idle", "sel", "b"), ("sel", "sel", None)],
)
def test_the_better_pilot_wins_from_either_side(first, second, winner):
    score = api.duel(first, second, trials=200, threads=1)
    assert score.winner == winner


def test_a_pilot_has_no_lead_over_itself():
    score = api.duel("ace", "ace", trials=20, threads=1)
    assert (score.lead.mean, score.winner, score.fitness) == (0, None, score.b.fitness)


@pytest.mark.parametrize(
    ("first", "second", "given", "mirrored"),
    [
        ("expert", "sel", {}, {}),
        ("rules", "sel", {}, {}),  # which has a map and a fitness of its own
        ("expert", "sel", {"lag": 2, "ships": 2}, {"enemy.lag": 2, "enemies": 2}),
    ],
)
def test_the_order_of_the_pilots_changes_nothing(first, second, given, mirrored):
    forth = api.duel(first, second, trials=10, threads=1, sim=given)
    back = api.duel(second, first, trials=10, threads=1, sim=mirrored)
    assert forth.lead.mean
    assert forth.lead == pytest.approx((-back.lead.mean, -back.lead.high, -back.lead.low))
    assert (forth.fitness, forth.kills, forth.deaths) == astuple(back.b)
    assert astuple(forth.b) == (back.fitness, back.kills, back.deaths)


@pytest.mark.skipif(not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH")
def test_on_a_real_server_a_handicap_stays_with_its_pilot():
    real = {"live": {"enemy.turn_limit": 0}, "live_arena": "xpilot", "trial_seconds": 60}
    score = api.duel("sel", "sel", trials=6, **real)
    assert score.lead.mean > 0
    assert score.b.fitness.mean < score.fitness.mean


def test_the_command_gives_both_sides():
    printed = json.loads(palpilot("duel", "idle", "sel", "--trials", 20, "--json").stdout)
    score = api.duel("idle", "sel", trials=20)
    mean, *interval = score.b.fitness
    expected = {"fitness": mean, "fitness_ci": interval, "kills": score.b.kills}
    assert printed["b"] == expected | {"deaths": score.b.deaths}
    assert (printed["winner"], printed["fitness"]) == ("b", score.fitness.mean)
    assert "sel wins" in palpilot("duel", "idle", "sel", "--trials", 20).stdout


@pytest.mark.slow
def test_a_duel_with_a_bot_is_the_same_in_several_processes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bot = "import libpyAI as ai\nai.start(lambda: (ai.turnLeft(1), ai.fireShot(), 1 / 0))"
    (tmp_path / "spin.py").write_text(bot)
    one, two = (api.duel("sel", "spin.py", 20, threads=it, trial_seconds=5) for it in (1, 2))
    assert one == two
    assert sum(one.exceptions.values()) > 20
