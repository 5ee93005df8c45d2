import json

import pytest

from palpilot import api
from tests.processes import palpilot


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [("sel", "idle", "a"), ("idle", "sel", "b"), ("sel", "sel", None)],
)
def test_the_better_pilot_wins_from_either_side(first, second, winner):
    score = api.duel(first, second, trials=200, threads=1)
    assert score.winner == winner
    assert score.kills <= score.b.deaths
    assert score.b.kills <= score.deaths
    lead = score.kills - score.deaths - score.b.kills + score.b.deaths
    assert score.lead.mean == pytest.approx(lead)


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
