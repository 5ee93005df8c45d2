"""A fork has none of its parent's threads, and no part in its child processes."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import gymnasium
import pytest

import palpilot.envs  # noqa: F401
from arena.pilots import policy
from palpilot import api
from protocol.plumbing.processes import Child
from tests.palpilot.tasks.file.files import write
from tests.processes import PATIENCE

BOT = Path(__file__).parents[2] / "examples" / "libpyai_bot.py"
SHORT = {"trials": 4, "trial_seconds": 5, "threads": 2}
FORK = get_context("fork")


def threads(_):
    return api.evaluate([{}], **SHORT).tolist()


def task_workers(task):
    return api.evaluate([[1], [2]], trials=2, task=task, threads=2).tolist()


def bot_launchers(_):
    return api.duel(BOT, "sel", **SHORT).fitness


def worker_pool(_):
    return str(api.tournament("sel", "idle", "robot", **SHORT).standings)


def watchdog(_):
    def endless(observation):
        while True:
            pass

    policy.ANSWER_SECONDS = 1
    with pytest.raises(api.InputError, match="no answer"):
        api.duel(endless, "idle", **SHORT)


def before_and_after_forking(name, task):
    call = globals()[name]
    expected = call(task)
    with ProcessPoolExecutor(1, FORK) as pool:
        assert pool.submit(call, task).result() == expected
    assert call(task) == expected


@pytest.mark.parametrize(
    "call",
    [
        threads,
        *(
            pytest.param(call, marks=pytest.mark.slow)
            for call in (task_workers, bot_launchers, worker_pool, watchdog)
        ),
    ],
)
def test_a_call_gives_the_same_before_a_fork_in_it_and_after_it(call, tmp_path):
    command = [sys.executable, "-m", __name__, call.__name__, str(write(tmp_path))]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            assert process.wait(PATIENCE) == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_a_fork_does_not_keep_its_parents_child_alive():
    with Child("time:sleep", 1000) as child, FORK.Pool(1):
        child.ask_to_stop()
        assert child.wait(PATIENCE) in (0, 1)  # 1 if it was asked just as it fell asleep


def test_a_fork_leaves_its_parents_bot_alone():
    def in_the_fork():
        with pytest.raises(api.InputError, match="forked"):
            env.step([0, 0, 0])
        env.reset(seed=1)
        env.step([0, 0, 0])
        env.close()

    with gymnasium.make("palpilot/Duel-v0", opponent=BOT) as env:
        env.reset(seed=0)
        (fork := FORK.Process(target=in_the_fork, daemon=True)).start()
        fork.join(PATIENCE)
        assert fork.exitcode == 0
        env.step([0, 0, 0])


if __name__ == "__main__":
    before_and_after_forking(*sys.argv[1:])
