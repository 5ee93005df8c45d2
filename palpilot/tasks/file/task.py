"""A task file behind the interface that the Xpilot game has.

A task file's trials in batches: simulated ones for the learner, live ones for studies.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.arenas.base import Arenas, Schedule
from learner.mixtures import Randomised
from learner.simulator import Measures, Model, Simulator
from palpilot.settings import Settings
from palpilot.settings.trees import split_choices
from palpilot.tasks.file.arenas import FileArenas
from palpilot.tasks.file.declarations import Situation, TaskFile
from palpilot.tasks.file.serving import Request
from palpilot.tasks.file.worker import CallFailure, Worker, make_ready, stop_all, wait_for_any
from protocol.genes import Values
from protocol.plumbing.errors import InputError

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


XPILOT_ONLY = ("pilot", "hidden", "imitate", "fitness", "trial_seconds", "xpilot", "live_arena")
CLOSING_SHARE = 0.1  # of the rounds' live trials
FEWEST_CLOSING_TRIALS = 3


class UserTask:
    def __init__(self, path: Path, settings: Settings) -> None:
        for key in XPILOT_ONLY:
            if getattr(settings, key) != Settings.model_fields[key].default:
                raise InputError(f"setting {key}: it is for the Xpilot game, not for a task file")
        self._settings, self._file = settings, TaskFile(path)
        self.name, self.source = path.name, self._file.source
        self.genes, self.fitness_range = self._file.genes, self._file.fitness_range
        self.rules: dict[str, int | str] = {}

    def describe(self, values: Values) -> dict[str, Any]:
        return self.genes.named(values)

    def parse(self, described: Mapping[str, Any]) -> Values:
        return self.genes.parse(described)

    def start(self, rng: np.random.Generator) -> None:
        return None

    def simulator(self, threads: int) -> Simulator:
        usual = Situation(live=False, changes={})
        declared = self._file.conditions
        # A list is a choice, unless the condition holds several values anyway.
        own = {name: it for name, it in self._settings.sim.items() if not declared.is_single(name)}
        single, choices = split_choices(
            {k: it for k, it in self._settings.sim.items() if k not in own}
        )
        for name, options in choices.items():
            for option in options:
                declared.change(usual, {name: option}, "sim")
        simulator = FileSimulator(self._file, declared.change(usual, own | single, "sim"), threads)
        return Randomised(simulator, choices) if choices else simulator

    def oracle(self, threads: int, round_: int) -> Simulator:
        return FileSimulator(self._file, self._live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int) -> Simulator:
        return UnpacedLive(self._file, self._live_schedule().at(round_))

    def usual_conditions(self, side: str) -> dict[str, Any]:
        return self._file.conditions.values_in(Situation(live=side == "live", changes={}))

    def check_live(self) -> None:
        self._live_schedule()

    def arena_count(self, usual: int) -> int:
        return self._settings.arenas or 1  # one robot

    def arenas(self, count: int) -> Arenas:
        return FileArenas(self._file, self._live_schedule(), count, self._settings.speed)

    def defaults(self) -> dict[str, Any]:
        """For the settings whose usual values suit a game, where a live trial costs nothing."""
        settings = self._settings
        usual = Settings.model_fields["closing_trials"].default
        rounds = 1 if settings.minutes else max(1, settings.generations // settings.interval)
        live_trials = rounds * (settings.round_size or settings.population)
        share = max(round(CLOSING_SHARE * live_trials), FEWEST_CLOSING_TRIALS)
        defaults = {"agents": self._file.agents, "closing_trials": min(share, usual)}
        return defaults if self._file.plays else defaults | {"play_seconds": 0}

    def _live_schedule(self) -> Schedule[Situation]:
        change = self._file.conditions.change
        return Schedule(
            change(Situation(live=True, changes={}), self._settings.live, "live"),
            self._settings.schedule,
            lambda situation, changes: change(situation, changes, "schedule"),
        )
