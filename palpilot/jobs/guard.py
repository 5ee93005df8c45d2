"""Jobs that run several users' code, in processes that survive it and can tell whose fault it was.

A keeper is a child process that runs none of that code. It forks a player, which takes the jobs.
Each user has a counter in memory that the two share, which is odd while that user's code runs. So
the keeper knows whom to blame when the player dies or breaks a limit, which are those of a bot.
It then ends every process below it and forks another player, where the job begins again as
`work(job, failures, saved)`, with its last checkpoint and the failures since.
"""

import ctypes
import gc
import mmap
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from subprocess import DEVNULL
from typing import Any

import numpy as np
import psutil
from joblib import Parallel, delayed

from arena.bots.client.main import MAX_MEMORY_BYTES
from arena.bots.process import RESERVE_SECONDS, START_SECONDS
from arena.units import FPS
from palpilot.jobs.pool import ask, ending_of, log_to_parent
from protocol.plumbing.errors import RunError
from protocol.plumbing.processes import Child, parent

Failures = Sequence[tuple[int, str]]  # each with its user's number and its cause
Spread = Callable[[Callable[..., Any], Sequence[Any]], Generator[Any, None, None]]
_PR_SET_CHILD_SUBREAPER = 36
_IN_JOB, _LAST_USER = -2, -1  # words that follow the users' counters
_shared = memoryview(mmap.mmap(-1, mmap.PAGESIZE)).cast("q")
in_player = threading.Event()


@contextmanager
def guarding(processes: int, prepare: Callable[[], object]) -> Iterator[Spread]:
    """`prepare` loads what every player needs. The block ends all that the jobs started."""
    idle: list[Child | None] = [None] * processes  # each keeper starts when it is first needed
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), DEVNULL)

    def run(work: Callable[..., Any], job: object) -> Any:
        keeper = idle.pop() or keepers.enter_context(Child(f"{__name__}:_keep", prepare, **silent))
        result = ask(keeper, work, job)
        idle.append(keeper)
        return result

    threads = partial(Parallel, processes, "threading", return_as="generator_unordered")
    with ExitStack() as keepers:
        yield lambda work, jobs: threads()(delayed(run)(work, job) for job in jobs)


def checkpoint(state: object) -> None:
    if in_player.is_set():
        parent().send(("checkpoint", state))


class Turn:
    """In a player, a block in which one user's code runs, in a working folder of its own."""

    def __init__(self, user: int) -> None:
        self.counter = np.asarray(_shared)[user:].ctypes.data  # an address, for compiled code
        self._user, self._player = user, os.getpid()
        self._ours, self._theirs = os.getcwd(), os.curdir  # noqa: PTH109

    def __enter__(self) -> None:
        os.chdir(self._theirs)
        _shared[_LAST_USER] = self._user
        _shared[self._user] += 1

    def __exit__(self, *_: object) -> None:
        if os.getpid() != self._player:  # the code has forked, and its child must not play on
            os._exit(0)
        _shared[self._user] += 1
        self._theirs = os.getcwd()  # noqa: PTH109 (a Path would slow each frame)
        os.chdir(self._ours)


def _keep(prepare: Callable[[], object]) -> None:
    log_to_parent()
    with suppress(AttributeError):  # so that on Linux an orphaned process is still below us
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prepare()
    gc.freeze()  # or each player would search, and so copy, all that was loaded
    while player := os.fork():
        try:
            (user, cause), in_job = _watch(psutil.Process(player)), _shared[_IN_JOB]
        finally:
            _end_descendants()
        np.asarray(_shared).fill(0)
        if in_job:
            unblamed = "ending", (None, RunError(cause))
            parent().send(("failure", user, cause) if user >= 0 else unblamed)
    try:
        _play()
    finally:
        signal.alarm(1)  # which ends us, though Python would wait for a user's thread


def _play() -> None:
    os.setpgid(0, 0)  # code that signals its own group then spares the keeper
    in_player.set()
    # A thread that one job left behind could bring down the next, so a new player takes that.
    while threading.active_count() == 1:
        job = parent().recv()
        _shared[_IN_JOB], _shared[_LAST_USER] = 1, -1
        ending = ending_of(*job)
        _shared[_IN_JOB] = 0
        parent().send(("ending", ending))


def _watch(player: psutil.Process) -> tuple[int, str]:
    """Until it fails. A user's first two turns are its start. Each later one earns it a frame."""
    counters, size = np.asarray(_shared)[:_IN_JOB], player.memory_info().rss
    done, grown = np.zeros((2, len(counters)), int)
    patience = np.full_like(counters, START_SECONDS * FPS)
    while not (ending := os.waitpid(player.pid, os.WNOHANG))[0]:
        before, (done, running) = done, np.divmod(counters, 2)
        earned = np.minimum(patience + done - before, RESERVE_SECONDS * FPS)
        patience = np.where(done < 2, patience, earned) - running
        size, earlier_size = player.memory_info().rss, size
        grown += running * (size - earlier_size)
        if patience[user := int(running.argmax())] < 0 < running[user]:
            player.kill()  # if it were only asked to end, it might answer too
            seconds = START_SECONDS if done[user] < 2 else RESERVE_SECONDS
            return user, f"it gave no answer in {seconds} s, or fell that far behind real time"
        if running[user] and grown[user] > MAX_MEMORY_BYTES:
            player.kill()
            return user, f"it took more than {MAX_MEMORY_BYTES // 10**6} MB of memory"
        time.sleep(1 / FPS)
    code = os.waitstatus_to_exitcode(ending[1])
    how = f"crashed: {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
    return int(next(iter(np.flatnonzero(counters % 2)), _shared[_LAST_USER])), f"it {how}"


def _end_descendants() -> None:
    """They are asked first, so that a bot's launcher can remove its folder."""
    how = signal.SIGTERM
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(how)
        psutil.wait_procs(descendants, timeout=0.5)
        how = signal.SIGKILL
