"""Users' task files, whose live trials may fail, hang or crash."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from learner.store.reader import History
from palpilot import api
from tests.palpilot.tasks.file.files import notes, write
from tests.processes import COMMAND, Running, free_port, palpilot, wait_until

TASK = """import os, pathlib, time
from palpilot.task import gene, knob
TRIAL_SECONDS = 2
class Genes:
    x = gene(-4, 4)
class Conditions:
    target = knob(-2, low=-4, high=4, steps=9)
    label = "plain"
LIVE = {"target": 2}
def simulate(genes, conditions, seed):
    return {"fitness": -((genes.x - conditions.target) ** 2), "error": genes.x - conditions.target}
def live_trial(genes, conditions, seed):
    for mishap in pathlib.Path(__file__).parent.glob("*.mishap"):
        mishap.unlink()
        mishaps = {"fail": lambda: 1 / 0, "hang": lambda: time.sleep(600), "crash": os.abort}
        try:
            mishaps[mishap.stem]()
        finally:
            mishap.with_suffix(".tidied").touch()
    return simulate(genes, conditions, seed)
def play(genes, conditions, seed):
    pathlib.Path(__file__).with_name("played").touch()
    time.sleep(0.01)
"""


@pytest.fixture
def task(tmp_path):
    (tmp_path / "task.py").write_text(TASK)
    return tmp_path / "task.py"


@pytest.mark.slow
def test_a_run_outlasts_trials_that_fail_hang_and_crash(task, tmp_path):
    for mishap in ("fail", "hang", "crash"):
        (tmp_path / f"{mishap}.mishap").touch()
    events = []
    settings = {"population": 32, "interval": 1, "generations": 8, "closing_trials": 2}
    settings |= {"play_seconds": 0.05, "method": "adaptive", "threads": 2}
    result = api.run(tmp_path / "run", log=events.append, task=str(task), **settings)
    assert result.champion.genes["x"] == pytest.approx(2, abs=0.4)
    assert -0.2 < result.fitness.mean <= 0
    assert sorted(path.stem for path in tmp_path.glob("*.tidied")) == ["fail", "hang"]
    assert (tmp_path / "played").exists()
    assert sum(event["event"] == "trial_failed" for event in events) == 3

    task.unlink()  # the run keeps its own copy
    done = palpilot("run", "--dir", tmp_path / "run", "--generations", 9)
    assert "Generation 9 of 9" in done.stdout, done.stderr


def test_an_agent_whose_copy_differs_is_refused_and_told_so(task, tmp_path):
    other, address = tmp_path / "other.py", f"tcp://127.0.0.1:{free_port()}"
    other.write_text(TASK.replace("** 2", "** 4"))
    learner = ["learner", "--bind", address, "--dir", tmp_path / "run", "--set", f"task={task}"]
    with (
        Running(*learner) as learner,
        Running("agent", "--connect", address, "--set", f"task={other}") as agent,
    ):
        assert agent.finish() == 2
        assert "copy of task.py differs" in json.loads(agent.lines[-1])["reason"]
        assert "differs" in learner.wait_for("agent_refused")["reason"]


ONE_ROUND = {"population": 4, "interval": 1, "generations": 1, "sim_trials": 1, "threads": 1}
ONE_ROUND_FLAGS = [f"--set={key}={value}" for key, value in ONE_ROUND.items()]
PERSON = """
    TRIAL_SECONDS = 1
    def live_trial(genes, conditions, seed):
        while True:
            try:
                return float(input("How far? "))
            except Exception:
                pass
    """


def test_by_default_one_agent_plays_with_no_wait_and_few_closing_trials(tmp_path):
    text = """
        def live_trial(genes, conditions, seed):
            note(os.getpid())
            os.write(2, b'caf\\xe9\\n{"event": "failed", "reason": "no"}\\n' + b"." * 9000)
            return genes.x
        """
    settings = ONE_ROUND | {"population": 20, "generations": 3}
    api.run(tmp_path / "run", task=str(write(tmp_path, text)), **settings)
    assert len(notes(tmp_path)) == 60 + 6
    assert len(set(notes(tmp_path))) == 1
    with closing(History.of(tmp_path / "run")) as history:
        assert history.job.play_seconds == 0


def test_a_person_at_the_terminal_may_take_their_time_and_sees_only_the_prompt(tmp_path):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "run", f"--set=task={write(tmp_path, PERSON)}", *ONE_ROUND_FLAGS]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=tmp_path, **streams) as run:
        os.close(theirs)
        screen = b""
        for question, thinking in enumerate([2.5] + [0] * 7):
            while screen.count(b"How far? ") <= question:
                screen += os.read(ours, 4096)
            assert not select.select([ours], [], [], thinking)[0]
            assert screen.endswith(b"How far? ")
            os.write(ours, b"4.25\n" if question else b"oops\n")
        with suppress(OSError):
            while more := os.read(ours, 4096):
                screen += more
    os.close(ours)
    assert run.returncode == 0
    assert b"4.25" in screen.rpartition(b"How far? 4.25")[2]
    assert b"fail" not in screen


def test_a_question_with_no_terminal_ends_the_run_with_the_cause(tmp_path):
    task = f"--set=task={write(tmp_path, PERSON)}"
    done = palpilot("run", task, *ONE_ROUND_FLAGS, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert done.returncode == 2
    assert "live_trial asks for input, but there is no terminal" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("start", "ending"),
    [
        pytest.param(
            [*COMMAND, "run", "--set=task=task.py"], signal.SIGINT, marks=pytest.mark.slow
        ),
        ([*COMMAND, "learner", "--set=task=task.py", "--bind=tcp://127.0.0.1:*"], signal.SIGKILL),
        ([sys.executable, "script.py"], signal.SIGINT),
    ],
)
def test_a_simulate_that_is_stuck_in_c_ends_with_its_run(tmp_path, start, ending):
    write(tmp_path, "def simulate(*_): note(os.getpid()); sum(range(10**18))")
    (tmp_path / "script.py").write_text(
        "from palpilot import api\n"
        "try: api.run('run', task='task.py')\n"
        "except KeyboardInterrupt: input()"  # as a notebook lives on
    )
    with subprocess.Popen(start, cwd=tmp_path, stdin=subprocess.PIPE) as parent:
        worker = psutil.Process(int(wait_until(lambda: notes(tmp_path))[0]))
        try:
            parent.send_signal(ending)
            wait_until(lambda: _has_ended(worker), patience=10)
            parent.communicate(b"\n", timeout=10)
        finally:
            parent.kill()
            with suppress(psutil.NoSuchProcess):
                worker.kill()


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_robot_stands_still_in_a_pause_and_stops_its_motors_on_ctrl_c(tmp_path):
    text = """
        def veto(genes, conditions):
            return genes.x > 6
        def live_trial(genes, conditions, seed):
            note(f"on {genes.x}")
            try:
                time.sleep(600 if pathlib.Path(__file__).with_name("slow").exists() else 0.1)
            finally:
                note("off")
            return genes.x
        play = live_trial
        """
    folder, task = tmp_path / "run", f"--set=task={write(tmp_path, text)}"
    with Running("run", "--dir", folder, task, "--set=population=16", "--set=threads=1") as run:
        run.wait_for("round_done")
        assert palpilot("pause", folder).returncode == 0
        run.wait_for("live_play_paused")
        time.sleep(1.5)
        before = notes(tmp_path)
        time.sleep(1.5)
        assert notes(tmp_path) == before
        assert before[-1] == "off"

        (tmp_path / "slow").touch()
        assert palpilot("resume", folder).returncode == 0
        wait_until(lambda: notes(tmp_path) != before)
        run.send_signal(signal.SIGINT)
        assert run.finish() == 130
    assert notes(tmp_path)[len(before) + 1 :] == ["off"]
    assert run.events("trial_vetoed")
    assert max(float(line[3:]) for line in notes(tmp_path) if line != "off") <= 6
