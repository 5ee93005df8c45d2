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
from dataclasses import dataclass
from multiprocessing.connection import wait
from signal import Signals
from typing import Any, NamedTuple

import msgpack
import numpy as np
import structlog

from agent.arenas.base import POLL_SECONDS, Arenas, Ended, Schedule, Trial, one_row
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


def wait_for_any(workers: Iterable[Worker]) -> None:
    """Until one has news, or it is time to look at the clock."""
    wait([worker.fileno() for worker in workers if worker.owes_reply], POLL_SECONDS)


def stop_all(workers: Iterable[Worker]) -> None:
    workers = list(workers)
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


@dataclass
class _Arena:
    worker: Worker
    request: Request | None = None  # under way
    key: TrialKey | None = None  # None in `play`, and once its trial is cancelled
    play_from: float = 0.0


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
        self._arenas = [_Arena(Worker(file, live=True)) for _ in range(count)]
        for arena in self._arenas:
            while arena.worker.poll() is None and not arena.worker.idle:
                wait_for_any([arena.worker])

    @property
    def free(self) -> int:
        return sum(arena.worker.idle for arena in self._arenas)

    @property
    def sockets(self) -> Sequence[int]:
        return [arena.worker.fileno() for arena in self._arenas if arena.worker.owes_reply]

    def start(self, trial: Trial) -> None:
        arena = next(arena for arena in self._arenas if arena.worker.idle)
        arena.key = trial.key
        _begin(arena, "live_trial", trial.values, trial.seed, self._schedule.at(trial.key.round))

    def cancel(self, key: TrialKey) -> None:
        for arena in self._arenas:
            if arena.key == key:
                arena.key = None

    def fly(self, champion: Values | None, round_: int) -> None:
        self._champion = None
        if champion is not None and self._file.plays:
            self._champion = champion, self._schedule.at(round_)

    def poll(self, now: float) -> list[Ended]:
        if self._opened_at is None:
            self._opened_at = now
        self.totals.game_seconds = (now - self._opened_at) * self._speed
        ended = []
        for arena in self._arenas:
            was_idle = arena.worker.idle  # one that has just become so is offered a trial first
            outcome = arena.worker.poll()
            if outcome is not None and arena.request:
                ended += self._finish(arena, arena.request, outcome, now)
            elif was_idle and arena.worker.idle and now >= arena.play_from:
                self._play(arena)
        return ended

    def poll_again_at(self, now: float) -> float:
        could_play = (arena.worker.idle and now >= arena.play_from for arena in self._arenas)
        return now if self._champion and any(could_play) else now + POLL_SECONDS

    def close(self) -> None:
        stop_all(arena.worker for arena in self._arenas)

    def _play(self, arena: _Arena) -> None:
        if self._champion and self._champion[0].tobytes() in self._failed:
            self._champion = None
        if self._champion:
            values, overrides = self._champion
            _begin(arena, "play", values, int(self.rng.integers(2**32)), overrides)

    def _finish(
        self, arena: _Arena, request: Request, outcome: Measures | CallFailure, now: float
    ) -> list[Ended]:
        key, arena.key, arena.request = arena.key, None, None
        failure = outcome if isinstance(outcome, CallFailure) else None
        if failure:
            self._failed.append(request.values.tobytes())
        if request.function == "play":
            self._finish_play(request.values[0], failure)
            return []
        arena.play_from = now + NEXT_TRIAL_SECONDS
        if key is None:
            return []
        if isinstance(outcome, CallFailure):
            return [Ended(key, None, failure=outcome.cause, vetoed=outcome.vetoed)]
        return [Ended(key, one_row(outcome))]

    def _finish_play(self, values: Values, failure: CallFailure | None) -> None:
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


def _begin(arena: _Arena, function: str, values: Values, seed: int, overrides: Overrides) -> None:
    arena.request = Request(function, values[np.newaxis], np.array([seed]), overrides)
    arena.worker.send(arena.request)
