"""Ctrl-C ends a command soon, whatever it is doing."""

import os
import signal
import subprocess

import pytest

from tests.processes import COMMAND, PATIENCE, Running, palpilot, wait_until

DEAF = """
import pathlib, time
pathlib.Path("begun").touch()
while True:
    try:
        time.sleep(1)
    except BaseException:
        pass
"""


def test_a_stop_during_the_imports_is_clean_and_leaves_nothing(tmp_path):
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        next(line for line in process.stderr if "typer" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


def test_a_file_that_never_finishes_loading_cannot_hold_up_a_stop(tmp_path):
    (tmp_path / "task.py").write_text(DEAF)
    with Running("run", "--set", "task=task.py", cwd=tmp_path) as process:
        wait_until((tmp_path / "begun").exists)
        process.send_signal(signal.SIGINT)
        assert process.finish() == 130


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["run"], ["duel", "sel", "idle"]])
def test_a_stop_during_a_compile_does_not_wait_for_it(tmp_path, arguments):
    options = {"env": os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, "cwd": tmp_path}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], **pipes, **options) as process:
        next(line for line in process.stderr if "compiling" in line)
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert "fitness" not in out


@pytest.mark.parametrize(
    ("command", "sign_of_work"),
    [
        ("tournament sel expert --trials 1000000 --threads 1", "progress"),
        ("coevolve --set agents=1 --set threads=1", "started"),
    ],
)
def test_the_exit_code_tells_of_unfinished_work(tmp_path, command, sign_of_work):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*COMMAND, *command.split()], **pipes, cwd=tmp_path) as process:
        next(line for line in process.stdout if sign_of_work in line)
        process.send_signal(signal.SIGINT)
        assert "Stopped" in process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == 130


def test_the_version_is_printed():
    assert palpilot("--version").stdout == "palpilot 0.3.0\n"


def test_under_compose_bad_input_says_the_remedy_and_is_no_failure(tmp_path):
    done = palpilot("--compose", "learner", "--set", "sede=1", cwd=tmp_path)
    error, remedy = done.stderr.splitlines()
    assert (done.returncode, "did you mean seed" in error) == (0, True)
    assert "docker compose up" in remedy
