"""The child processes that run a task file's functions, and an agent's arenas made of them.

A call may block, fail or hang, and an arena may be a robot. So a call that has begun is never
interrupted unless it hangs, none is queued behind another, and genes that have failed here are
never given to `play`.
"""

import subprocess
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from signal import Signals
from typing import Any

import msgpack
import numpy as np
import structlog

from agent.arenas.base import POLL_SECONDS, Arenas, Ended, Schedule, Trial, one_row
from learner.rounds import Failure
from learner.simulator import Measures
from palpilot.tasks.file import serving
from palpilot.tasks.file.declarations import Overrides, TaskFile
from palpilot.tasks.file.serving import PROGRESS_SECONDS, Reply, Request
from protocol.genes import Values
from protocol.messages import TrialKey
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import GRACE_SECONDS, Child

LOADING_SECONDS = 600.0
NEXT_TRIAL_SECONDS = 0.5  # `play` waits this long after a trial, lest it hold up the next one
MAX_PLAY_FAILURES = 3  # in a row, each with other genes
REMEMBERED_FAILURES = 256

log = structlog.get_logger()


class Worker:
    """It serves one request at a time, and ends with this object or with this process.

    A process that crashed or hung is replaced, but only once it has ended: until then it may
    hold the hardware.
    """

    def __init__(self, file: TaskFile, live: bool) -> None:
        self._file, self._live = file, live
        self.request: Request | None = None  # under way
        self._time_limit = file.trial_seconds if live else file.simulate_seconds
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
        return self._loaded and self.request is None

    @property
    def owes_reply(self) -> bool:
        return self._retire.alive and not self.idle

    def send(self, request: Request) -> None:
        """To an idle worker."""
        self.request = request
        self._deadline = time.monotonic() + self._time_limit
        with suppress(OSError):  # `poll` tells of it
            self._child.connection.send(request)

    def poll(self) -> Measures | Failure | None:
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
                    self.request = None
                    return outcome
            if alive:
                overdue = self.owes_reply and time.monotonic() > self._deadline
                return self._lose(self._lateness) if overdue and not self._asked_at else None
        return self._lose(f"crashed: {_manner_of_death(self._child)}")

    def ask_to_stop(self) -> None:
        self._closed = True
        self._note_question(asking=False)
        self._retire()

    def _take(self, kind: int, content: Any) -> Measures | Failure | None:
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
                return Failure("", content, vetoed=kind == Reply.VETOED)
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
    def _lateness(self) -> str:
        if not self._loaded:
            return f"took over {LOADING_SECONDS:g} s"
        return f"outlasted {'TRIAL' if self._live else 'SIMULATE'}_SECONDS = {self._time_limit:g}"

    def _lose(self, how: str) -> Failure | None:
        self._note_question(asking=False)
        self._retire()
        if not self._loaded:
            raise InputError(f"{self._file.path}: loading it {how}")
        request, self.request, self._loaded = self.request, None, False
        return Failure("", f"{self._file.path}: {request.function} {how}") if request else None


def wait_for_any(workers: Iterable[Worker]) -> None:
    """Until one has news, or it is time to look at the clock."""
    wait([worker.fileno() for worker in workers if worker.owes_reply], POLL_SECONDS)


def stop_all(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker._child.stop()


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


class FileArenas(Arenas):
    def __init__(
        self, file: TaskFile, schedule: Schedule[Overrides], count: int, speed: float
    ) -> None:
        super().__init__(file.genes)
        self.trial_seconds, self.flies_champion = file.trial_seconds, file.plays
        self._file, self._schedule, self._speed = file, schedule, speed
        self._champion: tuple[Values, Overrides] | None = None
        self._failed: deque[bytes] = deque(maxlen=REMEMBERED_FAILURES)  # values of genes
        self._play_failures = 0
        self._opened_at: float | None = None
        self._workers = [Worker(file, live=True) for _ in range(count)]
        self._trials: dict[Worker, TrialKey] = {}  # one that is cancelled plays on, unlisted
        self._play_from = dict.fromkeys(self._workers, 0.0)
        for worker in self._workers:
            while worker.poll() is None and not worker.idle:
                wait_for_any([worker])

    @property
    def free(self) -> int:
        return sum(worker.idle for worker in self._workers)

    @property
    def sockets(self) -> Sequence[int]:
        return [worker.fileno() for worker in self._workers if worker.owes_reply]

    def start(self, trial: Trial) -> None:
        worker = next(worker for worker in self._workers if worker.idle)
        self._trials[worker], overrides = trial.key, self._schedule.at(trial.stage)
        worker.send(Request("live_trial", trial.values[None], np.array([trial.seed]), overrides))

    def cancel(self, key: TrialKey) -> None:
        self._trials = {worker: held for worker, held in self._trials.items() if held != key}

    def fly(self, champion: Values | None, stage: int) -> None:
        self._champion = None
        if champion is not None and self._file.plays:
            self._champion = champion, self._schedule.at(stage)

    def poll(self, now: float) -> list[Ended]:
        if self._opened_at is None:
            self._opened_at = now
        self.totals.game_seconds = (now - self._opened_at) * self._speed
        ended = []
        for worker in self._workers:
            # One that has only just become idle is offered a trial first.
            was_idle, request = worker.idle, worker.request
            if (outcome := worker.poll()) is not None and request:
                ended += self._finish(worker, request, outcome, now)
            elif was_idle and worker.idle and now >= self._play_from[worker]:
                self._play(worker)
        return ended

    def poll_again_at(self, now: float) -> float:
        could_play = (worker.idle and now >= since for worker, since in self._play_from.items())
        return now if self._champion and any(could_play) else now + POLL_SECONDS

    def close(self) -> None:
        stop_all(self._workers)

    def _play(self, worker: Worker) -> None:
        if self._champion and self._champion[0].tobytes() in self._failed:
            self._champion = None
        if self._champion:
            values, overrides = self._champion
            worker.send(Request("play", values[None], self.rng.integers(2**32, size=1), overrides))

    def _finish(
        self, worker: Worker, request: Request, outcome: Measures | Failure, now: float
    ) -> list[Ended]:
        failure = outcome if isinstance(outcome, Failure) else None
        if failure:
            self._failed.append(request.values.tobytes())
        if request.function == "play":
            self._finish_play(request.values[0], failure)
            return []
        self._play_from[worker] = now + NEXT_TRIAL_SECONDS
        if (key := self._trials.pop(worker, None)) is None:
            return []
        if isinstance(outcome, Failure):
            return [Ended(key, None, failure=outcome.cause, vetoed=outcome.vetoed)]
        return [Ended(key, one_row(outcome))]

    def _finish_play(self, values: Values, failure: Failure | None) -> None:
        if failure is None:
            self._play_failures = 0
            return
        event = "play_vetoed" if failure.vetoed else "play_failed"
        log.warning(event, reason=failure.cause, genes=self.genes.named(values))
        self._play_failures += not failure.vetoed
        if self._play_failures >= MAX_PLAY_FAILURES:
            raise RunError(
                f"play failed {MAX_PLAY_FAILURES} times in a row, last with: {failure.cause}"
            )
