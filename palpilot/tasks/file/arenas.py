"""A task file's live trials as an agent's arenas. They may block, fail or hang."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agent.arenas.base import Ended, Totals, Trial
from agent.arenas.schedule import Schedule
from palpilot.tasks.file.declarations import Call, TaskFile
from palpilot.tasks.file.worker import Worker
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.throttle import Throttle
from protocol.messages import TrialKey

RETRY_SECONDS = 1.0
POLL_SECONDS = 0.1


@dataclass
class _Arena:
    worker: Worker
    trial: Trial | None = None  # under way, or next
    running: Trial | None = None  # a cancelled trial runs on, since hardware may not stop safely
    busy_since: float | None = None
    not_before: float = 0.0


class FileArenas:
    def __init__(
        self, file: TaskFile, schedule: Schedule[dict[str, Any]], count: int, speed: float
    ) -> None:
        self.totals, self.genes = Totals(), file.genes
        self.trial_seconds = file.trial_seconds
        self._file, self._schedule, self._speed = file, schedule, speed
        self._arenas = [_Arena(Worker(file.path)) for _ in range(count)]
        self._champion: tuple[Values, int] | None = None
        self._opened_at: float | None = None
        self._rng = np.random.default_rng()
        self._warnings = Throttle()

    @property
    def free(self) -> int:
        return sum(arena.trial is None for arena in self._arenas)

    @property
    def sockets(self) -> Sequence[int]:
        return [arena.worker.fileno() for arena in self._arenas if arena.busy_since is not None]

    def start(self, trial: Trial) -> None:
        free = (arena for arena in self._arenas if arena.trial is None)
        min(free, key=lambda arena: arena.busy_since is not None).trial = trial

    def cancel(self, key: TrialKey) -> None:
        for arena in self._arenas:
            if arena.trial and arena.trial.key == key:
                arena.trial = None

    def fly(self, champion: Values, round_: int) -> None:
        self._champion = champion, round_

    def poll(self, now: float) -> list[Ended]:
        if self._opened_at is None:
            self._opened_at = now
        self.totals.game_seconds = (now - self._opened_at) * self._speed
        ended = []
        for arena in self._arenas:
            if arena.busy_since is None:
                self._put_to_work(arena, now)
            elif arena.worker.has_answered() or now - arena.busy_since > self.trial_seconds:
                measures = self._collect(arena, now)
                if arena.trial and arena.trial is arena.running:
                    ended.append(Ended(arena.trial.key, measures))
                    arena.trial = None
        return ended

    def poll_again_at(self, now: float) -> float:
        ready = (
            arena.trial
            and arena.busy_since is None
            and arena.not_before <= now
            and arena.worker.alive
            for arena in self._arenas
        )
        return now if any(ready) else now + POLL_SECONDS

    def close(self) -> None:
        for arena in self._arenas:
            arena.worker.stop()

    def _put_to_work(self, arena: _Arena, now: float) -> None:
        if arena.worker.gone:
            arena.worker = Worker(self._file.path)  # only now can the hardware be opened anew
        if now < arena.not_before or not arena.worker.alive:
            return
        if trial := arena.trial:
            call = self._call("live_trial", trial.values, trial.key.round, trial.seed)
        elif self._champion and self._file.plays:
            call = self._call("play", *self._champion, int(self._rng.integers(2**32)))
        else:
            return
        arena.worker.send([call])
        arena.running, arena.busy_since = trial, now

    def _call(self, function: str, values: Values, round_: int, seed: int) -> Call:
        return Call(function, values, self._schedule.at(round_), seed % 2**32)

    def _collect(self, arena: _Arena, now: float) -> dict[str, float] | None:
        arena.busy_since = None
        try:
            if arena.worker.has_answered():
                return arena.worker.answer()[0]
            arena.worker.stop()
            reason = f"it outlasted TRIAL_SECONDS = {self.trial_seconds:g}"
        except InputError as error:
            reason = str(error)
        self._warnings.warn(now, "trial_failed", reason=reason)
        arena.not_before = now + RETRY_SECONDS
        return None
