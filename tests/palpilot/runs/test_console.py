"""What a person reads in the log."""

from datetime import UTC, datetime

from structlog.testing import capture_logs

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
