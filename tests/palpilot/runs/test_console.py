"""What a person reads in the log."""

from datetime import UTC, datetime

import numpy as np
import pytest
from structlog.testing import capture_logs

from learner.service.reporting import far_behind
from palpilot.logs import ConsoleLog, sentence
from tests.fleet.world import World


def stamped(event, seconds=0):
    timestamp = datetime.fromtimestamp(seconds, UTC).isoformat()
    return {"role": "learner", "level": "info", "timestamp": timestamp} | event


def test_a_round_is_told_beside_the_last_and_the_first(tmp_path):
    with capture_logs() as logs:
        world = World(tmp_path, logs, generations=6)
        world.add("solo", arenas=1, trial_seconds=3)
        world.finish()
        world.kill_learner()
    said = {event["event"]: sentence(event) for event in logs}
    first, second, third = (event["live_mean"] for event in world.events("round_done"))
    expected = f"round 3: live fitness {third:.2f} (last round {second:.2f}, first {first:.2f}, "
    assert said["round_done"].startswith(expected)
    assert "of 8 trials on solo, about" in sentence(world.events("round_progress")[0])
    turns = [it["event"] for it in logs if it["event"] in ("playing_trials", "waiting_for_trials")]
    assert turns[:7] == ["playing_trials", "waiting_for_trials"] * 3 + ["playing_trials"]


@pytest.mark.parametrize(("arenas", "warned"), [(1, [1]), (8, [])])
def test_a_round_of_over_ten_minutes_says_so_once_at_its_start(tmp_path, arenas, warned):
    with capture_logs() as logs:
        world = World(tmp_path, logs)
        world.add("solo", arenas=arenas, trial_seconds=100)
        world.run_until(lambda: len(world.events("round_progress")) == 3, within=60)
        world.kill_learner()
    assert [event["round"] for event in world.events("round_is_long")] == warned
    for event in world.events("round_is_long"):
        assert 750 < event["eta_s"] <= 800
        assert "more agents or arenas" in sentence(event)


def test_only_an_agent_that_does_far_worse_is_named():
    rng = np.random.default_rng(0)

    def fleet(*means):
        return {f"agent-{n}": rng.gamma(3, mean / 3, 21).tolist() for n, mean in enumerate(means)}

    assert sum(bool(far_behind(fleet(4000, 4000, 4000))) for _ in range(500)) <= 5
    assert far_behind(fleet(4000)) == far_behind({"a": [5.0] * 9, "b": [5.0] * 9}) == {}
    assert far_behind({"a": [100.0] * 30, "b": [90.0] * 30}) == {}
    behind = far_behind({"a": [-10.0] * 30, "b": [-40.0] * 30})
    assert behind == {"b": (-40, -10)}
    assert all(list(far_behind(fleet(16_000, 12_000, 3700))) == ["agent-2"] for _ in range(20))
    means = dict.fromkeys(("live_mean", "last_live_mean", "first_live_mean", "sim_mean"), 1.0)
    event = {"event": "round_done", "round": 1, "champion_flown": None, "far_behind": behind}
    assert ". b does far worse than the rest: -40" in sentence(event | means)


def test_routine_lines_are_rare_but_learning_shows_at_once(capsys):
    write = ConsoleLog()
    for second in range(600):
        figures = {"generation": second + 1, "mean_fitness": 1.0, "best_fitness": 2.0}
        write(stamped({"event": "generation_done", **figures}, second))
    lines = capsys.readouterr().err.splitlines()
    assert [line.split()[5] for line in lines[:3]] == ["1:", "3:", "7:"]
    assert len(lines) < 16


def test_a_name_stays_text(capsys):
    ConsoleLog()(stamped({"event": "agent_joined", "agent": "[red]a\x1b[2J\nb", "arenas": 1}))
    assert capsys.readouterr().err.endswith(" [red]a\\x1b[2J\\nb, with 1 arena\n")
