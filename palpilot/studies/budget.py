"""Equal CPU time for every method: the setting `minutes` in a study.

The study's generations then stand for equal shares of that time, and a method evolves as many true
generations as fit in each. Only learning counts: evolving, fitting and choosing a champion. Live
trials, measuring games and compiling do not.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from learner.simulator import Simulator
from palpilot.launch.pool import cpu_seconds
from palpilot.settings import Settings
from palpilot.settings.files import named_files
from protocol.common.genes import Values

WARMING_TRIALS = 64  # enough to meet each alternative of a simulator that draws among several


class CpuBudget:
    """With no `minutes`, it only keeps count."""

    def __init__(self, settings: Settings) -> None:
        self.used = 0.0
        self._share = 60 * (settings.minutes or 0) / settings.generations
        # Only a user's file runs in other processes, which are slow to add up.
        has_workers = settings.minutes and named_files(settings.given())
        self._clock = cpu_seconds if has_workers else time.process_time

    @contextmanager
    def running(self) -> Iterator[None]:
        started = self._clock()
        yield
        self.used += self._clock() - started

    def is_behind(self, generation: int, reserve: float) -> bool:
        return self.used + reserve < generation * self._share


def warm_up(simulator: Simulator, values: Values) -> None:
    """Play whatever may have to be compiled, such as each opponent that fitting may try."""
    seeds = np.random.default_rng(0).integers(2**63, size=WARMING_TRIALS)
    simulator.score(np.tile(values, (len(seeds), 1)), seeds, {}, detailed=True)
    for name, knob in simulator.knobs.items():
        for choice in () if knob.is_number else knob.values:
            simulator.score(values[None], seeds[:1], {name: choice})
