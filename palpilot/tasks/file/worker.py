"""A child process that runs a task file's functions, as its parent sees it."""

import subprocess
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from signal import Signals
from typing import Any, NamedTuple

import msgpack
import numpy as np
import structlog

from learner.simulator import Measures
from palpilot.tasks.file import serving
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.serving import PROGRESS_SECONDS, Reply, Request
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import GRACE_SECONDS, Child

LOADING_SECONDS = 600.0
POLL_SECONDS = 0.1

log = structlog.get_logger()


class CallFailure(NamedTuple):
    """Why a request's genes gave no result."""

    cause: str
    vetoed: bool = False


class Worker:
    """It serves one request at a time, and ends with this object or with this process.

    A process that crashed or hung is replaced, but only once it has ended: until then it may
    hold the hardware.
    """

    def __init__(self, file: TaskFile, live: bool) -> None:
        self._file, self._live = file, live
        self._function: str | None = None  # that is running
        self._closed = False
        self._start()

    def _start(self) -> None:
        stdin = None if self._live else subprocess.DEVNULL
        self._child = Child(f"{serving.__name__}:serve", self._file.source, self._live, stdin=stdin)
        self._retire = weakref.finalize(self, _stop_in_background, self._child)
        self._loaded = False
        self._deadline = time.monotonic() + LOADING_SECONDS
        self._asked_at: float | None = None

    def fileno(self) -> int:
        return self._child.connection.fileno()

    @property
    def idle(self) -> bool:
        return self._loaded and self._function is None

    @property
    def owes_reply(self) -> bool:
        return self._retire.alive and not self.idle

    def send(self, request: Request) -> None:
        """To an idle worker."""
        self._function = request.function
        self._deadline = time.monotonic() + self._time_limit
        with suppress(OSError):  # `poll` tells of it
            self._child.connection.send(request)

    def poll(self) -> Measures | CallFailure | None:
        """The outcome of the request, once. What is no fault of its genes raises `InputError`."""
        if self._closed:
            raise InputError(f"{self._file.path}: its process was stopped")
        if not self._retire.alive or self._child.inherited:
            if not self._child.alive:
                self._start()
            return None
        alive = self._child.alive  # asked first, so that its last words are read
        with suppress(EOFError, OSError):
            while self._child.connection.poll():
                reply = msgpack.unpackb(self._child.connection.recv_bytes())
                if (outcome := self._take(*reply)) is not None:
                    self._function = None
                    return outcome
            if alive:
                overdue = self.owes_reply and time.monotonic() > self._deadline
                return self._lose(self._lateness) if overdue and not self._asked_at else None
        return self._lose(f"crashed: {_manner_of_death(self._child)}")

    def ask_to_stop(self) -> None:
        self._closed = True
        self._note_question(asking=False)
        self._retire()

    def _take(self, kind: int, content: Any) -> Measures | CallFailure | None:
        match kind:
            case Reply.READY:
                self._loaded = True
            case Reply.PROGRESS:
                self._deadline = time.monotonic() + self._time_limit + PROGRESS_SECONDS
            case Reply.INPUTS:
                self._file.inputs.add(content)
            case Reply.ASKING:
                self._note_question(content)
            case Reply.DONE:
                return {name: np.frombuffer(column) for name, column in content.items()}
            case Reply.FAILED | Reply.VETOED:
                return CallFailure(content, vetoed=kind == Reply.VETOED)
            case Reply.FATAL:
                raise InputError(content)
        return None

    def _note_question(self, asking: bool) -> None:
        """The time that a person takes is not the trial's."""
        if asking:
            self._asked_at = time.monotonic()
            log.info("question_asked")
        elif self._asked_at:
            self._deadline += time.monotonic() - self._asked_at
            self._asked_at = None
            log.info("question_closed")

    @property
    def _time_limit(self) -> float:
        return self._file.trial_seconds if self._live else self._file.simulate_seconds

    @property
    def _lateness(self) -> str:
        if not self._loaded:
            return f"took over {LOADING_SECONDS:g} s"
        return f"outlasted {'TRIAL' if self._live else 'SIMULATE'}_SECONDS = {self._time_limit:g}"

    def _lose(self, how: str) -> CallFailure | None:
        self._note_question(asking=False)
        self._retire()
        if not self._loaded:
            raise InputError(f"{self._file.path}: loading it {how}")
        function, self._function, self._loaded = self._function, None, False
        return CallFailure(f"{self._file.path}: {function} {how}") if function else None

    def wait_until_ended(self) -> None:
        self._child.stop()


def wait_for_any(workers: Iterable[Worker]) -> None:
    """Until one has news, or it is time to look at the clock."""
    wait([worker.fileno() for worker in workers if worker.owes_reply], POLL_SECONDS)


def make_ready(worker: Worker) -> None:
    worker.poll()
    while not worker.idle:
        wait_for_any([worker])
        worker.poll()


def stop_all(workers: Iterable[Worker]) -> None:
    workers = list(workers)
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker.wait_until_ended()


def _stop_in_background(child: Child) -> None:
    child.ask_to_stop()
    if threading.main_thread().is_alive():
        threading.Thread(target=child.stop, daemon=True).start()


def _manner_of_death(child: Child) -> str:
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    code = child.returncode
    if code is None:
        return "it closed its link to palpilot"
    names = {signal.value: signal.name for signal in Signals}
    return f"its process ended with {names.get(-code, f'code {code}')}"
