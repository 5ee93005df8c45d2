"""How well the built-in live arena predicts the real game, for one pilot or in ranking many."""

import math
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count
from scipy.stats import kendalltau, norm, spearmanr

from agent.xpilot.arenas import private
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_flyer
from learner.plan import Purpose, draw_seeds
from learner.rounds import FailureLog
from learner.simulator import Measures, join_trials
from palpilot.jobs.folders import Progress
from palpilot.settings import Settings
from palpilot.tasks.base import new_run
from palpilot.tasks.xpilot.games import named_game
from palpilot.tasks.xpilot.real_server import on_servers
from palpilot.tasks.xpilot.task import XpilotTask
from protocol.genes import Values
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate

MIN_CHROMOSOMES, MAX_CHROMOSOMES = 8, 1000
MAX_TRIALS = 10_000
ARENA_TRIALS = 10  # for each real one, since they cost next to nothing
COMPARED = ("kills", "deaths", "wall_deaths", "fitness")
_BATCH = 10  # real trials between two reports of progress


@dataclass(frozen=True)
class Fidelity:
    rank_correlation: Estimate  # Spearman's, with an interval over chromosomes
    real_with_itself: float  # between the two halves of the real trials
    fitness: dict[str, list[float]]  # each chromosome's mean, in "arena" and "real"
    measures: dict[str, dict[str, float]]  # the mean of each over all trials, likewise


@dataclass(frozen=True)
class Agreement:
    """One measure's mean for a trial."""

    arena: Estimate
    real: Estimate
    difference: Estimate  # real less arena


def measure_pilot(
    name: str, settings: Settings, trials: int, progress: Progress
) -> dict[str, Agreement]:
    settings = _on_own_servers(settings, trials)
    game, values = named_game(name, settings, "live")
    on_servers(game, settings)
    rng, threads = settings.rng(Purpose.MEASURING, 0), settings.threads or cpu_count()
    opponent = game.opponent or load_flyer("robot")  # the arena's likeness of the server's
    in_arena = Setup(game.pilot, game.conditions, game.rules, opponent=opponent)
    arena = play(in_arena, values, draw_seeds(rng, ARENA_TRIALS * trials), threads)
    real = []
    for seeds in np.split(draw_seeds(rng, trials), range(_BATCH, trials, _BATCH)):
        real.append(private.play(game, np.tile(values, (len(seeds), 1)), seeds))
        progress(min(len(real) * _BATCH, trials), trials)
    seen = join_trials(real)
    steps = dict.fromkeys(COMPARED, 1) | {"fitness": 0}
    return {name: agreement(arena[name], seen[name], step=steps[name]) for name in COMPARED}


def agreement(arena: Values, real: Values, step: float = 0) -> Agreement:
    """The difference's interval is put together from those of the two means (Zou and Donner)."""
    ours, theirs = estimate(arena, step), estimate(real, step)
    gap = theirs.mean - ours.mean
    below = math.hypot(theirs.mean - theirs.low, ours.high - ours.mean)
    above = math.hypot(theirs.high - theirs.mean, ours.mean - ours.low)
    return Agreement(ours, theirs, Estimate(gap, gap - below, gap + above))


def _on_own_servers(settings: Settings, trials: int) -> Settings:
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials takes 2 to {MAX_TRIALS:,}, not {trials}")
    return settings.model_copy(update={"live_arena": "xpilot", "xpilot": ()})


def measure_ranking(settings: Settings, count: int, trials: int, progress: Progress) -> Fidelity:
    if not MIN_CHROMOSOMES <= count <= MAX_CHROMOSOMES:
        raise InputError(f"--chromosomes takes {MIN_CHROMOSOMES} to {MAX_CHROMOSOMES}, not {count}")
    settings = _on_own_servers(settings.with_presets(), trials)
    task, threads = XpilotTask(settings), settings.threads or cpu_count()
    task.check_live()
    games = {"arena": task.oracle(threads, 0), "real": task.unpaced_live(threads, 0, FailureLog())}
    rng, picks = settings.rng(Purpose.MEASURING, 0), settings.rng(Purpose.MEASURING, 1)
    results: dict[str, list[Measures]] = {side: [] for side in games}
    # One at random from each generation of a run in simulation: from random to evolved.
    run = new_run(settings, task, task.simulator(threads))
    for number in range(1, count + 1):
        chromosome = run.genome.decode(picks.choice(run.evolve().chromosomes))
        for side, game in games.items():
            seeds = draw_seeds(rng, trials * (ARENA_TRIALS if side == "arena" else 1))
            copies = np.tile(chromosome, (len(seeds), 1))
            results[side].append(game.score(copies, seeds, {}))
        progress(number * trials, count * trials)
    return compare(results["arena"], results["real"])


def compare(arena: list[Measures], real: list[Measures]) -> Fidelity:
    """Each list has the trials of one chromosome after another."""
    sides = {"arena": join_trials(arena), "real": join_trials(real)}
    fitness = {side: own["fitness"].reshape(len(real), -1) for side, own in sides.items()}
    means = {side: trials.mean(axis=1) for side, trials in fitness.items()}
    halves = (fitness["real"][:, first::2].mean(axis=1) for first in (0, 1))
    listed = {side: values.tolist() for side, values in means.items()}
    measures = {side: {key: float(own[key].mean()) for key in own} for side, own in sides.items()}
    return Fidelity(rank_estimate(*means.values()), _rank_correlation(*halves), listed, measures)


def rank_estimate(first: Values, second: Values) -> Estimate:
    """By Fisher's transformation, with Bonett and Wright's standard error (2000)."""
    count, found = len(first), _rank_correlation(first, second)
    kendalls = float(kendalltau(first, second).statistic) if found else 0.0
    unbiased = ((count + 1) * found - 3 * kendalls) / (count - 2)  # Spearman's leans towards 0
    half_step = 6 / (count**3 - count)  # few ranks give few values, and a swap is one step
    ends = np.clip(np.sort([found, unbiased]) + np.array([-half_step, half_step]), -1, 1)
    margins = np.tanh(norm.ppf([0.025, 0.975]) * math.sqrt((1 + found**2 / 2) / (count - 3)))
    # By the sum rule of tanh, which holds at -1 and 1 too.
    return Estimate(found, *((ends + margins) / (1 + ends * margins)).tolist())


def _rank_correlation(first: Values, second: Values) -> float:
    """0 where one side does not vary, and so ranks nothing."""
    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0
