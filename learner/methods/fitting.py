"""An estimator that needs nothing but live trials and the simulator's knobs.

Each of an agent's trials is replayed, and the knobs are turned until the replays match, measure by
measure and trial by trial. Each measure's noise is unknown, so the fit is the one with the least
sum of the logarithms of the mean squared residuals. Times the number of trials, that is a deviance.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from learner.beliefs import Belief, Company, Stretch, Tried
from learner.methods.biases import softened
from learner.plan import draw_seeds
from learner.simulator import Knob, Model, Setting, Simulator
from protocol.genes import Values

KEPT_TRIALS = 128  # for each agent
WORTH_TURNING = 12.0  # deviance that a knob must remove
WITHIN_RANGE = 9.0  # and by which a value may be worse than the best
CHANGED = 40.0  # by which two fits, of the old trials and the new, must beat one of all
MAX_MISFIT = 15.0  # standard errors beyond chance, summed over the measures
_FLOOR = 0.01  # of a measure's size: no fit is trusted more finely


class TrialFitter:
    watches = False

    def __init__(self, simulator: Simulator, budget: int) -> None:
        """`budget` is about how many simulated trials one revision may play."""
        self._simulator, self._budget = simulator, budget

    def revise(
        self,
        belief: Belief,
        evidence: Sequence[Stretch] | Sequence[Tried],
        company: Company,
        rng: np.random.Generator,
    ) -> Belief | None:
        knobs = self._simulator.knobs
        most = min(max(self._budget // (30 * len(knobs) + 4), 4), KEPT_TRIALS)
        new = [trial for trial in evidence if isinstance(trial, Tried)][-most:]
        old, changes = belief.trials[-most:], belief.changes
        if min(len(old), len(new)) >= 3:
            before, after = (_Replays(self._simulator, part, rng) for part in (old, new))
            refitted = after.best(belief.model)
            # Each model must fail on the other's trials, or the new ones have only told more.
            lost = after.deviance(belief.model) - after.deviance(refitted)
            if min(lost, before.deviance(refitted) - before.deviance(belief.model)) > CHANGED:
                old, changes = [], changes + 1
        trials = [*old, *new][-most:]
        replays = _Replays(self._simulator, trials, rng)
        model = replays.best(belief.model)
        ranges = {
            name: replays.range(model, name) for name, knob in knobs.items() if knob.is_number
        }
        misfit = replays.misfit(model)
        is_explained = misfit <= MAX_MISFIT
        # A model that still errs is no evidence of its parts.
        phrases = [f"{name} about {value}" for name, value in model.items() if is_explained]
        grounds = f"fitted to {len(trials)} live trials"
        return Belief(model, ranges, phrases, grounds, misfit, is_explained, changes, trials)

    def worth(self, stretch: Stretch) -> tuple[float, float]:
        return 0.0, 0.0


class _Replays:
    """Of some trials, under any model, and always on the same seeds."""

    def __init__(
        self, simulator: Simulator, trials: Sequence[Tried], rng: np.random.Generator
    ) -> None:
        self._simulator, self._knobs = simulator, simulator.knobs
        self._values = np.array([trial.values for trial in trials])
        self._seeds = draw_seeds(rng, len(trials))
        names = sorted({name for trial in trials for name in trial.measures})
        self._live = {n: np.array([t.measures.get(n, np.nan) for t in trials]) for n in names}
        self._residuals: dict[frozenset[tuple[str, Setting]], list[tuple[Values, float]]] = {}

    def best(self, model: Model) -> Model:
        """One knob at a time, until none moves. Then those that do too little go back."""
        for _ in range(4):
            before = model
            for name, knob in self._knobs.items():
                model = self._turned(model, name, self._best_value(model, name, knob))
            if model == before:
                break
        for name in list(model):
            without = self._turned(model, name, self._knobs[name].start)
            if self.deviance(without) < self.deviance(model) + WORTH_TURNING:
                model = without
        return model

    def range(self, model: Model, name: str) -> tuple[float, float]:
        """Of the values that fit about as well, to halfway to the first ones that do not."""
        values = [float(value) for value in self._knobs[name].values]
        limit, ends = self.deviance(model) + WITHIN_RANGE, []
        for way in (-1, 1):
            place, step = values.index(float(model.get(name, self._knobs[name].start))), 1
            while 0 <= place + way * step < len(values):
                value = self._knobs[name].values[place + way * step]
                if self.deviance(self._turned(model, name, value)) > limit:
                    break
                place, step = place + way * step, 2 * step
            beyond = min(max(place + way * step, 0), len(values) - 1)
            ends.append((values[place] + values[beyond]) / 2)
        return ends[0], ends[1]

    def deviance(self, model: Model) -> float:
        return sum(
            len(residuals) * float(np.log(np.mean(residuals**2) + floor**2))
            for residuals, floor in self._residuals_under(model)
        )

    def misfit(self, model: Model) -> float:
        gaps = (
            abs(residuals.mean()) / max(residuals.std() / np.sqrt(len(residuals) - 1), floor)
            for residuals, floor in self._residuals_under(model)
            if len(residuals) > 1
        )
        return float(sum(max(0.0, gap - 2) for gap in gaps))

    def _best_value(self, model: Model, name: str, knob: Knob) -> Setting:
        """A number is searched for in ever smaller steps."""
        place = knob.values.index(model.get(name, knob.start))
        step = max(1, len(knob.values) // 4) if knob.is_number else 1
        places = [place, *range(0, len(knob.values), step)]
        while step:
            costs = [self.deviance(self._turned(model, name, knob.values[at])) for at in places]
            place, step = places[int(np.argmin(costs))], (step + 1) // 2 if step > 1 else 0
            places = [
                at for at in (place, place - step, place + step) if 0 <= at < len(knob.values)
            ]
        return knob.values[place]

    def _turned(self, model: Model, name: str, value: Setting) -> Model:
        """A model holds only the knobs that are off their start."""
        values: Mapping[str, Setting] = {**model, name: value}
        return {
            name: values[name]
            for name, knob in self._knobs.items()
            if values.get(name, knob.start) != knob.start
        }

    def _residuals_under(self, model: Model) -> list[tuple[Values, float]]:
        """For each measure that both sides have, with the least error that counts in it."""
        if (key := frozenset(model.items())) not in self._residuals:
            replayed, found = self._simulator.score(self._values, self._seeds, model, True), []
            for name in [name for name in self._live if name in replayed]:
                both = np.stack([self._live[name], replayed[name]])
                both = both[:, np.isfinite(both).all(axis=0)]
                if both.size:
                    live, simulated = softened(both) if name == "fitness" else both
                    found.append((live - simulated, _FLOOR * float(np.median(abs(live))) + 1e-9))
            self._residuals[key] = found
        return self._residuals[key]
