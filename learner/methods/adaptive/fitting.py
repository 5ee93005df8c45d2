"""Co-evolution of model parameters: evolving the simulator's conditions to match live trials.

A model's misfit is how far its trials lie from the live trials of the same chromosomes.
In each generation the best model so far has a mutant for every knob. What each mutation did to
the measures then guides their recombination, which finds in one step changes that only work
together, such as more lag with less jitter.

A stand-in, for an opponent that is like none in the simulator, has a dozen settings, and each
moves many measures. So they are fitted together, by the response-surface method (Box and Wilson,
1951): each step plays random stand-ins around the present one, fits a linear model of the
measures to them, and moves to where that model matches live play.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from learner.plan import draw_seeds
from learner.rounds import Notes, RoundResults
from learner.simulator import (
    MAP_TEXT,
    Knob,
    Model,
    Seeds,
    Setting,
    Simulator,
    StandIn,
    score_in_groups,
)
from protocol.genes import Values
from protocol.genomes import Genome

CHANCE = 2.0  # standard errors; a smaller gap counts for nothing
TOLERANCE = 0.015  # of a measure's size: the least error, for measures that hardly vary
MIN_PAIRS = 4
MAX_MISFIT = 15.0  # standard errors beyond chance, summed over the measures
# Each step's spread, as a share of each setting's range. A later round needs only the last ones.
FIRST_SPREADS = (0.3, 0.25, 0.2, 0.15, 0.1)
LATER_SPREADS = (0.15, 0.1)
CANDIDATES, TRIALS = 64, 6  # in a step, and for each candidate
WORTHWHILE_SHARE = 0.6  # of a built-in opponent's misfit, below which a stand-in replaces it
_TRUSTED = 1.5  # spreads within which the linear model is trusted
_RELUCTANCE = 1.0  # standard errors that a move of one spread must gain, so noise moves nothing
KNOB_COST = 2.0  # misfit that a knob must remove to be worth turning
SHARE_EXPLAINED = 0.5  # and on held-out trials, this share of the misfit that remains
OBJECTION = 10.0  # misfit that a knob may add for any one agent
PATIENCE = 2  # generations without gain
_NOTICEABLE = 2.5  # standard errors; a mutation's smaller effects are taken for noise
_REACH = 4  # recombination goes no farther than this many times a mutation's step

Knobs = Mapping[str, Knob]


@dataclass(frozen=True)
class Sample:
    """Live trials, a row each."""

    values: Values
    agents: NDArray[np.str_]
    maps: NDArray[np.str_]  # the id of each one's map
    names: tuple[str, ...]
    measures: Values  # (trials, names); NaN where there is none

    @classmethod
    def of(cls, rounds: Sequence[RoundResults], names: Sequence[str], genome: Genome) -> Self:
        columns = [
            [results.measures.get(name, np.full(len(results.trials), np.nan)) for name in names]
            for results in rounds
        ]
        values = genome.decode(np.concatenate([results.round.chromosomes for results in rounds]))
        agents = np.array([trial.agent for results in rounds for trial in results.trials])
        maps = np.array([trial.map for results in rounds for trial in results.trials])
        return cls(values, agents, maps, tuple(names), np.concatenate(columns, axis=1).T)

    def take(self, rows: NDArray[np.int64]) -> "Sample":
        return Sample(
            self.values[rows], self.agents[rows], self.maps[rows], self.names, self.measures[rows]
        )

    def by_agent(self) -> list["Sample"]:
        """For each agent that played enough trials to tell anything."""
        parts = (np.flatnonzero(self.agents == agent) for agent in np.unique(self.agents))
        return [self.take(rows) for rows in parts if len(rows) >= MIN_PAIRS]


class MisfitScorer:
    """Replays a sample under models, always on the same seeds and in the same units.

    A trial whose map is among `maps`, which holds their texts by id, is replayed on that map.
    """

    def __init__(
        self,
        sample: Sample,
        simulator: Simulator,
        maps: Mapping[str, str],
        first: Model,
        rng: np.random.Generator,
    ) -> None:
        self.cost = len(sample.values)  # trials for each model
        self.spent = 0
        self.sample, self._simulator = sample, simulator
        ids, self._groups = np.unique(sample.maps, return_inverse=True)
        self._maps = [{MAP_TEXT: maps[map_id]} if map_id in maps else {} for map_id in ids]
        self._seeds = draw_seeds(rng, self.cost)
        replayed = self._replay(first)
        differences = sample.measures - replayed
        mean = _means(differences)
        pairs = np.maximum(np.isfinite(differences).sum(axis=0) - 1, 1)
        sampling = np.sqrt(_means((differences - mean) ** 2) / pairs)
        size = np.maximum(np.abs(_means(sample.measures)), np.abs(_means(replayed)))
        self.errors: Values = np.maximum(sampling, TOLERANCE * size) + 1e-12
        self._known = {_key(first): mean}

    def differences(self, model: Model) -> Values:
        """Live minus simulated, for each measure's mean."""
        if _key(model) not in self._known:
            self._known[_key(model)] = _means(self.sample.measures - self._replay(model))
        return self._known[_key(model)]

    def gaps(self, model: Model) -> Values:
        """The differences, in standard errors."""
        return self.differences(model) / self.errors

    def misfit(self, model: Model) -> float:
        return float(misfit_of(self.gaps(model)))

    def rough_gaps(self, model: Model, trials: int, rng: np.random.Generator) -> Values:
        """The gaps from a few fresh trials, for comparing many models at once."""
        rows = rng.integers(self.cost, size=trials)
        differences = _means(self.sample.measures) - self._play(
            model, rows, draw_seeds(rng, trials)
        )
        counts = np.isfinite(differences).sum(axis=0)
        told = np.isfinite(self.sample.measures).sum(axis=0) >= MIN_PAIRS
        gaps: Values = told * np.nansum(differences, axis=0) / np.maximum(counts, 1) / self.errors
        return gaps

    def _replay(self, model: Model) -> Values:
        return self._play(model, np.arange(self.cost), self._seeds)

    def _play(self, model: Model, rows: NDArray[np.int64], seeds: Seeds) -> Values:
        self.spent += len(rows)
        games = [(self._simulator, {**model, **on_map}) for on_map in self._maps]
        scores = score_in_groups(games, self._groups[rows], self.sample.values[rows], seeds, True)
        missing = np.full(len(rows), np.nan)
        return np.column_stack([scores.get(name, missing) for name in self.sample.names])


def misfit_of(gaps: Values) -> Values:
    """Summed, not squared, so that one measure that no model explains does not rule the fit."""
    beyond_chance: Values = np.maximum(np.abs(gaps) - CHANCE, 0).sum(axis=-1)
    return beyond_chance


def is_explained(notes: Notes) -> bool:
    return notes.misfit <= MAX_MISFIT


def _means(columns: Values) -> Values:
    """0 for a column that holds too few numbers to tell."""
    counts = np.isfinite(columns).sum(axis=0)
    return np.where(counts >= MIN_PAIRS, np.nansum(columns, axis=0) / np.maximum(counts, 1), 0.0)


def _key(model: Model) -> frozenset[object]:
    return frozenset(model.items())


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
        turns = sum(
            turning[pick].astype(int) for turning, pick in zip(is_turned, picks.T, strict=True)
        )
        # The squares break ties in favour of the middle of what chance allows.
        cost = misfit_of(expected) + KNOB_COST * turns + 1e-3 * (expected**2).sum(axis=1)
        best = picks[cost.argmin()]
    return [int(pick) for pick in best]


def without_opponent(model: Model, stand_in: StandIn, knobs: Knobs) -> Model:
    """Without the knobs that choose an opponent, or set one up."""
    return {
        name: value
        for name, value in model.items()
        if name not in {*stand_in.choice, *stand_in.ranges}
        and (knobs[name].only_if or [name])[0] not in stand_in.choice
    }


def with_stand_in(
    model: Model,
    stand_in: StandIn,
    knobs: Knobs,
    training: MisfitScorer,
    held_out: MisfitScorer,
    rng: np.random.Generator,
) -> Model:
    """`model` with a newly fitted stand-in, or as it is if the held-out trials favour that."""
    has_one = stand_in.is_in(model)
    start = model if has_one else without_opponent(model, stand_in, knobs)
    fitted = fit_stand_in(start, stand_in, training, rng)
    to_beat = held_out.misfit(model) * (1 if has_one else WORTHWHILE_SHARE)
    return fitted if held_out.misfit(fitted) < to_beat else model


def fit_stand_in(
    model: Model, stand_in: StandIn, scorer: MisfitScorer, rng: np.random.Generator
) -> Model:
    """`model` with the stand-in for its opponent. If it has that already, the fit starts there."""
    names = list(stand_in.ranges)
    low, high = np.array(list(stand_in.ranges.values())).T

    def model_at(point: Values) -> Model:
        settings = np.round(low + point * (high - low), 2).tolist()
        return {**model, **stand_in.choice, **dict(zip(names, settings, strict=True))}

    if stand_in.is_in(model):
        spreads: tuple[float, ...] = LATER_SPREADS
        point = (np.array([model[name] for name in names]) - low) / (high - low)
    else:
        spreads, point = FIRST_SPREADS, np.full(len(names), 0.5)
    for spread in spreads:
        points = np.clip(rng.normal(point, spread, (CANDIDATES, len(names))), 0, 1)
        gaps = np.array(
            [scorer.rough_gaps(model_at(candidate), TRIALS, rng) for candidate in points]
        )
        point = _best_point(point, spread, points, gaps)
    return model_at(point)


def _best_point(centre: Values, spread: float, points: Values, gaps: Values) -> Values:
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    design = np.column_stack([np.ones(len(points)), (points - centre) / spread])
    fitted = np.linalg.lstsq(design, gaps)[0]
    at_centre, slopes = fitted[0], fitted[1:]
    # A measure counts less where the linear model predicts it badly.
    doubt = np.sqrt(1 + (gaps - design @ fitted).var(axis=0) / len(slopes))
    move = least_squares(
        lambda move: np.append((at_centre + move @ slopes) / doubt, _RELUCTANCE * move),
        np.zeros(len(centre)),
        bounds=(
            np.maximum(-centre / spread, -_TRUSTED),
            np.minimum((1 - centre) / spread, _TRUSTED),
        ),
        loss="soft_l1",  # as in the misfit, a measure that nothing explains must not rule the fit
        f_scale=CHANCE,
    ).x
    best: Values = np.clip(centre + spread * move, 0, 1)
    return best
