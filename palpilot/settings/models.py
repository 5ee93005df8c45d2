"""Every setting, in one model, and the presets: values that bring other defaults with them.

Each field declares its `Scope`: what uses it, whether a run keeps it, and whether it names a file.
Code that needs a set of settings asks a scope for its `keys`. `learner` is given only the `Plan`.
"""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from enum import Flag, auto
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from learner.plan import Plan
from palpilot.settings.trees import Tree, merge
from protocol.messages import MAX_ARENAS, Name
from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.models import AnyCase

# For a bot that evolves. It plays a few games a second, where a compiled pilot plays thousands.
BOT_DEFAULTS: Tree = {
    "optimiser": "cma",
    "population": 16,
    "sim_trials": 1,
    "anytime": True,
    "champion": "contest",
    "interval": 25,
    "round_size": 8,
    "closing_trials": 12,
    "arenas": 1,
    "speed": 20,
}

HOME = "home"  # in a pilot's preset: its conditions on either side, which its champions have too

# By the setting and the value that call for them. An earlier one wins, and may call for a later.
PRESETS: dict[str, dict[str, Tree]] = {
    "method": {"paper": {"champion": "method"}},
    "preset": {
        "paper": {},
        "strong": {
            "pilot": "net",
            "optimiser": "es",  # or `pg`, wherever that can serve
            "population": 128,
            "sim_trials": 1,
            "sim": {"senses": "client"},
            "method": "adaptive",
            "anytime": True,
            "champion": "contest",
            "round_size": 64,
            "interval": 100,
            "generations": 2000,
        },
    },
    "pilot": {
        "rules": {
            "population": 128,
            "generations": 145,
            "fitness": "survival",
            "trial_seconds": 300.0,
            HOME: {"map": "bar", "opponent": "robot"},
        },
    },
}

# For a task file under `live_trials`. The learner then chooses each trial, so some have no effect.
IDLE_WHEN_CHOOSING: Tree = {
    "interval": 15,
    "round_size": None,
    "anytime": False,
    "champion": "method",
}
_WHEN_CHOOSING: Tree = IDLE_WHEN_CHOOSING | {
    "optimiser": "cma",
    "population": 16,
    "sim_trials": 1,
    "generations": 80,
    "fit_trials": 2000,
    "closing_trials": 0,
    "play_seconds": 0,
}


def home_conditions(pilot: str) -> Tree:
    return dict(PRESETS["pilot"].get(pilot, {}).get(HOME, {}))


def has_slopes(tree: Tree) -> bool:
    """Whether a game can say how its fitness depends on each gene, as the optimiser `pg` needs."""
    is_network = re.fullmatch("net[0-9]*|ace1?", str(tree.get("pilot")).lower())
    return bool(is_network) and not tree.get("task") and tree.get("fitness", "combat") == "combat"


def _known_fitness(name: str) -> str:
    if (word := name.strip().lower()) in ("combat", "survival"):
        return word
    if not word.endswith(".py"):
        raise ValueError("give combat, survival or a .py file")
    return name


def _one_or_many(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


def _round_or_time(given: object) -> int | str:
    """A time is kept as whole seconds, as in `90s`."""
    time = "".join(f"(?:([0-9]{{1,9}}){unit})?" for unit in "hms")
    found = re.fullmatch(f"([0-9]{{1,9}})|{time}", str(given).strip().lower())
    round_, hours, minutes, seconds = map(int, found.groups("0")) if found else (0, 0, 0, 0)
    if not round_ + hours + minutes + seconds:
        raise ValueError("give a round from 1, or a time such as 90s, 2m or 1m30s")
    return round_ or f"{3600 * hours + 60 * minutes + seconds}s"


def _check_moments(schedule: object) -> object:
    """Before they are read, since `60s` and `1m` would become one key."""
    moments = [*map(_round_or_time, schedule)] if isinstance(schedule, Mapping) else []
    if len(set(map(type, moments))) > 1:
        raise ValueError("it names both rounds and times; give only one of the two")
    if len(set(moments)) < len(moments):
        raise ValueError("it names one moment twice")
    return schedule


class Scope(Flag):
    # What uses a setting. Anything else refuses it in a `--set`.
    RUN = auto()
    LEARNER = auto()
    AGENT = auto()
    FLY = auto()
    PLAY = auto()  # alone
    PLAY_CONNECT = auto()
    PLAY_LEARN = auto()
    DUEL = auto()
    LIVE_DUEL = auto()
    EXPLAIN = auto()
    TOURNAMENT = auto()  # and `fidelity` of one pilot
    RANKING = auto()  # `fidelity` of many
    EVALUATE = auto()
    # What it is to a run.
    LEARNING = auto()  # kept by every run
    LIVE = auto()  # kept by a run that starts its own agents
    EXPERIMENT = LEARNING | LIVE  # all that decides its results
    EXTENT = auto()  # how long the run goes on, which any start may change
    TRIAL = auto()  # how trials are played, which `--accept-changes` may change
    # What it holds.
    FILE = auto()  # a built-in name, or a user's file
    PATH = auto()  # always a path
    GAME = auto()  # something of Xpilot's, which no preset gives to a task file

    @cached_property
    def keys(self) -> set[str]:
        """The settings that have any of these flags."""
        return {key for key in Settings.model_fields if self & _scope_of(key)}


_PERSON = Scope.PLAY_CONNECT | Scope.PLAY_LEARN
_LEARNER = Scope.RUN | Scope.LEARNER | Scope.PLAY_LEARN
_LEARNING = _LEARNER | Scope.LEARNING
_LIVE = Scope.RUN | Scope.AGENT | Scope.LIVE | Scope.TRIAL
_REMOTE = Scope.AGENT | Scope.FLY
_FLEET = _LEARNER | Scope.AGENT
_SCORING = Scope.DUEL | Scope.LIVE_DUEL | Scope.EXPLAIN | Scope.EVALUATE
_MATCHES = _SCORING | Scope.TOURNAMENT | Scope.RANKING
_EVOLVED = _LEARNING | Scope.AGENT | Scope.EVALUATE | Scope.FILE
_GAME = _LEARNING | Scope.GAME
_OF_THE_PILOT = _EVOLVED | Scope.GAME | _PERSON
_PLAYING_LIVE = _MATCHES & ~Scope.DUEL | Scope.FLY | Scope.PLAY | _PERSON

# The fields of `Plan`, whose package knows no commands. All of them are `_LEARNING` too.
_OF_THE_PLAN = {
    "optimiser": Scope.FILE,
    "seed": _MATCHES,
    "generations": Scope.EXTENT,
    "minutes": Scope.EXTENT,
    "live_trials": Scope.EXTENT,
    "population": Scope.RANKING,
    "sim_trials": Scope.TRIAL,
    "closing_trials": Scope.TRIAL,
}


def _scope_of(key: str) -> Scope:
    if key in Plan.model_fields:
        return _LEARNING | _OF_THE_PLAN.get(key, _LEARNING)
    (scope,) = (mark for mark in Settings.model_fields[key].metadata if isinstance(mark, Scope))
    return scope


_When = Annotated[int | str, BeforeValidator(_round_or_time)]
_Schedule = Annotated[dict[_When, Tree], BeforeValidator(_check_moments)]
_Fitness = Annotated[str, AfterValidator(_known_fitness)]
_Arena = Annotated[Literal["builtin", "xpilot"], AnyCase]
_LogFormat = Annotated[Literal["console", "json"], AnyCase]
_Preset = Annotated[Literal["paper", "strong"], AnyCase]


class Settings(Plan):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    # What evolves, and in which simulation.
    pilot: Annotated[str, _OF_THE_PILOT | Scope.RANKING] = "expert"
    hidden: Annotated[int | None, _GAME | Scope.EVALUATE] = None  # units of `net`
    imitate: Annotated[str | None, _GAME | Scope.FILE] = None  # what `net` starts by copying
    task: Annotated[str | None, _EVOLVED & ~Scope.PLAY_LEARN | Scope.PATH] = None
    fitness: Annotated[_Fitness, _OF_THE_PILOT | _SCORING | Scope.TRIAL] = "combat"
    trial_seconds: Annotated[float, _GAME | _MATCHES | Scope.TRIAL] = Field(120, ge=1, le=36_000)
    play_seconds: Annotated[float, _LEARNING | Scope.EXTENT] = Field(30, ge=0, le=86_400)
    sim: Annotated[Tree, _GAME | Scope.DUEL | Scope.RANKING | Scope.EVALUATE | Scope.TRIAL] = {}
    start: Annotated[str | None, _LEARNING | Scope.FILE] = None  # a champion to begin from
    past_trials: Annotated[str | None, _LEARNING | Scope.FILE] = None  # a CSV of live trials
    # It only supplies defaults, so it is no part of the name of a study's run.
    preset: Annotated[_Preset, _LEARNING | Scope.EVALUATE] = Field("paper", exclude=True)

    # The live conditions, and where an agent plays.
    live: Annotated[Tree, _LIVE | _PLAYING_LIVE] = {}
    schedule: Annotated[_Schedule, _LIVE] = {}  # changes to `live`, by round or by time
    live_arena: Annotated[_Arena, _LIVE | Scope.LIVE_DUEL] = "builtin"
    name: Annotated[Name | None, _REMOTE | _PERSON] = None
    arenas: Annotated[int | None, Scope.RUN | Scope.AGENT] = Field(None, ge=1, le=MAX_ARENAS)
    speed: Annotated[float, Scope.RUN | Scope.AGENT] = Field(1, ge=0.001, le=1e6)
    xpilot: Annotated[tuple[str, ...], BeforeValidator(_one_or_many), _REMOTE] = ()  # HOST:PORT
    team: Annotated[int | None, _REMOTE] = Field(None, ge=0, le=9)  # None: the server chooses

    # Folders, addresses and logs.
    dir: Annotated[Path | None, _LEARNER | Scope.PATH] = None
    accept_changes: Annotated[bool, _LEARNER] = False
    bind: Annotated[str, _LEARNER] = "tcp://127.0.0.1:5555"
    threads: Annotated[int | None, _LEARNER | _MATCHES] = Field(None, ge=1, le=1024)
    ray: Annotated[str | None, _LEARNER] = None  # a cluster for the simulated trials
    agents: Annotated[int, Scope.RUN] = Field(2, ge=1, le=256)
    connect: Annotated[str, Scope.AGENT] = "tcp://127.0.0.1:5555"
    health_file: Annotated[Path | None, Scope.AGENT | Scope.PATH] = None
    metrics: Annotated[str | None, _LEARNER] = None  # [HOST:]PORT
    keys: Annotated[Path | None, _FLEET | _PERSON | Scope.PATH] = None
    log_format: Annotated[_LogFormat, _FLEET & ~Scope.PLAY_LEARN | Scope.FLY] = "console"

    def given(self) -> Tree:
        """The settings that did not fall to their defaults."""
        given = self.model_dump(mode="json", exclude_unset=True)
        return given | ({"preset": self.preset} if "preset" in self.model_fields_set else {})

    def with_presets(self) -> Self:
        """The given settings, over the defaults of each preset that they call for."""
        tree = self.given()
        if self.live_trials:
            tree.setdefault("method", "adaptive")
            closing = {"closing_trials": min(max(self.live_trials // 5, 2), 64)}
            chooses = self.task and tree["method"] == "adaptive"
            tree = (_WHEN_CHOOSING if chooses else closing) | tree
        for key, presets in PRESETS.items():
            preset = presets.get(str(tree.get(key)).lower(), {})
            left_out = {HOME, *(Scope.GAME.keys if tree.get("task") else ())}
            tree = merge({name: preset[name] for name in preset if name not in left_out}, tree)
        needs_es = tree.get("method") == "paper" or self.step_size  # `pg` has no use for biases
        is_open = self.preset == "strong" and "optimiser" not in self.model_fields_set
        if is_open and has_slopes(tree) and not needs_es:
            tree["optimiser"] = "pg"
        return self.model_validate(tree)

    @property
    def chooses_trials(self) -> bool:
        """Whether the learner picks each live trial by itself, in place of rounds of many."""
        return bool(self.live_trials and self.task and self.method == "adaptive")

    @property
    def stages(self) -> dict[int, Tree]:
        """The schedule's changes, by their rounds or else by their seconds."""
        return {int(str(when).removesuffix("s")): tree for when, tree in self.schedule.items()}

    @property
    def times(self) -> list[int]:
        """In seconds, if the schedule names times."""
        return sorted(self.stages) if any(isinstance(when, str) for when in self.schedule) else []

    def check_schedule(self) -> None:
        last_round = math.ceil(self.generations / self.interval)
        late = 0 if self.times else max(self.stages, default=0)
        if self.chooses_trials and late > (self.live_trials or 0):
            raise InputError(
                f"setting schedule: the run ends before round {late}, as each is a trial"
            )
        if self.generations and late > last_round and not self.chooses_trials:
            raise InputError(
                f"setting schedule: the run ends before round {late}; "
                f"it needs {late * self.interval} generations to reach it"
            )


def validated(tree: Mapping[str, Any]) -> Settings:
    refuse_unknown(tree, Settings.model_fields)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise InputError(f"setting {explain(error)}") from None


def refuse_unknown(tree: Mapping[str, Any], known: Iterable[str], prefix: str = "") -> None:
    known = list(known)
    for key in tree:
        if key not in known:
            guess = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {prefix}{guess[0]}?" if guess else f"there are {', '.join(known)}"
            raise InputError(f"there is no setting {prefix + key!r}; {hint}")


def refuse_unused(given: Iterable[str], used: Iterable[str], by: str) -> None:
    if unused := sorted({*given} - {*used}):
        raise InputError(f"setting {unused[0]}: it has no effect on {by}")
