"""Takes luck and the time of day out of a bot's process, so that a seed decides its game."""

import os
import random
import threading
import time
from typing import Any

_EPOCH = 1_500_000_000.0
_TICK = 1e-5  # seconds that each look at the clock takes, so that a wait on it ends
_LONGEST_NAP = 5.0  # seconds; a bot that sleeps longer in one frame has hung


def seed_everything(seed: int) -> None:
    """Generators that are given no seed, NumPy's too, draw theirs from the system's entropy."""
    entropy = random.Random(seed)
    own_seed = random.Random.seed

    def seed_from_entropy(generator: random.Random, a: Any = None, version: int = 2) -> None:
        own_seed(generator, entropy.getrandbits(64) if a is None else a, version)

    module: Any = random
    module.Random.seed = seed_from_entropy
    module.seed = module._inst.seed
    module._urandom = os.urandom = entropy.randbytes
    random.seed()


class GameClock:
    """Stands in for the `time` module's clock. Sleeping costs the bot frames, and us no time."""

    def __init__(self, seed: int, fps: int) -> None:
        self._start = _EPOCH + seed % 100_000_000  # bots seed their generators from the clock
        self._fps = fps
        self._seconds = 0.0  # by the bot's clock, which runs ahead of the game's while it sleeps
        self._game_seconds: float | None = None
        self._really_sleep = time.sleep
        module: Any = time
        module.time = module.perf_counter = self._read
        module.time_ns = module.perf_counter_ns = lambda: int(self._read() * 1e9)
        module.sleep = self._sleep

    def awake_at(self, frame: int) -> bool:
        seconds = frame / self._fps
        if self._game_seconds is None:  # the game waits for a bot that sleeps before it joins
            self._start, self._seconds = self._start + self._seconds, 0.0
        self._game_seconds = seconds
        awake = self._seconds <= seconds
        self._seconds = max(self._seconds, seconds)
        return awake

    def _read(self) -> float:
        self._seconds += _TICK
        return self._start + self._seconds

    def _sleep(self, seconds: float) -> None:
        ahead = 0 if self._game_seconds is None else self._seconds + seconds - self._game_seconds
        if ahead > _LONGEST_NAP or threading.current_thread() is not threading.main_thread():
            self._really_sleep(seconds)
        else:
            self._seconds += seconds
