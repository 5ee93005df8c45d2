"""The estimator of a task file, which needs nothing but live trials and the simulator.

After each trial it calibrates the simulator, and keeps a surrogate of the robot. A trial that is
far worse than predicted casts doubt: if the champion is then tried again and is as bad, the robot
has changed, and what came before is forgotten. A round of many trials shows a change by
itself, if it takes other knobs to explain them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from learner.beliefs import Belief, Company, Evidence, Stretch, Tried
from learner.methods.calibration import Calibration, ScaledSimulator, calibrate, step_cost
from learner.methods.surrogate import Surrogate
from learner.simulator import Simulator
from protocol.champions import Knobs
from protocol.genes import GeneTable, Values

KEPT_TRIALS, KEPT_FAILURES = 60, 256  # for each agent
FEWEST_TRIALS = 3  # before a knob is given a value, and in a round that shows a change by itself
SURPRISE = 4.0  # standard deviations of fitness
SETTLED = 8  # trials, before which a surprise must be greater
GAP_ODDS = 10.0  # as a logarithm; at half of this, a knob's value is already in doubt
NO_KNOB = "no knob explains the live trials, so none can be pinned down"


class Memory(NamedTuple):
    """A belief's scratch, once a trial has succeeded."""

    surrogate: Surrogate
    trials: Sequence[Tried]  # that it is made from
    unfitted: int  # of them, that came after its calibration
    doubted: Surrogate | None = None  # the one before, if the last trial was a shock to it


class TrialFitter:
    watches = False

    def __init__(self, simulator: Simulator, genes: GeneTable, budget: int) -> None:
        """`budget` is about how many simulated trials a revision and a search may play."""
        self._inner, self._genes, self._budget = simulator, genes, budget
        self._scaled: ScaledSimulator | None = None

    def revise(
        self, belief: Belief, evidence: Evidence, company: Company, rng: Generator
    ) -> Belief:
        new = [trial for trial in evidence if isinstance(trial, Tried)]
        belief = self.recalled(belief, rng)
        memory: Memory | None = belief.scratch
        good, doubted = [trial for trial in new if trial.measures], None
        afresh = Belief(changes=belief.changes + 1)
        if memory and len(good) >= FEWEST_TRIALS:
            if belief.is_explained and memory.surrogate.strangeness(*self._arrays(good, rng)) > 2:
                alone = self.believe(afresh, new, rng)
                if alone.is_explained and alone.distance(belief.model, self._inner.knobs):
                    return alone
        elif memory and good:
            old, (genes, outcomes) = memory.doubted or memory.surrogate, self._arrays(good, rng)
            if old.shortfall(genes, outcomes) > SURPRISE * max(1, SETTLED / len(old.genes)) ** 2:
                if memory.doubted and np.allclose(genes, old.champion, atol=1e-6):
                    return self.believe(afresh, [belief.trials[-1], *new], rng)
                doubted = old
        revised = self.believe(belief, new, rng)
        memory = revised.scratch
        return replace(revised, scratch=memory and memory._replace(doubted=doubted))

    def worth(self, stretch: Stretch) -> tuple[float, float]:
        return 0.0, 0.0

    def recalled(self, belief: Belief, rng: Generator) -> Belief:
        """With its scratch, which a restart loses."""
        return belief if belief.scratch else self.believe(belief, (), rng)

    def are_alike(self, first: Memory, second: Memory, rng: Generator) -> bool:
        """Whether what is known of the better-known robot predicts the trials of the other."""
        fewer, more = sorted((first, second), key=lambda memory: len(memory.trials))
        return more.surrogate.strangeness(*self._arrays(fewer.trials, rng)) < 1

    def believe(self, belief: Belief, new: Sequence[Tried], rng: Generator) -> Belief:
        """With these trials too, which are taken to be of the same robot."""
        failed = [trial for trial in (*belief.trials, *new) if not trial.measures][-KEPT_FAILURES:]
        good = [trial for trial in (*belief.trials, *new) if trial.measures]
        if not good:
            unknown = ["nothing is known yet"]
            return Belief(phrases=unknown, grounds="no trial has succeeded", trials=failed)
        good, memory = self._most_useful(good, KEPT_TRIALS), belief.scratch
        unfitted = sum(bool(trial.measures) for trial in new)
        if memory and not unfitted:
            return replace(belief, trials=[*failed, *good])
        simulator = self._simulator(good, rng)
        unfitted += memory.unfitted if memory else 0
        if memory and len(good) > 10 and unfitted < len(good) / 8:  # a new fit would move little
            fit = memory.surrogate.fit
        else:
            start = np.array(belief.setting) if belief.setting else None
            most = self._budget // step_cost(simulator) // (6 if start is None else 3)
            fitted = self._arrays(self._most_useful(good, max(most, SETTLED)), rng)
            fit, unfitted = calibrate(simulator, *fitted, start, self._budget // 3, rng), 0
        memory = Memory(Surrogate(simulator, fit, *self._arrays(good, rng)), good, unfitted)
        worded = _in_words(simulator, fit, len(good))
        return replace(worded, changes=belief.changes, trials=[*failed, *good], scratch=memory)

    def _simulator(self, trials: Sequence[Tried], rng: Generator) -> ScaledSimulator:
        """It is made when a trial first shows which genes matter."""
        if self._scaled is None:
            best = max(trials, key=lambda trial: trial.measures["fitness"])
            centre = self._genes.to_unit(np.array(best.values))
            self._scaled = ScaledSimulator(self._inner, self._genes, centre, rng)
        return self._scaled

    def _arrays(self, trials: Sequence[Tried], rng: Generator) -> tuple[Values, Values]:
        values, measures = zip(*trials, strict=True)
        outcomes = self._simulator(trials, rng).outcomes(measures)
        return self._genes.to_unit(np.array(values)), outcomes

    def _most_useful(self, trials: Sequence[Tried], count: int) -> list[Tried]:
        """The latest, and those nearest to the best, in their order."""
        genes = self._genes.to_unit(np.array([trial.values for trial in trials]))
        best = np.argmax([trial.measures["fitness"] for trial in trials])
        nearness = np.linalg.norm(genes - genes[best], axis=1).argsort().argsort()
        ranks = np.minimum(nearness, np.arange(len(trials))[::-1])
        return [trials[index] for index in np.sort(ranks.argsort()[:count])]


def _in_words(simulator: ScaledSimulator, fit: Calibration, count: int) -> Belief:
    """Across a gap the knobs only stand in for something else, so none is given a value."""
    places, is_explained = fit.setting[: len(fit.knob_errors)], fit.gap <= GAP_ODDS
    ends = [simulator.model(places + side * 2 * fit.knob_errors) for side in (0, -1, 1)]
    knobs: Knobs = dict.fromkeys(simulator.knobs)
    ranges, phrases = {}, []
    for (name, knob), error in zip(simulator.knobs.items(), fit.knob_errors, strict=True):
        value, low, high = (model[name] for model in ends)
        is_narrow = error < (1 / 8 if knob.is_number else 1e-9)
        if isinstance(value, float):
            digits = 2 + int(math.log10(1 + abs(value) / (float(high) - float(low) or 1e-9)))
            value, low, high = (float(f"{end:.{digits}g}") for end in (value, low, high))
        if knob.is_number and is_explained:
            ranges[name] = float(low), float(high)
        if not (is_narrow and count >= FEWEST_TRIALS and fit.gap < GAP_ODDS / 2):
            phrases.append(f"{name} cannot be pinned down")
            continue
        knobs[name] = {"value": value, "low": low, "high": high}
        interval = f" ({low} to {high})" * (low != high)
        phrases.append(f"{name} about {value}{interval}")
    differs = abs(places - simulator.usual[: len(places)]) > 2 * fit.knob_errors
    turned = {name: at for name, at in ends[0].items() if at != simulator.knobs[name].start}
    return Belief(
        model=turned if differs.any() else {},
        ranges=ranges,
        phrases=phrases if is_explained else [NO_KNOB],
        grounds=f"fitted to {count} live trial{'s' * (count > 1)}",
        misfit=max(0.0, fit.gap),
        is_explained=is_explained,
        knobs=knobs,
        setting=fit.setting.tolist(),
    )
