"""A task file's trials in batches: simulated ones for the learner, live ones for studies."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learner.simulator import Measures, Model
from palpilot.tasks.file.declarations import Call, TaskFile
from palpilot.tasks.file.worker import Worker
from protocol.common.errors import InputError
from protocol.common.genes import Values

LIVE_ATTEMPTS = 3


class FileSimulator:
    function = "simulate"

    def __init__(self, file: TaskFile, conditions: Mapping[str, Any], processes: int) -> None:
        self._file, self._conditions, self._processes = file, conditions, processes
        self.knobs = {
            name: knob.among(conditions[name], knob.values) for name, knob in file.knobs.items()
        }

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        conditions = {**self._conditions, **model}
        # 32 bits, which every library takes for a seed.
        calls = [
            Call(self.function, values, conditions, int(seed) % 2**32)
            for values, seed in zip(values, seeds, strict=True)
        ]
        trials = self._play(calls)
        names = sorted({name for trial in trials for name in trial})
        return {name: np.array([trial.get(name, np.nan) for trial in trials]) for name in names}

    @cached_property
    def _workers(self) -> list[Worker]:
        return [Worker(self._file.path) for _ in range(self._processes)]

    def _play(self, calls: Sequence[Call]) -> list[dict[str, float]]:
        if self._processes == 1:
            return [self._file.call(call) for call in calls]
        size = -(-len(calls) // self._processes)
        shares = [calls[first : first + size] for first in range(0, len(calls), size)]
        for worker, share in zip(self._workers, shares, strict=False):
            worker.send(share)
        return [trial for worker in self._workers[: len(shares)] for trial in worker.answer()]


class UnpacedLive(FileSimulator):
    """One live trial at a time. One that fails or hangs is tried again."""

    function = "live_trial"

    def _play(self, calls: Sequence[Call]) -> list[dict[str, float]]:
        return [self._persist(call, LIVE_ATTEMPTS) for call in calls]

    def _persist(self, call: Call, attempts: int) -> dict[str, float]:
        if not self._workers[0].alive:
            self._workers[0] = Worker(self._file.path)
        worker = self._workers[0]
        worker.send([call])
        try:
            if not worker.has_answered(self._file.trial_seconds):
                worker.stop()
                raise InputError(f"{self._file.path}: live_trial outlasted TRIAL_SECONDS")
            return worker.answer()[0]
        except InputError:
            if attempts == 1:
                raise
        return self._persist(call, attempts - 1)
