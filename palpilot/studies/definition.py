"""A study file, and the cases that its arms and sweeps come to.

A case is one set of settings, under which methods are compared. Each arm changes the file's
settings, and each list in them is a sweep, which gives a case for each of its values.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import structlog
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from learner.simulator import Setting
from palpilot.settings import Scope, Settings, read_toml, refuse_unknown, validated
from palpilot.settings.files import map_files, named_files
from palpilot.settings.trees import Tree, flatten, merge, nest
from protocol.messages import Name
from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.models import AnyCase, Strict

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}
MAX_CASES = 1000
MAX_RUNS = 100_000
MAX_FLEET = 64

_INSTEAD = {"seed": "seeds and first_seed", "method": "methods"}
_UNUSED = {"play_seconds", "closing_trials", *_INSTEAD}
RUN_KEYS = Scope.EXPERIMENT.keys - _UNUSED

# What `randomised` draws from in the game, unless the study has a [randomise] table.
USUAL_RANDOMISE: Tree = {
    "lag": [0, 1, 2, 4],
    "power": [45, 30],
    "turn_limit": [15, 10],
    "opponent": ["sel", "robot"],
    "map": ["box", "pinwheel"],
}
_Model = TypeVar("_Model", bound=Strict)

MethodName = Annotated[
    Literal["paper", "adaptive", "sim-only", "randomised", "live-only", "oracle"],
    BeforeValidator(lambda word: str(word).replace("_", "-").replace("randomized", "randomised")),
    AnyCase,
]
NO_LIVE_SIDE = {"sim-only", "randomised"}  # these evolve alike under any live conditions
NO_LIVE_TRIALS = {*NO_LIVE_SIDE, "oracle"}


class Measuring(Strict):
    measure_every: int = Field(5, ge=1)
    population_games: int = Field(2, ge=1, le=1000)  # for each chromosome
    champion_games: int = Field(200, ge=1, le=1_000_000)
    fitness_scale: float = Field(1, gt=0)  # puts trials of unlike lengths on one axis
    round_delay: int = Field(0, ge=0)  # generations for which a round is out, under `anytime`
    cores: float | None = Field(None, gt=0, le=1024)  # CPU-seconds in a second of game time


@dataclass(frozen=True)
class Case:
    """An arm, at one value of each setting that it sweeps."""

    arm: str
    swept: dict[str, Setting]
    methods: tuple[MethodName, ...]
    settings: Settings
    measuring: Measuring
    fleet: dict[str, Tree]  # each agent's changes to `live`
    final_round: bool = False  # whether the last generation has a round, due or not
    method_changes: Mapping[str, Tree] = field(default_factory=dict)  # to the settings

    def for_method(self, method: MethodName) -> Self:
        changes = self.method_changes.get(method)
        return self.changed(changes) if changes else self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return replace(self, settings=validated(merge(self.settings.given(), changes)))

    @property
    def agents(self) -> dict[str, Settings]:
        return {
            name: self.settings.model_copy(update={"live": merge(self.settings.live, changes)})
            for name, changes in (self.fleet or {"agent": {}}).items()
        }

    @property
    def paths(self) -> list[str]:
        """Of the user's files."""
        everyone = self.settings, *self.agents.values()
        return [path for settings in everyone for path in named_files(settings.given())]

    def with_copies(self, copies: Mapping[str, Path]) -> Self:
        return self.mapped(lambda tree: map_files(tree, lambda path: str(copies.get(path, path))))

    def mapped(self, change: Callable[[Tree], Tree]) -> Self:
        """With a change to its settings, and the same to each agent's."""
        given = self.settings.given()
        fleet = {name: change(given | {"live": live})["live"] for name, live in self.fleet.items()}
        return replace(self, settings=validated(change(given)), fleet=fleet)

    @property
    def compared_at(self) -> int:
        """The generation of the last round. Later ones give a live method nothing new."""
        last, interval = self.settings.generations, self.settings.interval
        if self.final_round or self.measuring.cores:
            return last
        return last // interval * interval or last

    def seconds_at(self, generation: int) -> float:
        """On game time, by the end of that share of it."""
        return 60 * (self.settings.minutes or 0) * generation / self.settings.generations

    def place_at(self, generation: int, is_over: bool) -> int:
        """In the schedule: a round, or on game time a second."""
        if self.measuring.cores:
            return int(self.seconds_at(generation - (not is_over)))
        return math.ceil(generation / self.settings.interval)

    def has_round(self, generation: int) -> bool:
        if self.measuring.cores:
            return False
        is_final = self.final_round and generation == self.settings.generations
        return is_final or generation % self.settings.interval == 0

    def round_back_at(self, generation: int) -> int:
        """The learner waits for a round that would still be out when the last one is due."""
        if generation == self.compared_at:
            return generation
        return min(generation + self.measuring.round_delay, self.compared_at - 1)

    def measures(self, generation: int) -> bool:
        always = 1, self.compared_at, self.settings.generations
        return generation in always or generation % self.measuring.measure_every == 0


class Heading(Strict):
    """What holds for a whole study."""

    description: str = Field("", max_length=2000)
    seeds: int = Field(20, ge=1, le=10_000)
    first_seed: int = Field(0, ge=0, lt=2**62)
    threads: int | None = Field(None, ge=1, le=1024)
    baseline: str = ""  # the arm with which the others are compared
    gif_seconds: float = Field(0, ge=0, le=120)  # of each method's champion in each case


class _Methods(Strict):
    methods: Annotated[
        list[MethodName],
        BeforeValidator(lambda text: text.split(",") if isinstance(text, str) else text),
    ] = Field(["paper", "sim-only"], min_length=1)


class _Named(Strict):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    name: Annotated[Name, Field(min_length=1)]


@dataclass(frozen=True)
class Study:
    name: str
    heading: Heading
    cases: tuple[Case, ...]

    @property
    def seeds(self) -> range:
        return range(self.heading.first_seed, self.heading.first_seed + self.heading.seeds)


def load_study(
    source: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    arms: Sequence[str] = (),
) -> Study:
    """A built-in study, a file, or a file's contents. `overrides` beat all else, even in arms."""
    name, written = ("study", merge(source)) if isinstance(source, Mapping) else _read(str(source))
    overrides = merge(overrides or {})
    tree = merge(written, overrides)
    heading = _take(Heading, tree)
    tables = _named_tables(tree.pop("arms", []), "arms", MAX_CASES) or {"": {}}
    if heading.baseline:
        heading = heading.model_copy(update={"baseline": _chosen(tables, [heading.baseline])[0]})
    final = {key: value for key, value in overrides.items() if key in tree}
    cases: list[Case] = []
    for arm in _chosen(tables, arms):
        try:
            cases += _cases(arm, merge(tree, tables[arm], final), MAX_CASES - len(cases))
        except InputError as error:
            raise InputError(f"arm {arm!r}: {error}" if arm else str(error)) from None
    if "randomise" in tree and not arms and not any("randomised" in case.methods for case in cases):
        structlog.get_logger().warning("setting_unused", setting="randomise", needs="randomised")
    if heading.gif_seconds and any(case.settings.task for case in cases):
        raise InputError("setting gif_seconds: a task file has no arena to show")
    if heading.seeds * sum(len(case.methods) for case in cases) > MAX_RUNS:
        raise InputError(f"the study comes to more than {MAX_RUNS:,} runs")
    return Study(name, heading, tuple(cases))


def _read(source: str) -> tuple[str, Tree]:
    path = BUILT_IN.get(source.lower(), Path(source))
    if not path.suffix and not path.is_file():
        choices = ", ".join(BUILT_IN)
        raise InputError(f"there is no study {source!r}; give one of {choices}, or a TOML file")
    if not (tree := read_toml(path)):
        raise InputError(f"{path}: it holds no settings")
    return path.stem, tree


def _chosen(tables: Mapping[str, Tree], arms: Sequence[str]) -> list[str]:
    wanted = {arm.lower() for arm in arms}
    if unknown := sorted(wanted - {name.lower() for name in tables}):
        raise InputError(f"there is no arm {unknown[0]!r}; there are {', '.join(tables) or 'none'}")
    return [name for name in tables if not wanted or name.lower() in wanted]


def _cases(arm: str, tree: Tree, room: int) -> Iterator[Case]:
    _refuse_idle_keys(tree)
    methods = _take(_Methods, tree).methods
    _refuse_repeats("methods", methods)
    fleet = _named_tables(tree.pop("fleet", []), "fleet", MAX_FLEET)
    randomise = _randomise(tree) if "randomised" in methods else {}
    tree.pop("randomise", None)
    sweeps = {key: values for key, values in flatten(tree).items() if isinstance(values, list)}
    for key, values in sweeps.items():
        labels = [_label(value) for value in values]
        if not labels or not all(isinstance(label, Setting) for label in labels):
            raise InputError(f"setting {key}: a sweep lists one or more numbers, words or lists")
        _refuse_repeats(key, labels)
    if math.prod(map(len, sweeps.values())) > room:
        raise InputError(f"arms and sweeps come to more than {MAX_CASES:,} cases")
    for choice in product(*sweeps.values()):
        swept = dict(zip(sweeps, map(_label, choice), strict=True))
        fixed = merge(tree, dict(zip(sweeps, choice, strict=True)))
        measuring = _take(Measuring, fixed)
        settings = validated(fixed).with_presets()
        changes = _method_changes(fixed, settings) | {"randomised": {"sim": randomise}}
        final_round = settings.champion == "contest"
        case = Case(arm, swept, tuple(methods), settings, measuring, fleet, final_round, changes)
        _check(case)
        yield case


def _randomise(tree: Tree) -> Tree:
    if "randomise" not in tree and tree.get("task"):
        raise InputError("randomised needs a [randomise] table of the task's conditions")
    table = tree.get("randomise", USUAL_RANDOMISE)
    if not isinstance(table, dict) or not all(
        isinstance(choices, list) for choices in flatten(table).values()
    ):
        raise InputError("setting randomise: give each condition a list, as in lag = [0, 2, 4]")
    return table


def _method_changes(given: Tree, settings: Settings) -> dict[str, Tree]:
    """`paper` keeps its own ways under a preset, and `live-only` plays a generation in a round."""
    as_paper = validated(given | {"method": "paper"}).with_presets()
    live_only: Tree = {"optimiser": as_paper.optimiser}
    if settings.round_size or settings.live_trials:
        live_only["population"] = settings.round_trials
    paper = {"champion": as_paper.champion, "optimiser": as_paper.optimiser}
    return {"paper": paper, "live-only": live_only}


def _label(value: Any) -> Any:
    """A list within a sweep is one value, for a setting that takes a list."""
    return " + ".join(map(str, value)) if isinstance(value, list) else value


def _refuse_idle_keys(tree: Tree) -> None:
    for key in tree:
        if key in _INSTEAD:
            raise InputError(f"setting {key}: a study takes {_INSTEAD[key]} in its place")
        if key in Heading.model_fields:
            raise InputError(f"setting {key}: it holds for a whole study, so put it above the arms")
        if key in Settings.model_fields.keys() - RUN_KEYS:
            raise InputError(f"setting {key}: it has no effect on a study")
    ours = *Heading.model_fields, *Measuring.model_fields, "methods", "fleet", "randomise"
    refuse_unknown(tree, sorted({*RUN_KEYS, *ours}))


def _check(case: Case) -> None:
    settings = case.settings
    if not settings.generations:
        raise InputError("setting generations: a study needs a last generation, not 0")
    if case.measuring.cores:
        _check_game_time(case)
        return
    if settings.times:
        raise InputError("setting schedule: to name a time, a study needs the setting cores")
    live_methods = sorted(set(case.methods) - NO_LIVE_TRIALS)
    if live_methods and settings.generations < settings.interval and not case.final_round:
        raise InputError(
            f"{live_methods[0]} would play no round: generations is {settings.generations} "
            f"and interval is {settings.interval}"
        )
    settings.check_schedule()
    if delay := case.measuring.round_delay:
        if not settings.anytime:
            raise InputError("setting round_delay: it needs anytime = true")
        if delay >= settings.interval:
            raise InputError(f"setting round_delay: it must be below interval, {settings.interval}")
    trials = settings.round_size or settings.population
    if len(case.fleet) > min(trials, settings.population, case.measuring.champion_games):
        raise InputError("population and champion_games must give each agent of the fleet a trial")


def _check_game_time(case: Case) -> None:
    settings = case.settings
    if not settings.minutes or settings.task:
        raise InputError("setting cores: it needs minutes, and is for the Xpilot game")
    if unfit := sorted(set(case.methods) - NO_LIVE_TRIALS - {"adaptive"}):
        raise InputError(f"setting cores: no round is played on game time, as {unfit[0]} needs")
    if settings.schedule and not settings.times:
        raise InputError("setting schedule: with the setting cores, it names times, as in 20s")


def _take(model: type[_Model], tree: Tree) -> _Model:
    """Remove the model's keys from the tree."""
    try:
        return model.model_validate({k: tree.pop(k) for k in model.model_fields if k in tree})
    except ValidationError as error:
        raise InputError(f"setting {explain(error)}") from None


def _named_tables(tables: Any, key: str, limit: int) -> dict[str, Tree]:
    if not isinstance(tables, list) or not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f'setting {key}: write each as a [[{key}]] table with name = "..."')
    if len(tables) > limit:
        raise InputError(f"setting {key}: there may be {limit:,} at most")
    trees = [nest(table.items()) for table in tables]
    try:
        names = [_take(_Named, tree).name for tree in trees]
    except InputError as error:
        raise InputError(f"[[{key}]]: {error}") from None
    _refuse_repeats(key, [name.lower() for name in names])
    return dict(zip(names, trees, strict=True))


def _refuse_repeats(key: str, values: Iterable[Setting]) -> None:
    if repeated := [value for value, times in Counter(values).items() if times > 1]:
        raise InputError(f"setting {key}: {repeated[0]!r} is given twice")
