"""The front door, as users meet it."""

import json
import os
import pty
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.processes import COMMAND, QUICK, Running, palpilot, refused

FAST = [*QUICK, "--speed", 200, "--arenas", 4]
FIELDS = {
    "agent_joined": {"agent", "arenas"},
    "generation_done": {"generation", "mean_fitness", "best_fitness"},
    "round_started": {"round", "generation", "agents"},
    "round_done": {"round", "generation", "trials", "live_mean", "sim_mean", "trials_by_agent"},
    "champion_changed": {"champion", "round"},
    "run_done": {"generation", "champion_fitness", "champion_ci"},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "one"
    with Running("run", *FAST, "--generations", 7, "--seed", 3, "--dir", directory) as process:
        assert process.finish() == 0
    return directory, process


def test_a_run_logs_its_course(finished):
    _, process = finished
    for name, fields in FIELDS.items():
        assert process.events(name)[0].keys() >= fields | {"timestamp", "level", "role"}
    assert [event["generation"] for event in process.events("generation_done")] == [*range(1, 8)]
    rounds = process.events("round_done")
    assert [(it["generation"], it["trials"]) for it in rounds] == [(2, 8), (4, 8), (6, 8)]
    assert {event["role"] for event in process.events("champion_changed")} == {"learner", "agent"}


def test_a_runs_champion_can_be_read_and_flown(finished):
    directory, process = finished
    champion = json.loads((directory / "champion.json").read_text())
    assert (champion["format"], champion["round"], len(champion["genes"])) == (1, 3, 22)
    status = json.loads(palpilot("status", directory, "--json").stdout)
    assert (status["state"], status["live_trials"]) == ("done", 3 * 8 + 4)
    assert status["champion"]["fitness"] == process.events("run_done")[0]["champion_fitness"]
    duel = ["duel", directory / "champion.json", "sel", "--trials", 20, "--live", "--json"]
    score = json.loads(palpilot(*duel, "--threads", 1).stdout)
    assert score.keys() >= {"trials", "frames", "fitness", "kills", "deaths", "fitness_ci"}
    assert score["fitness_ci"][0] < score["fitness"] < score["fitness_ci"][1]
    assert json.loads(palpilot(*duel, "--threads", 3).stdout) == score


def test_a_different_run_is_never_overwritten(finished):
    directory, _ = finished
    before = (directory / "champion.json").read_bytes()
    assert "its seed is 3, not 4" in refused("run", "--seed", 4, "--dir", directory)
    assert "generation 7 already" in refused("learner", "--generations", 5, "--dir", directory)
    assert "holds other files" in refused("run", "--dir", directory.parent)
    assert (directory / "champion.json").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --set populaton=8", "did you mean population"),
        ("run --set live.map=missing.xp", "map missing.xp: No such file"),
        ("run --map broken.xp", "map broken.xp: it has no mapData"),
        ("duel missing.json sel", "champion missing.json: No such file"),
        ("duel broken.xp sel", "champion broken.xp: Invalid JSON"),
        ("agent --speed 0", "speed"),
        ("status nowhere", "holds no run"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    (tmp_path / "broken.xp").write_text("hello")
    assert cause in refused(*arguments.split(), cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["broken.xp"]


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        assert f"{address}: Address already in use" in refused(
            "learner", "--bind", address, cwd=tmp_path
        )


def test_in_a_terminal_a_run_shows_time_left_and_a_summary(tmp_path):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "run", *map(str, FAST), "--generations", "4"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, cwd=tmp_path, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while more := os.read(ours, 65536):
                screen += more
    os.close(ours)
    for text in ("left", "fresh live trials", "kills", "first generation"):
        assert text in screen.decode()


def test_help_and_status_do_not_import_numba(finished):
    for arguments in (["--help"], ["status", finished[0]]):
        command = [sys.executable, "-X", "importtime", "-m", "palpilot", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert "typer" in imports
        assert "numba" not in imports
