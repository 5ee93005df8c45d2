"""A task file's live trials as an agent's arenas. They may block, fail or hang.

An arena may be a robot. So a call that has begun is never interrupted unless it hangs, none is
queued behind another, and genes that have failed here are never given to `play`.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import structlog

from agent.arenas.base import Ended, Schedule, Totals, Trial
from learner.simulator import Measures
from palpilot.tasks.file.declarations import Situation, TaskFile
from palpilot.tasks.file.serving import Request
from palpilot.tasks.file.worker import POLL_SECONDS, CallFailure, Worker, make_ready, stop_all
from protocol.genes import Values
from protocol.messages import TrialKey
from protocol.plumbing.errors import RunError

NEXT_TRIAL_SECONDS = 0.5  # `play` waits this long after a trial, lest it hold up the next one
MAX_PLAY_FAILURES = 3  # in a row, each with other genes
REMEMBERED_FAILURES = 256

log = structlog.get_logger()


@dataclass
class _Arena:
    worker: Worker
    request: Request | None = None  # under way
    key: TrialKey | None = None  # None in `play`, and once its trial is cancelled
    play_from: float = 0.0


class FileArenas:
    def __init__(
        self, file: TaskFile, schedule: Schedule[Situation], count: int, speed: float
    ) -> None:
        self.totals, self.genes = Totals(), file.genes
        self.trial_seconds = file.trial_seconds
        self._file, self._schedule, self._speed = file, schedule, speed
        self._champion: tuple[Values, Situation] | None = None
        self._failed: deque[bytes] = deque(maxlen=REMEMBERED_FAILURES)  # values of genes
        self._play_failures = 0
        self._opened_at: float | None = None
        self._rng = np.random.default_rng()
        self._arenas = [_Arena(Worker(file, live=True)) for _ in range(count)]
        for arena in self._arenas:
            make_ready(arena.worker)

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
            values, situation = self._champion
            _begin(arena, "play", values, int(self._rng.integers(2**32)), situation)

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
        return [Ended(key, {name: float(column[0]) for name, column in outcome.items()})]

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


def _begin(arena: _Arena, function: str, values: Values, seed: int, situation: Situation) -> None:
    arena.request = Request(function, values[np.newaxis], np.array([seed]), situation)
    arena.worker.send(arena.request)
