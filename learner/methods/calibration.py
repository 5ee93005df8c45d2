"""Fits a simulator to a robot's few trials, and says how sure the fit is.

Besides the knobs, each gene gets an offset and a gain between what was asked and what the robot
did. They express a bent, weak or jammed part that no knob does, and a sparse prior keeps them at
nothing unless the trials insist. Every measure of every trial is fitted, by Gauss-Newton steps.
Measures and trials that fit badly count less, and trials with like genes count as partly one.

Genes and knobs run from 0 to 1 here. A "setting" is a row of knobs, then offsets, then gains.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear
from sklearn.gaussian_process.kernels import Matern

from learner.plan import draw_seeds
from learner.simulator import Knob, Measures, Seeds, Setting, Simulator, score_in_groups
from protocol.genes import GeneTable, Values, by_row

MOST_ADJUSTED_GENES = 64  # with more, few trials could not tell whose offset it is
SMOOTH_STEPS = 41  # a knob with fewer values takes only those
PROBED_KNOBS, PROBED_GENES = 40, 4  # settings, and trials under each, to find the measures' scales
COMPONENTS = 6  # numbers that stand for a trajectory
KNOTS, TERMS = 24, 8  # places at which a measure's worth may have a corner, and corners in all
KNOB_SPREAD = 0.35  # of the prior, about the task's own value
NUDGE = 0.04  # wide, since contacts make slopes rough
SHARED = 0.7  # of a misfit, that a trial with the same genes would repeat
FLOOR = 0.02  # of a measure's usual spread: no fit is trusted more finely
NOTABLE = 0.1  # of the same, for a misfit
LEAST_ERROR = 0.025  # of a knob: more trials do not mend inexact slopes
DRAWS = 6
CAUTION = 1.2  # widens the draws, since a fit to few trials is surer than it should be


class ScaledSimulator:
    """It takes settings, and gives outcomes: rows of fitness and measures, NaN if not taken.

    `outcomes @ summary` is in units of each measure's usual spread, as probes near `centre` show.
    """

    def __init__(self, inner: Simulator, genes: GeneTable, centre: Values, rng: Generator) -> None:
        self.genes, self.knobs, self._inner = genes, inner.knobs, inner
        self.adjusted = len(centre) if len(centre) <= MOST_ADJUSTED_GENES else 0
        knobs = self.knobs.values()
        starts = [knob.values.index(knob.start) / max(1, len(knob.values) - 1) for knob in knobs]
        self.usual = np.concatenate([starts, np.zeros(2 * self.adjusted)])
        self.smooth = np.array([*map(_is_smooth, knobs), *~genes.whole[: self.adjusted]], bool)

        count = PROBED_KNOBS * PROBED_GENES
        probes = rng.normal(centre, 0.1, (count, len(centre))).clip(0, 1)
        turned = rng.normal(starts, 0.2, (PROBED_KNOBS, len(starts))).repeat(PROBED_GENES, 0)
        measures = self._play(probes, turned, draw_seeds(rng, count))
        rows = by_row(["fitness", *sorted(measures.keys() - {"fitness"})]).values()
        self._names = list(chain(*rows))
        outcomes = np.column_stack([measures[name] for name in self._names])
        outcomes = np.where(np.isnan(outcomes), np.nanmedian(outcomes, 0), outcomes)
        away = abs(outcomes[:, 0] - np.median(outcomes[:, 0]))
        tame = away <= 100 * (np.median(away) or np.inf)  # trials that blew up would set the scales
        self._typical = outcomes[tame].mean(0)
        blocks = np.split(outcomes[tame] - self._typical, np.cumsum([*map(len, rows)])[:-1], 1)
        self.summary: Values = block_diag(*map(_principal_axes, blocks))
        self.worth = _worth_of_measures(probes[tame], self.summarise(outcomes[tame]))

    def model(self, setting: Values) -> dict[str, Setting]:
        pairs = zip(self.knobs.items(), setting.tolist(), strict=False)
        return {name: _value_at(knob, place) for (name, knob), place in pairs}

    def outcomes(self, trials: Sequence[Mapping[str, float]]) -> Values:
        return np.array([[trial.get(name, np.nan) for name in self._names] for trial in trials])

    def summarise(self, outcomes: Values) -> Values:
        return np.where(np.isnan(outcomes), self._typical, outcomes) @ self.summary

    def misses(self, outcomes: Values, replayed: Values) -> Values:
        """Summarised. A measure that either side lacks has none, and a huge penalty is cut."""
        return np.asarray((np.nan_to_num(outcomes - replayed) @ self.summary).clip(-100, 100))

    def replay(self, genes: Values, settings: Values, seeds: Seeds) -> Values:
        """Outcomes by setting, genes and measure. Seeds are a row (by genes) or a column."""
        count, done = len(self.knobs), np.tile(genes, (len(settings), 1, 1))
        if self.adjusted:
            offsets, gains = np.split(settings[:, None, count:], 2, 2)
            done += offsets + gains * (2 * genes - 1)
        knobs, seeds = settings[:, :count], np.broadcast_to(seeds, done.shape[:2]).ravel()
        measures = self._play(np.vstack([*done]), knobs.repeat(len(genes), 0), seeds)
        columns = [measures.get(name, np.full(len(seeds), np.nan)) for name in self._names]
        return np.column_stack(columns).reshape(len(settings), len(genes), -1)

    def _play(self, genes: Values, knobs: Values, seeds: Seeds) -> Measures:
        distinct, groups = np.unique(knobs, axis=0, return_inverse=True)
        games = [(self._inner, self.model(row)) for row in distinct]
        return score_in_groups(games, groups, self.genes.from_unit(genes), seeds)


def _is_smooth(knob: Knob) -> bool:
    return knob.is_number and len(knob.values) >= SMOOTH_STEPS


def _value_at(knob: Knob, place: float) -> Setting:
    index = min(max(place, 0), 1) * (len(knob.values) - 1)
    if _is_smooth(knob) and isinstance(knob.start, float):
        return float(np.interp(index, range(len(knob.values)), np.array(knob.values)))
    return knob.values[round(index)]


def _principal_axes(measure: Values) -> Values:
    _, sizes, axes = np.linalg.svd(measure / len(measure) ** 0.5, full_matrices=False)
    axes = axes[:COMPONENTS].T if len(axes) > 1 else np.ones((1, 1))
    floor = sizes[0] / 20 if sizes[0] > 1e-12 else 1
    return np.asarray(axes / np.maximum(sizes[:COMPONENTS], floor))


def _worth_of_measures(genes: Values, rows: Values) -> Callable[[Values], Values]:
    """The part of fitness that follows from the measures, up to a constant.

    A fitness such as "forward, less the drift to either side" has a corner that a few live trials
    cannot locate. The drift itself is smooth, so it can be corrected, and this says what that is
    worth. Terms |measure - knot| are chosen greedily. If they explain under 95%, none is used.
    """
    knots = np.quantile(rows[:, 1:], np.linspace(0, 1, KNOTS, endpoint=False), 0)
    knots[0] -= 100  # far below every value, which makes a straight line
    columns, knots = np.tile(np.arange(1, rows.shape[1]), KNOTS), knots.ravel()
    terms = abs(rows[:, columns] - knots)
    costs = np.hstack([np.ones((len(genes), 1)), genes, genes**2])[:, : len(genes) // 3]
    chosen: list[int] = []
    for _ in range(TERMS if len(columns) else 0):
        basis = np.linalg.qr(np.hstack([costs, terms[:, chosen]])).Q
        fresh, left = (values - basis @ (basis.T @ values) for values in (terms, rows[:, 0]))
        gains = (left @ fresh) ** 2 / ((fresh**2).sum(0) + 1e-6)
        if gains.max() < 5e-4 * len(rows):
            break
        chosen.append(int(gains.argmax()))
    design = np.hstack([terms[:, chosen], costs])
    slopes = np.linalg.lstsq(design, rows[:, 0])[0]
    slopes = slopes[: len(chosen)] * (np.var(rows[:, 0] - design @ slopes) < 0.05)
    return lambda rows: abs(rows[..., columns[chosen]] - knots[chosen]) @ slopes


class Calibration(NamedTuple):
    setting: Values  # the likeliest
    draws: Values  # settings from the posterior
    seeds: Seeds  # a column, with one for each draw
    knob_errors: Values  # standard errors
    gap: float  # log odds that the robot differs in a way that no knob explains


class _Linear(NamedTuple):
    """A fit of the linear model: target = change @ slopes + misfit."""

    change: Values
    whiten: Callable[[Values], Values]  # makes misfits independent, each of size 1
    noise: Values  # of each measure, beyond the simulator's roughness
    spread: Values  # of the prior
    covariance: Values
    likelihoods: Values  # their logarithms, for each measure
    complexity: float  # what the freedom to change takes off their sum


def step_cost(simulator: ScaledSimulator) -> int:
    """The simulated trials that one step of a fit takes, for each live one."""
    return 2 * len(simulator.knobs) + simulator.adjusted + 8


def calibrate(
    simulator: ScaledSimulator,
    genes: Values,
    outcomes: Values,
    start: Values | None,
    effort: int,
    rng: Generator,
) -> Calibration:
    """The posterior over settings. It takes steps from `start` for about `effort` trials."""
    (count, size), knobs, smooth = genes.shape, len(simulator.knobs), simulator.smooth
    usual, seeds = simulator.usual, draw_seeds(rng, count)
    parts = [knobs, simulator.adjusted, simulator.adjusted]
    low, high = np.repeat([0, -1, -0.5], parts), np.repeat([1, 1, 0.5], parts)
    if not len(usual):
        return Calibration(usual, np.zeros((DRAWS, 0)), draw_seeds(rng, DRAWS)[:, None], usual, 0)
    taken = np.isfinite(outcomes) @ (simulator.summary != 0)

    def misses(settings: Values) -> Values:
        return simulator.misses(outcomes, simulator.replay(genes, settings, seeds))

    def misfits(settings: Values) -> Values:
        misfit = count * np.log((misses(settings) ** 2).mean(1) + NOTABLE**2).sum(1)
        return np.asarray(misfit + (((settings - usual) / KNOB_SPREAD) ** 2).sum(1))

    setting = usual if start is None else start
    if knobs and (count <= 3 or start is None):  # slopes lead only to the nearest fit
        scattered = np.tile(usual, (max(16, effort // 10 // count), 1))
        scattered[1:, :knobs] = rng.random((len(scattered) - 1, knobs))
        scattered = np.vstack([setting, scattered])
        setting = scattered[misfits(scattered).argmin()]
    doubts = np.zeros(knobs)  # of the knobs with few values: how far off another fair choice lies
    for index, knob in enumerate(simulator.knobs.values()):
        if not smooth[index]:
            options = np.tile(setting, (len(knob.values), 1))
            options[:, index] = np.linspace(0, 1, len(options))
            setting = options[(costs := misfits(options)).argmin()]
            doubts[index] = abs(options[costs < costs.min() + 8] - setting).max() / 2

    shared = SHARED * Matern(0.2 * size**0.5)(genes)
    free = np.concatenate([smooth, smooth[knobs:]])
    for _ in range(4 if start is None else np.clip(effort // (count * step_cost(simulator)), 1, 4)):
        miss, slopes, rough = _linearise(misses, setting, simulator, genes, rng)
        target = miss + np.tensordot(setting - usual, slopes, 1)
        full = _weigh(slopes, target, rough, taken, shared, knobs)
        plain = _weigh(slopes[:knobs], target, rough, taken, 0 * shared, knobs)
        design = full.whiten(slopes).reshape(len(setting), target.size).T
        wanted = np.append(full.whiten(target), np.zeros(len(setting)))
        system = np.vstack([design, np.diag(1 / full.spread)])
        aim = lsq_linear(system, wanted, (low - usual, high - usual), "bvls").x
        # The last is by the knobs alone, or an offset would stay where it once stood in for one.
        moves = (usual + aim - setting) * np.array([[1], [0.5], [0.2]])
        moves = np.vstack([moves, usual + np.pad(plain.change, (0, len(aim) - knobs)) - setting])
        tries = np.vstack([(setting + moves * free).clip(low, high), setting])
        costs = full.whiten(np.vstack([misses(tries[:-1]), miss[None]])) ** 2
        prior = (((tries - usual) / full.spread) ** 2).sum(1)
        setting = tries[(costs.sum((1, 2)) + prior).argmin()]

    scatter = free * rng.multivariate_normal(0 * usual, full.covariance, DRAWS // 2, method="eigh")
    draws = (setting + CAUTION * np.vstack([scatter, -scatter])).clip(low, high)
    # A misfit too small to matter, or within the simulator's own roughness, is no sign of a gap.
    telling = plain.noise > np.maximum(NOTABLE, np.sqrt((rough**2).mean(0)))
    gap = (full.likelihoods - plain.likelihoods)[telling].sum() - full.complexity + plain.complexity
    errors = np.hypot(1.5 * np.sqrt(full.covariance.diagonal()[:knobs]), LEAST_ERROR)
    errors = np.where(smooth[:knobs], errors, doubts)
    return Calibration(setting, draws, draw_seeds(rng, DRAWS)[:, None], errors, float(gap))


def _linearise(
    misses: Callable[[Values], Values],
    setting: Values,
    simulator: ScaledSimulator,
    genes: Values,
    rng: Generator,
) -> tuple[Values, Values, Values]:
    """The misses, the outcomes' slopes, and how far the outcomes bend away from those slopes."""
    knobs, smooth = len(simulator.knobs), simulator.smooth
    axes = np.eye(len(smooth), len(setting))
    ahead, behind = axes * np.minimum(NUDGE, 1 - setting), -axes * np.minimum(NUDGE, setting)
    # Genes are many, so they are nudged one way only.
    ahead[knobs:] = axes[knobs:] * NUDGE * rng.choice([-1, 1], (simulator.adjusted, 1))
    behind[knobs:] = 0
    mixes = rng.normal(0, NUDGE / (smooth.sum() + 1) ** 0.5, (3, len(smooth))) * smooth
    moves = [ahead * smooth[:, None], behind * smooth[:, None], mixes @ axes, 0 * setting]
    distinct, which = np.unique(np.vstack(moves), axis=0, return_inverse=True)
    after, before, mixed, (miss,) = np.split(misses(setting + distinct)[which], [len(axes), -4, -1])
    slopes = (before - after) / (ahead - behind).diagonal()[:, None, None]
    rough = np.sqrt(((miss - mixed - np.tensordot(mixes, slopes, 1)) ** 2).mean(0))
    gains = slopes[knobs:] * (2 * genes.T[: simulator.adjusted, :, None] - 1)
    return miss, np.vstack([slopes, gains]), rough


def _weigh(
    slopes: Values,
    target: Values,
    rough: Values,
    taken: NDArray[np.bool_],
    shared: Values,
    knobs: int,
) -> _Linear:
    """Sparse Bayesian learning (Tipping, 2001), with Student's t weights for whole trials."""
    size, (count, measures) = (len(slopes) - knobs) // 2, target.shape
    spread = np.repeat([KNOB_SPREAD, 0.1], [knobs, 2 * size])
    noise, wildness = np.sqrt((target**2).mean(0) / 4 + NOTABLE**2), np.ones(count)
    for _ in range(12):
        # Only a trial's own part of the misfit is weighted. Else the weights would bias the fit.
        own = np.outer(wildness - shared.diagonal(), noise**2) + rough**2 + 1e8 * ~taken
        misfit = np.multiply.outer(noise**2, shared) + own.T[:, None] * np.eye(count)
        unmix = np.linalg.inv(np.linalg.cholesky(misfit))  # for each measure
        whiten = partial(np.einsum, "mij,...jm->...im", unmix)
        design = whiten(slopes).reshape(len(slopes), target.size)
        covariance = np.linalg.inv(design @ design.T + np.diag(spread**-2))
        change = covariance @ design @ whiten(target).ravel()
        left = target - np.tensordot(change, slopes, 1)
        squares = whiten(left) ** 2
        likelihoods = (np.log(unmix.diagonal(0, 1, 2)).T - squares / 2).sum(0)
        complexity = ((change / spread) ** 2).sum() - np.linalg.slogdet(covariance / spread**2)[1]
        fit = _Linear(change, whiten, noise, spread, covariance, likelihoods, complexity / 2)

        used = (design * (covariance @ design)).sum(0).reshape(count, measures).sum(0)
        spare = np.maximum(taken.sum(0) - used, 0) + 1
        noise = np.sqrt((squares.sum(0) * noise**2 + NOTABLE**2) / spare + FLOOR**2)
        wildness = (4 + (left**2 / (noise**2 + rough**2)).sum(1)) / (4 + taken.sum(1))
        wildness = np.maximum(wildness / np.median(wildness), 1)
        # A gene's offset needs about 2.5 standard errors to be kept.
        known = (1 - covariance.diagonal() / spread**2)[knobs:].reshape(2, size).sum(0)
        variance = (change[knobs:] ** 2).reshape(2, size).sum(0) / (known + 1)
        spread = np.concatenate([spread[:knobs], np.tile(np.sqrt(variance).clip(1e-3, 0.5), 2)])
    return fit
