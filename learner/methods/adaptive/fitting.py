"""Co-evolution of model parameters: evolving the simulator's conditions to match live trials.

In each generation the best model so far has a mutant for every knob. What each mutation did to
the measures then guides their recombination, which finds in one step changes that only work
together, such as more lag with less jitter.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from learner.methods.adaptive.misfit import MisfitScorer, misfit_of
from learner.simulator import Knob, Model, Setting
from protocol.genes import Values

KNOB_COST = 2.0  # misfit that a knob must remove to be worth turning
SHARE_EXPLAINED = 0.5  # and on held-out trials, this share of the misfit that remains
OBJECTION = 10.0  # misfit that a knob may add for any one agent
PATIENCE = 2  # generations without gain
_NOTICEABLE = 2.5  # standard errors; a mutation's smaller effects are taken for noise
_REACH = 4  # recombination goes no farther than this many times a mutation's step

Knobs = Mapping[str, Knob]


def evolve_model(
    model: Model, knobs: Knobs, scorer: MisfitScorer, budget: int, rng: np.random.Generator
) -> Model:
    """The best model found before the scorer has spent `budget` trials."""

    def cost(candidate: Model) -> float:
        return scorer.misfit(candidate) + KNOB_COST * len(candidate)

    stalls = 0
    while stalls < PATIENCE and scorer.misfit(model) > KNOB_COST:
        affordable = (budget - scorer.spent) // scorer.cost - 1
        mutations = list(_mutations(model, knobs, rng))[: max(affordable, 0)]
        if not mutations:
            break
        mutants = [turned(model, knobs, {name: value}) for name, value in mutations]
        effects = [scorer.gaps(mutant) - scorer.gaps(model) for mutant in mutants]
        child = _recombine(model, knobs, scorer.gaps(model), mutations, effects, rng)
        best = min([model, child, *mutants], key=cost)
        stalls = stalls + 1 if best == model else 0
        model = best
    return model


def confirmed(old: Model, new: Model, knobs: Knobs, held_out: MisfitScorer) -> Model:
    """Those changes from `old` to `new` that hold on trials that they were not fitted to."""
    while True:
        undone = {
            name: turned(new, knobs, {name: old.get(name, knob.start)})
            for name, knob in knobs.items()
        }
        # How much each change does beyond what it must. Going back to the start needs no proof.
        needed = KNOB_COST + SHARE_EXPLAINED * held_out.misfit(new)
        margins = {
            name: held_out.misfit(without)
            - held_out.misfit(new)
            - (needed if name in new else -KNOB_COST)
            for name, without in undone.items()
            if without != new
        }
        if min(margins.values(), default=0) >= 0:
            return new if held_out.misfit(new) < held_out.misfit(old) + KNOB_COST else old
        new = undone[min(margins, key=margins.__getitem__)]


def unopposed(model: Model, knobs: Knobs, agents: Sequence[MisfitScorer]) -> Model:
    """Without the changes that any agent's own trials speak against.

    The average of unlike agents is like none of them, and a pilot bred for it suits none.
    """
    for name in list(model):
        without = turned(model, knobs, {name: knobs[name].start})
        if any(agent.misfit(model) > agent.misfit(without) + OBJECTION for agent in agents):
            model = without
    return model


def turned(model: Model, knobs: Knobs, changes: Model) -> Model:
    """A model holds only the knobs that matter and are off their start."""
    values = {name: knob.start for name, knob in knobs.items()} | dict(model) | dict(changes)
    return {
        name: values[name]
        for name, knob in knobs.items()
        if values[name] != knob.start and _matters(knob, values)
    }


def _matters(knob: Knob, values: Model) -> bool:
    return knob.only_if is None or values[knob.only_if[0]] == knob.only_if[1]


def _mutations(
    model: Model, knobs: Knobs, rng: np.random.Generator
) -> Iterator[tuple[str, Setting]]:
    values = {name: model.get(name, knob.start) for name, knob in knobs.items()}
    for name, knob in knobs.items():
        others = [value for value in knob.values if value != values[name]]
        if not others or not _matters(knob, values):
            continue
        if not knob.is_number:
            yield from ((name, value) for value in others)
            continue
        place, reach = knob.values.index(values[name]), max(1, len(knob.values) // 3)
        nearby = [value for value in others if abs(knob.values.index(value) - place) <= reach]
        yield name, nearby[rng.integers(len(nearby))]


def _recombine(
    model: Model,
    knobs: Knobs,
    gaps: Values,
    mutations: list[tuple[str, Setting]],
    effects: list[Values],
    rng: np.random.Generator,
) -> Model:
    """The best model if effects added up, and grew in line with a number's change."""
    options: dict[str, dict[Setting, Values]] = {}
    for (name, tried), effect in zip(mutations, effects, strict=True):
        knob, effect = knobs[name], effect * (np.abs(effect) > _NOTICEABLE)
        now = model.get(name, knob.start)
        expected = options.setdefault(name, {now: 0 * effect})
        expected[tried] = effect
        for value in knob.values if knob.is_number else ():
            steps = (float(value) - float(now)) / (float(tried) - float(now))
            if abs(steps) <= _REACH:
                expected[value] = steps * effect
    picks = _best_picks(
        gaps,
        [np.array(list(expected.values())) for expected in options.values()],
        [np.array([value != knobs[name].start for value in options[name]]) for name in options],
        rng,
    )
    changes = {name: list(options[name])[pick] for name, pick in zip(options, picks, strict=True)}
    return turned(model, knobs, changes)


def _best_picks(
    gaps: Values, effects: list[Values], is_turned: list[Values], rng: np.random.Generator
) -> list[int]:
    """One option for each knob, by hill climbing on the expected gaps. Option 0 is no change."""
    counts = np.array([len(options) for options in effects])
    best = np.zeros(len(effects), np.int64)
    for _ in range(30):
        shape = 256, len(effects)
        picks = np.where(
            rng.random(shape) < 2 / len(effects), rng.integers(counts, size=shape), best
        )
        picks[0] = best
        expected = gaps + sum(effect[pick] for effect, pick in zip(effects, picks.T, strict=True))
        turns = sum(it[pick].astype(int) for it, pick in zip(is_turned, picks.T, strict=True))
        # The squares break ties in favour of the middle of what chance allows.
        cost = misfit_of(expected) + KNOB_COST * turns + 1e-3 * (expected**2).sum(axis=1)
        best = picks[cost.argmin()]
    return [int(pick) for pick in best]
