"""Every setting, in classes that each extend the last. Code takes the narrowest that it needs.

Plan          how the learner learns; all that `learner` is given
RunSettings   and what it evolves, in which simulation
Experiment    and the live conditions: all that a run's directory keeps
TaskSettings  and where an agent plays
Settings      and addresses, folders and logs, for `launch` and the commands

Presets: a setting whose value brings other defaults with it.
"""

import difflib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from learner.plan import Plan
from palpilot.settings.trees import Tree, merge
from protocol.messages import MAX_ARENAS, Name
from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.models import AnyCase

HOME = "home"  # in a pilot's preset: its conditions on either side, which its champions have too

# By the setting and the value that call for them. An earlier one wins, and may call for a later.
PRESETS: dict[str, dict[str, Tree]] = {
    "method": {"paper": {"champion": "method"}},
    "preset": {
        "paper": {},
        "strong": {
            "pilot": "net",
            "optimiser": "es",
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

# A preset gives none of these to a task file.
GAME_KEYS = {"pilot", "hidden", "imitate", "fitness", "trial_seconds", "sim"}


def with_presets(given: Mapping[str, Any]) -> Tree:
    """The given settings, over the defaults of each preset that they call for."""
    tree = dict(given)
    for key, presets in PRESETS.items():
        preset = presets.get(str(tree.get(key)).lower(), {})
        left_out = {HOME, *(GAME_KEYS if tree.get("task") else ())}
        tree = merge({name: it for name, it in preset.items() if name not in left_out}, tree)
    return tree


def home_conditions(pilot: str) -> Tree:
    return dict(PRESETS["pilot"].get(pilot, {}).get(HOME, {}))


def _known_preset(name: str) -> str:
    if name not in PRESETS["preset"]:
        raise ValueError(f"give one of {', '.join(PRESETS['preset'])}")
    return name


def _known_fitness(name: str) -> str:
    if (word := name.strip().lower()) in ("combat", "survival"):
        return word
    if not word.endswith(".py"):
        raise ValueError("give combat, survival or a .py file")
    return name


_OneOrMany = BeforeValidator(lambda it: it.replace(",", " ").split() if isinstance(it, str) else it)


class RunSettings(Plan):
    """What the learner's side of an experiment is made of."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    pilot: str = "expert"
    hidden: int | None = None  # units of `net`
    imitate: str | None = None  # the pilot that `net` starts by copying
    task: str | None = None
    fitness: Annotated[str, AfterValidator(_known_fitness)] = "combat"
    trial_seconds: float = Field(120, ge=1, le=36_000)
    play_seconds: float = Field(30, ge=0, le=86_400)
    sim: Tree = {}
    start: str | None = None  # a champion file to begin from
    # It only supplies defaults, so it is no part of the name of a study's run.
    preset: Annotated[str, AnyCase, AfterValidator(_known_preset)] = Field("paper", exclude=True)

    def given(self) -> Tree:
        """The settings that did not fall to their defaults."""
        given = self.model_dump(mode="json", exclude_unset=True)
        return given | ({"preset": self.preset} if "preset" in self.model_fields_set else {})

    def with_presets(self) -> Self:
        return self.model_validate(with_presets(self.given()))


class Experiment(RunSettings):
    """All that decides a run's results. The run's directory keeps it."""

    live: Tree = {}
    schedule: dict[Annotated[int, Field(ge=1)], Tree] = {}  # changes to `live`, by round
    live_arena: Annotated[Literal["builtin", "xpilot"], AnyCase] = "builtin"

    def check_schedule(self) -> None:
        last_round = math.ceil(self.generations / self.interval)
        if self.generations and (late := max(self.schedule, default=0)) > last_round:
            raise InputError(
                f"setting schedule: the run ends before round {late}; "
                f"it needs {late * self.interval} generations to reach it"
            )


class TaskSettings(Experiment):
    name: Name | None = None
    arenas: int | None = Field(None, ge=1, le=MAX_ARENAS)
    speed: float = Field(1, ge=0.001, le=1e6)
    xpilot: Annotated[tuple[str, ...], _OneOrMany] = ()  # real servers to fly on, each HOST:PORT
    team: int | None = Field(None, ge=0, le=9)  # to join on them; by default a server chooses


class Settings(TaskSettings):
    dir: Path | None = None
    accept_changes: bool = False
    bind: str = "tcp://127.0.0.1:5555"
    threads: int | None = Field(None, ge=1, le=1024)
    ray: str | None = None  # a cluster for the learner's simulated trials
    agents: int = Field(2, ge=1, le=256)
    connect: str = "tcp://127.0.0.1:5555"
    health_file: Path | None = None
    metrics: str | None = None  # [HOST:]PORT
    keys: Path | None = None
    log_format: Annotated[Literal["console", "json"], AnyCase] = "console"


LIVE_KEYS = Experiment.model_fields.keys() - RunSettings.model_fields.keys()
_EITHER = {"pilot", "task", "fitness", "keys", "log_format"}
LEARNER_KEYS = _EITHER | {*RunSettings.model_fields}
LEARNER_KEYS |= {"dir", "accept_changes", "bind", "threads", "ray", "metrics"}
AGENT_KEYS = _EITHER | LIVE_KEYS | {"connect", "name", "arenas", "speed", "health_file"}
AGENT_KEYS |= {"xpilot", "team"}
RUN_KEYS = Settings.model_fields.keys() - {"connect", "name", "xpilot", "team", "health_file"}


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
