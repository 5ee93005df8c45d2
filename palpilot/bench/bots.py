"""The speed of a libpyAI bot, counting the CPU time of its process and of the game's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_pilot
from arena.units import FPS
from palpilot import api
from palpilot.launch.pool import cpu_seconds

_BOT = """
import libpyAI as ai
def loop():
    heading = int(ai.selfHeadingDeg())
    room = [ai.wallFeeler(500, heading + step * 360 // {feelers}) for step in range({feelers})]
    ai.thrust(room[0] > 200 and ai.selfSpeed() < 4 or 0 < ai.shotAlert(0) < 60)
    ai.turnLeft(room[0] < 200)
    ai.turnToDeg(ai.aimdir(0))
    ai.fireShot()
ai.start(loop)
"""


def bot(feelers: int, games: int) -> dict[str, float]:
    """Sel against a bot that casts this many feelers in every frame."""
    sel = load_pilot("sel")
    with _bot_file(feelers) as file:
        setup = Setup(sel, Conditions(opponent=file), Rules())
        values = np.tile(sel.genes.defaults, (games, 1))
        play(setup, values[:1], np.arange(1))
        before = cpu_seconds()
        frames = play(setup, values, np.arange(games))["frames"].sum()
        return {"times_real_time": frames / FPS / (cpu_seconds() - before)}


def bot_duel(trials: int, threads: int) -> dict[str, float]:
    """By the clock, with the start of any other processes."""
    with _bot_file(feelers=8) as file:
        api.duel("sel", file, 2, trial_seconds=1)
        started = time.perf_counter()
        score = api.duel("sel", file, trials, threads=threads)
        return {"seconds": time.perf_counter() - started, "fitness": score.fitness.mean}


@contextmanager
def _bot_file(feelers: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "bot.py")).write_text(_BOT.format(feelers=feelers))
        yield str(file)
