"""Settings, from a TOML file, then PALPILOT_* variables, then flags. The last one wins."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from learner.plan import Plan
from protocol.common.errors import InputError, explain
from protocol.common.models import AnyCase
from protocol.messages import MAX_ARENAS, Name

ENV_PREFIX = "PALPILOT_"
MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 8

Tree = dict[str, Any]

_OneOrMany = BeforeValidator(lambda it: it.replace(",", " ").split() if isinstance(it, str) else it)
_PATHS = {"dir", "keys", "health_file", "task"}
_NAMES_OR_PATHS = {"pilot", "opponent", "map"}


class RunSettings(Plan):
    """What a run's directory keeps."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    pilot: str = "expert"
    task: str | None = None
    fitness: Annotated[Literal["combat", "survival"], AnyCase] = "combat"
    trial_seconds: float = Field(120, ge=1, le=36_000)
    play_seconds: float = Field(30, ge=0, le=86_400)
    sim: Tree = {}

    def with_presets(self) -> Self:
        """With the defaults of its pilot's paper, wherever nothing else was given."""
        preset = PRESETS.get(self.pilot.lower(), {})
        unset = preset.keys() - self.model_fields_set
        return self.model_copy(update={key: preset[key] for key in unset})


class Settings(RunSettings):
    dir: Path | None = None
    bind: str = "tcp://127.0.0.1:5555"
    threads: int | None = Field(None, ge=1, le=1024)
    agents: int = Field(2, ge=1, le=256)
    connect: str = "tcp://127.0.0.1:5555"
    name: Name | None = None
    arenas: int | None = Field(None, ge=1, le=MAX_ARENAS)
    speed: float = Field(1, ge=0.001, le=1e6)
    live: Tree = {}
    schedule: dict[Annotated[int, Field(ge=1)], Tree] = {}  # changes to `live`, by round
    xpilot: Annotated[tuple[str, ...], _OneOrMany] = ()  # real servers to fly on, each HOST:PORT
    live_arena: Annotated[Literal["builtin", "xpilot"], AnyCase] = "builtin"
    health_file: Path | None = None
    metrics: str | None = None  # [HOST:]PORT
    keys: Path | None = None
    log_format: Annotated[Literal["console", "json"], AnyCase] = "console"


PRESETS: dict[str, Tree] = {
    "rules": {"population": 128, "generations": 145, "fitness": "survival", "trial_seconds": 300.0}
}

_EITHER = {"pilot", "task", "keys", "log_format"}
LEARNER_KEYS = _EITHER | {*RunSettings.model_fields, "dir", "bind", "threads", "metrics"}
AGENT_KEYS = _EITHER | {"connect", "name", "arenas", "speed", "live", "schedule", "health_file"}
AGENT_KEYS |= {"xpilot", "live_arena"}
RUN_KEYS = Settings.model_fields.keys() - {"connect", "name", "xpilot", "health_file"}


def load_settings(
    config: Path | None, assignments: Iterable[str], flags: Mapping[str, Any], used: Iterable[str]
) -> Settings:
    """A file and the environment may serve several commands. A `--set` must serve this one."""
    typed = merge(*(assignment(text) for text in assignments))
    given = nest((key, value) for key, value in flatten(flags).items() if value is not None)
    settings = validated(merge(read_toml(config) if config else {}, _environment(), typed, given))
    if unused := sorted(typed.keys() - set(used)):
        raise InputError(f"setting {unused[0]}: it has no effect on this command")
    return settings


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


def read_toml(path: Path) -> Tree:
    """Paths in the file are relative to its folder."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over {MAX_FILE_BYTES} bytes")
        tree: Tree = _rebased("", tomllib.loads(path.read_text("utf-8-sig")), path.parent)
        return nest(tree.items())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8 text") from None
    except RecursionError:
        raise InputError(f"{path}: it nests too deeply") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None


def assignment(text: str) -> Tree:
    """`sim.lag=2` as a tree. A value is read as TOML where it can be, and else as plain text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes key=value, not {text!r}")
    try:
        (parsed,) = tomllib.loads(f"value = {value}").values()
    except (ValueError, RecursionError):
        parsed = value.strip()
    return nest([(key, parsed)])


def nest(pairs: Iterable[tuple[str, Any]]) -> Tree:
    """A tree from dotted keys, in lower case and with `_` for `-`."""
    tree: Tree = {}
    for path, value in _leaves(pairs, ()):
        branch = tree
        for part in path[:-1]:
            branch = branch.setdefault(part, {})
            if not isinstance(branch, dict):
                raise InputError(f"{part} is given both a value and keys of its own")
        if path[-1] in branch:
            raise InputError(f"{'.'.join(path)} is given twice")
        branch[path[-1]] = value
    return tree


def flatten(tree: Mapping[str, Any]) -> Tree:
    return {".".join(path): value for path, value in _leaves(tree.items(), ())}


def merge(*trees: Mapping[str, Any]) -> Tree:
    return nest({key: value for tree in trees for key, value in flatten(tree).items()}.items())


def _rebased(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: _rebased(name.lower(), it, folder) for name, it in value.items()}
    if isinstance(value, list):
        return [_rebased(key, it, folder) for it in value]
    if isinstance(value, str) and (key in _PATHS or (key in _NAMES_OR_PATHS and "." in value)):
        return str(folder / value)
    return value


def _leaves(
    pairs: Iterable[tuple[Any, Any]], above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in pairs:
        path = (*above, *str(key).strip().lower().replace("-", "_").split("."))
        if len(path) > MAX_DEPTH:
            raise InputError(f"{'.'.join(path)[:60]} nests more than {MAX_DEPTH} deep")
        if isinstance(value, Mapping):
            yield from _leaves(value.items(), path)
        else:
            yield path, value


def _environment() -> Tree:
    return merge(
        *(
            assignment(f"{name.removeprefix(ENV_PREFIX).replace('__', '.')}={value}")
            for name, value in os.environ.items()
            if name.startswith(ENV_PREFIX) and value
        )
    )
