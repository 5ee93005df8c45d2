"""A task file's trials in batches: simulated ones for the learner, live ones for studies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from learner.simulator import Measures, Model
from palpilot.tasks.file.conditions import Situation
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.serving import Request
from palpilot.tasks.file.worker import CallFailure, Worker, make_ready, stop_all, wait_for_any
from protocol.common.errors import InputError
from protocol.common.genes import Values

SHARES = 3  # of a batch for each worker, so that one with long trials does not hold up the rest


class FileSimulator:
    """Its workers start when they are first needed."""

    def __init__(self, file: TaskFile, situation: Situation, processes: int) -> None:
        self._file, self._situation, self._processes = file, situation, processes
        self._workers: list[Worker] = []
        starts = file.conditions.values_in(situation)
        self.knobs = {
            name: knob.among(starts[name], knob.values)
            for name, knob in file.conditions.knobs.items()
        }

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        count = min(len(seeds), SHARES * self._processes) if self._processes > 1 else 1
        shares = zip(np.array_split(values, count), np.array_split(seeds, count), strict=True)
        situation = self._situation.changed(model)
        requests = [Request("simulate", *share, situation) for share in shares]
        try:
            return _joined(requests, self._share_out(requests))
        except BaseException:
            self.close()  # or the next batch would get the answers to this one
            raise

    def close(self) -> None:
        workers, self._workers = self._workers, []
        stop_all(workers)

    def _share_out(self, requests: Sequence[Request]) -> list[Measures]:
        workers = self._workers
        while len(workers) < min(self._processes, len(requests)):
            workers.append(Worker(self._file, live=False))
        waiting = list(enumerate(requests))
        given: dict[Worker, int] = {}
        answers: dict[int, Measures] = {}
        while True:
            for worker in workers:
                outcome = worker.poll()
                if isinstance(outcome, CallFailure):
                    raise InputError(outcome.cause)
                if outcome is not None:
                    answers[given.pop(worker)] = outcome
                if worker.idle and waiting:
                    given[worker], request = waiting.pop(0)
                    worker.send(request)
            if len(answers) == len(requests):
                return [answers[share] for share in range(len(requests))]
            wait_for_any(workers)


class UnpacedLive(FileSimulator):
    """One live trial at a time. One that fails is not played again, and its fitness is NaN."""

    def __init__(self, file: TaskFile, situation: Situation) -> None:
        super().__init__(file, situation, processes=1)
        self.failures: dict[int, CallFailure] = {}  # of the last batch, by row

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        self._workers = self._workers or [Worker(self._file, live=True)]
        self.failures = {}
        situation = self._situation.changed(model)
        requests = [
            Request("live_trial", values[row : row + 1], seeds[row : row + 1], situation)
            for row in range(len(seeds))
        ]
        try:
            return _joined(requests, [self._play(*numbered) for numbered in enumerate(requests)])
        except BaseException:
            self.close()
            raise

    def _play(self, row: int, request: Request) -> Measures:
        (worker,) = self._workers
        make_ready(worker)
        worker.send(request)
        while (outcome := worker.poll()) is None:
            wait_for_any([worker])
        if isinstance(outcome, CallFailure):
            self.failures[row] = outcome
            return {}
        return outcome


def _joined(requests: Sequence[Request], answers: Sequence[Measures]) -> Measures:
    """NaN stands where a trial lacks a measure."""
    names = sorted({"fitness"}.union(*answers))
    blanks = [np.full(len(request.seeds), np.nan) for request in requests]
    return {
        name: np.concatenate(
            [it.get(name, blank) for it, blank in zip(answers, blanks, strict=True)]
        )
        for name in names
    }
