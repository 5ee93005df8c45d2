"""The learner's one way into a game: score these rows of genes under these conditions.

Simulators can be mixed, for lists of conditions and several opponents. A trial's seed then decides
which of the alternatives it meets. So a trial stays a pure function of its genes and seed, and
chromosomes that share a seed are compared under the same conditions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.plumbing.errors import InputError

Setting = bool | int | float | str
Model = Mapping[str, Setting]  # the conditions that differ from the simulator's own
Seeds = NDArray[np.int64]
Measures = dict[str, Values]  # columns with a row for each trial; one is "fitness"
Decode = Callable[[Chromosomes], Values]
Scorer = Callable[[Chromosomes, Seeds], Values]  # `fitness_table`, of one simulator and model

MAP_TEXT = "map_text"  # in a model: a map that an agent has reported
# In a model, the fitness of late: see `learner/optimisers/pg.py`. Each row of values then ends in a
# critic's, if any are known yet, and the measure SLOPES has a row for each trial.
PRACTICE, SLOPES = "practice", "slopes"
_LONGEST_SHOWN = 60
BATCH_VALUES = 2**21  # in one call of a simulator, so that memory does not grow with the trials


@dataclass(frozen=True)
class Knob:
    """A condition that may be fitted to live results, and the values that it may take."""

    start: Setting
    values: tuple[Setting, ...]  # numbers are in rising order

    @classmethod
    def among(cls, start: Setting, values: Iterable[Setting]) -> Self:
        return cls(start, tuple(sorted({start, *values})))

    @property
    def is_number(self) -> bool:
        return not isinstance(self.start, str | bool)


class Simulator(ABC):
    """Only `score` is required. The rest suits a game with no knobs or opponent."""

    knobs: Mapping[str, Knob] = MappingProxyType({})

    @abstractmethod
    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        """One trial a row, a pure function of its arguments."""

    def against(self, values: Values) -> "Simulator":
        """The same game, against the evolving pilot with these genes."""
        raise InputError("this game has no opponent for past champions to play")

    def close(self) -> None:  # noqa: B027
        """End any processes of its own."""


class Wrapper(Simulator):
    """It changes how another simulator's trials are played, and leaves the rest to that one."""

    def __init__(self, inner: Simulator) -> None:
        self.inner, self.knobs = inner, inner.knobs

    def close(self) -> None:
        self.inner.close()


class Randomised(Wrapper):
    """Each trial draws a value for each condition in `choices`, unless the model sets it."""

    def __init__(self, inner: Simulator, choices: Mapping[str, Sequence[Setting]]) -> None:
        super().__init__(inner)
        self.choices = choices
        # A condition that was given as a list is not fitted.
        self.knobs = {name: knob for name, knob in inner.knobs.items() if name not in choices}

    def against(self, values: Values) -> Simulator:
        return Randomised(self.inner.against(values), self.choices)

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        # A value that is listed twice is drawn twice as often, and its trials are played together.
        draws = [
            np.array([*map(options.index, options)])[_draw(seeds, name, len(options))]
            for name, options in self.choices.items()
        ]
        combinations, groups = np.unique(np.column_stack(draws), axis=0, return_inverse=True)
        games = [(self.inner, {**self._chosen(picks), **model}) for picks in combinations]
        return score_in_groups(games, groups, values, seeds)

    def _chosen(self, picks: NDArray[np.int64]) -> Model:
        options = self.choices.items()
        return {name: values[pick] for (name, values), pick in zip(options, picks, strict=True)}


def _draw(seeds: Seeds, name: str, count: int) -> NDArray[np.int64]:
    """A number below `count` for each seed, unrelated to that of any other name."""
    salt = np.random.SeedSequence(list(name.encode())).generate_state(1, np.uint64) | np.uint64(1)
    return ((seeds.astype(np.uint64) * salt >> np.uint64(32)) % np.uint64(count)).astype(np.int64)


@dataclass
class Mixture(Simulator):
    """Several simulators as one."""

    members: Sequence[Simulator]

    def against(self, values: Values) -> Simulator:
        return Mixture([member.against(values) for member in self.members])

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        games = [(member, model) for member in self.members]
        return score_in_groups(games, seeds % len(games), values, seeds)


def in_brief(model: Model) -> dict[str, Setting]:
    """Without texts such as a map's, which no person would read."""
    return {name: value for name, value in model.items() if len(str(value)) <= _LONGEST_SHOWN}


def in_league(simulator: Simulator, past_champions: Values) -> Simulator:
    """Half of the trials are against the usual opponents, and half against past champions."""
    rivals = [simulator.against(values) for values in past_champions]
    return Mixture([*rivals, *[simulator] * len(rivals)]) if rivals else simulator


def join_trials(parts: Sequence[Measures]) -> Measures:
    """The trials of each part in turn. NaN stands where a part lacks a measure."""
    pairs = [(part, np.full(max(map(len, part.values()), default=0), np.nan)) for part in parts]
    return {
        name: np.concatenate([part.get(name, blank) for part, blank in pairs])
        for name in dict.fromkeys(chain(*parts))
    }


def score_in_groups(
    games: Sequence[tuple[Simulator, Model]],
    groups: NDArray[np.int64],
    values: Values,
    seeds: Seeds,
) -> Measures:
    """Row i is played in `games[groups[i]]`."""
    parts, present = [], np.unique(groups)
    for group in present:
        simulator, model = games[int(group)]
        if len(present) == 1:  # no row need be copied
            return simulator.score(values, seeds, model)
        rows = groups == group
        parts.append(simulator.score(values[rows], seeds[rows], model))
    places = np.argsort(np.argsort(groups, kind="stable"))
    return {name: column[places] for name, column in join_trials(parts).items()}


def fitness_table(
    simulator: Simulator, decode: Decode, chromosomes: Chromosomes, seeds: Seeds, model: Model
) -> Values:
    """A trial for each seed, in the shape of `seeds`, which has a row for each chromosome."""
    fitness, flat = np.empty(seeds.size), seeds.ravel()
    step = max(1, BATCH_VALUES // max(1, decode(chromosomes[:1]).shape[1]))
    for first in range(0, seeds.size, step):
        rows = np.arange(first, min(first + step, seeds.size)) // seeds.shape[1]
        values = decode(chromosomes[rows[0] : rows[-1] + 1])
        if len(values) < len(rows):
            values = values[rows - rows[0]]
        part = slice(first, first + step)
        fitness[part] = simulator.score(values, flat[part], model)["fitness"]
    return fitness.reshape(seeds.shape)
