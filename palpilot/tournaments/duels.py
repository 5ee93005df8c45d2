"""One pilot against another, over many trials."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_entrant
from learner.plan import Purpose, draw_seeds
from palpilot.launch.cores import usable_cores
from palpilot.settings import Settings, merge
from palpilot.tasks.xpilot.task import side_conditions, trial_rules
from palpilot.tournaments.server_duels import real_duel
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.intervals import Estimate, estimate

MAX_TRIALS = 10_000_000
BATCH = 2000  # trials between chances to interrupt


@dataclass(frozen=True)
class DuelScore:
    """Means for a trial, from the first pilot's side."""

    trials: int
    frames: int  # of all trials
    fitness: Estimate
    kills: float
    deaths: float


def duel_setup(first: str, second: str, settings: Settings, live: bool) -> tuple[Setup, Values]:
    """The game, and the first pilot's gene values."""
    side, given = ("live", settings.live) if live else ("sim", settings.sim)
    pilot, values = load_entrant(first)
    conditions = side_conditions(pilot, side, merge(given, {"opponent": second}))
    rules = trial_rules(settings.model_copy(update={"pilot": pilot.name}).with_presets())
    return Setup(pilot, conditions, rules), values


def duel(first: str, second: str, trials: int, settings: Settings, live: bool) -> DuelScore:
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"a duel takes 2 to {MAX_TRIALS:,} trials, not {trials}")
    seeds = draw_seeds(settings.rng(Purpose.MEASURING, 0), trials)
    threads = settings.threads or usable_cores()
    if live and settings.live_arena == "xpilot":
        play_batch, values = real_duel(first, second, settings)
    else:
        setup, values = duel_setup(first, second, settings, live)
        play_batch = partial(play, setup, threads=threads)
    fitness, totals = [], dict.fromkeys(("frames", "kills", "deaths"), 0.0)
    for batch in np.split(seeds, range(BATCH * threads, trials, BATCH * threads)):
        measures = play_batch(np.tile(values, (len(batch), 1)), batch)
        fitness.append(measures["fitness"])
        totals = {name: total + float(measures[name].sum()) for name, total in totals.items()}
    return DuelScore(
        trials=trials,
        frames=int(totals["frames"]),
        fitness=estimate(np.concatenate(fitness)),
        kills=totals["kills"] / trials,
        deaths=totals["deaths"] / trials,
    )
