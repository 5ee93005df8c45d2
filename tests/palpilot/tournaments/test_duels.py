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
