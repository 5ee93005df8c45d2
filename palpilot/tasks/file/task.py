"""A task file behind the interface that the Xpilot game has.

Its trials are played in batches by workers: simulated ones for the learner, live ones for studies.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from agent.arenas.base import Arenas, Schedule
from learner.adapting import AdaptiveRun
from learner.beliefs import Estimator
from learner.rounds import Failure, FailureLog
from learner.simulator import Knob, Measures, Model, Randomised, Seeds, Simulator, join_trials
from palpilot.settings import Settings
from palpilot.settings.models import IDLE_WHEN_CHOOSING
from palpilot.settings.trees import split_choices
from palpilot.tasks.file.declarations import Overrides, TaskFile
from palpilot.tasks.file.serving import Request
from palpilot.tasks.file.trials import read_trials
from palpilot.tasks.file.workers import FileArenas, Worker, stop_all, wait_for_any
from protocol.genes import Values
from protocol.plumbing.errors import InputError

SHARES = 3  # of a batch for each worker, so that one with long trials does not hold up the rest
MEASURING_FAILURES = 3  # in a row, after which a chromosome's other measuring games are not played
XPILOT_ONLY = ("pilot", "hidden", "imitate", "fitness", "trial_seconds", "xpilot", "live_arena")
CLOSING_SHARE = 0.1  # of the rounds' live trials
FEWEST_CLOSING_TRIALS = 3


class FileSimulator(Simulator):
    """Its workers start when they are first needed."""

    def __init__(self, file: TaskFile, overrides: Overrides, processes: int) -> None:
        self._file, self._overrides, self._processes = file, overrides, processes
        self._workers: list[Worker] = []
        starts, knobs = file.conditions.values_in(overrides), file.conditions.knobs
        self.knobs = {name: Knob.among(starts[name], knob.values) for name, knob in knobs.items()}

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        count = min(len(seeds), SHARES * self._processes) if self._processes > 1 else 1
        shares = zip(np.array_split(values, count), np.array_split(seeds, count), strict=True)
        overrides = self._overrides.changed(model)
        outcome = self._play([Request("simulate", *share, overrides) for share in shares])
        if isinstance(outcome, Failure):
            self.close()  # the other workers still owe answers to this batch
            raise InputError(outcome.cause)
        return outcome

    def close(self) -> None:
        workers, self._workers = self._workers, []
        stop_all(workers)

    def _play(self, requests: Sequence[Request], live: bool = False) -> Measures | Failure:
        """The trials of all the requests, or the first failure."""
        workers, waiting = self._workers, list(enumerate(requests))
        given: dict[Worker, int] = {}
        answers: dict[int, Measures] = {}
        try:
            while len(workers) < min(self._processes, len(requests)):
                workers.append(Worker(self._file, live))
            while True:
                for worker in workers:
                    outcome = worker.poll()
                    if isinstance(outcome, Failure):
                        return outcome
                    if outcome is not None:
                        answers[given.pop(worker)] = dict(sorted(outcome.items()))
                    if worker.idle and waiting:
                        given[worker], request = waiting.pop(0)
                        worker.send(request)
                if len(answers) == len(requests):
                    return join_trials([answers[share] for share in sorted(answers)])
                wait_for_any(workers)
        except BaseException:
            self.close()  # or the next batch would get the answers to this one
            raise


class _UnpacedLive(FileSimulator):
    """Live trials, one at a time. They may drive hardware, so none that fails is repeated for long.

    A chromosome that fails in a round is set aside for good.
    Measuring games must select nothing, so their failures count only within their batch.
    """

    def __init__(self, file: TaskFile, overrides: Overrides, failures: FailureLog) -> None:
        super().__init__(file, overrides, processes=1)
        self._failures = failures

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        overrides, in_a_row = self._overrides.changed(model), Counter[bytes]()
        trials: list[Measures] = [{"fitness": np.full(1, np.nan)}] * len(seeds)
        for row, genes in enumerate(map(np.ndarray.tobytes, values)):
            if genes in self._failures.set_aside or in_a_row[genes] >= MEASURING_FAILURES:
                continue
            request = Request("live_trial", values[[row]], seeds[[row]], overrides)
            if isinstance(outcome := self._play([request], live=True), Failure):
                in_a_row[genes] += 1
                self._failures.last_cause = outcome.cause
                if not self._failures.is_measuring:
                    self._failures.set_aside[genes] = outcome
            else:
                trials[row], in_a_row[genes] = trials[row] | outcome, 0
        return join_trials(trials)


class UserTask:
    def __init__(self, path: Path, settings: Settings) -> None:
        for key in XPILOT_ONLY:
            if getattr(settings, key) != Settings.model_fields[key].default:
                raise InputError(f"setting {key}: it is for the Xpilot game, not for a task file")
        self._settings, self._file = settings, TaskFile(path)
        self.name = path.name
        self.source: Path | None = self._file.source
        self.genes, self.fitness_range = self._file.genes, self._file.fitness_range
        self.rules: dict[str, int | str] = {}
        self.describe, self.parse = self.genes.named, self.genes.parse

    def start(self, rng: np.random.Generator) -> None:
        return None

    def simulator(self, threads: int) -> Simulator:
        usual = Overrides(live=False, changes={})
        declared = self._file.conditions
        # A list is a choice, unless the condition holds several values anyway.
        sim, values = self._settings.sim, declared.values_in(usual)
        plain = {key: sim[key] for key in sim if isinstance(values.get(key), int | float | str)}
        single, choices = split_choices(plain)
        for name, options in choices.items():
            for option in options:
                declared.change(usual, {name: option}, "sim")
        simulator = FileSimulator(self._file, declared.change(usual, sim | single, "sim"), threads)
        return Randomised(simulator, choices) if choices else simulator

    def estimator(self, simulator: Simulator) -> Estimator:
        from learner.methods.fitting import TrialFitter  # an agent's install lacks its libraries

        return TrialFitter(simulator, self.genes, self._settings.fit_trials)

    def sparing_run(self, simulator: Simulator, start: Values | None) -> Callable[..., AdaptiveRun]:
        """What makes a run that chooses its trials. With a step limit, they lead from `start`."""
        from learner.sparing import SparingRun

        start, past = self.genes.defaults if start is None else start, []
        if path := self._settings.past_trials:
            names = simulator.score(start[None], np.zeros(1, np.int64), {})
            past = read_trials(Path(path), self.genes, self.fitness_range, names)
        return partial(SparingRun, past=past, step=self._file.max_step, safe_start=start)

    def repertoire(self) -> dict[str, Values]:
        return {}

    def oracle(self, threads: int, round_: int) -> Simulator:
        return FileSimulator(self._file, self._live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int, failures: FailureLog) -> Simulator:
        if self._file.max_step:
            raise InputError("a study tries any genes live, so it cannot keep to MAX_STEP")
        return _UnpacedLive(self._file, self._live_schedule().at(round_), failures)

    def usual_conditions(self, side: str) -> dict[str, Any]:
        return self._file.conditions.values_in(Overrides(live=side == "live", changes={}))

    def check_live(self) -> None:
        self._live_schedule()

    def arena_count(self, usual: int) -> int:
        return self._settings.arenas or 1  # one robot

    def arenas(self, count: int) -> Arenas:
        return FileArenas(self._file, self._live_schedule(), count, self._settings.speed)

    def check_plan(self) -> None:
        """Raise for what a run would have to ignore."""
        settings = self._settings
        if not settings.chooses_trials:
            if self._file.max_step or settings.past_trials:
                what = "setting past_trials" if settings.past_trials else f"{self.name}: MAX_STEP"
                raise InputError(f"{what}: it needs live_trials, and the method adaptive")
            return
        for key, usual in IDLE_WHEN_CHOOSING.items():
            if getattr(settings, key) != usual:
                raise InputError(f"setting {key}: with live_trials, each round is one chosen trial")
        if not (settings.generations or settings.minutes):
            raise InputError("setting generations: they come before the live trials, so must end")

    def defaults(self) -> dict[str, Any]:
        """For the settings whose usual values suit a game, where a live trial costs nothing."""
        settings = self._settings
        usual = Settings.model_fields["closing_trials"].default
        rounds = 1 if settings.minutes else max(1, settings.generations // settings.interval)
        live_trials = rounds * (settings.round_size or settings.population)
        share = max(round(CLOSING_SHARE * live_trials), FEWEST_CLOSING_TRIALS)
        defaults = {"agents": self._file.agents, "closing_trials": min(share, usual)}
        return defaults if self._file.plays else defaults | {"play_seconds": 0}

    def _live_schedule(self) -> Schedule[Overrides]:
        change = self._file.conditions.change
        first = change(Overrides(live=True, changes={}), self._settings.live, "live")
        return Schedule(first, self._settings.stages, lambda old, new: change(old, new, "schedule"))
