"""Settings, read from a TOML file, then PALPILOT_* variables, then flags. The last one wins.

`models` declares them, `trees` merges them, and `files` keeps the files that they name.
"""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from palpilot.settings.files import CONDITION_FILE_KEYS, is_path, map_text, names_a_file
from palpilot.settings.models import Scope, Settings, refuse_unknown, refuse_unused, validated
from palpilot.settings.trees import Tree, flatten, key_parts, merge, nest
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import read_text

__all__ = ["Scope", "Settings", "Tree", "flatten", "merge", "nest", "refuse_unknown", "validated"]

ENV_PREFIX = "PALPILOT_"
MAX_FILE_BYTES = 1_000_000

_PATHS = Scope.PATH.keys
_NAME_LISTS = {"sim.opponent", "sim.map"}  # which may be typed as a,b,c
_TEXTS = _PATHS | {"name"}  # even where they look like a number or a date
_TOML_VALUES = int, float, list, dict  # but dates, which no setting is


def load_settings(
    config: Path | None, assignments: Iterable[str], flags: Mapping[str, Any], used: Iterable[str]
) -> Settings:
    """A file and the environment may serve several commands. A `--set` must serve this one."""
    typed = merge(*(assignment(text) for text in assignments))
    given = nest((key, value) for key, value in flatten(flags).items() if value is not None)
    tree = merge(read_toml(config) if config else {}, _environment(), typed, given)
    tree = _with_paths_from(Path(), tree)
    settings = validated(tree if tree.get("task") else map_text(tree, _marked_if_a_file))
    refuse_unused(typed, used, "this command")
    return settings


def script_settings(given: Mapping[str, Any], scope: Scope, job: str) -> Settings:
    """A function's keyword arguments, which must all serve its job."""
    settings = load_settings(None, (), given, ())
    refuse_unused(given, scope.keys, job)
    return settings


def read_toml(path: Path) -> Tree:
    """Paths in the file are relative to its folder."""
    try:
        tree = tomllib.loads(read_text(path, MAX_FILE_BYTES))
        return nest(_with_paths_from(path.parent, tree).items())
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
    is_text = ".".join(key_parts(key)) in _TEXTS
    if not isinstance(parsed, str) and (is_text or not isinstance(parsed, _TOML_VALUES)):
        parsed = value.strip()
    if isinstance(parsed, str) and "," in parsed and ".".join(key_parts(key)) in _NAME_LISTS:
        names = [name.strip() for name in parsed.strip("[]").split(",")]
        parsed = parsed if Path(parsed).exists() else names
    return nest([(key, parsed)])


def _with_paths_from(folder: Path, tree: Tree) -> Tree:
    """Each path as it is from `folder`, with `~` for the home folder."""

    def located(key: Sequence[str], text: str) -> str:
        if names_a_file(key, text):
            path = folder / os.path.expanduser(text)  # noqa: PTH111
            return str(path) if is_path(str(path)) else f"./{path}"
        if key[-1] in _PATHS and len(key) == 1:
            return str(folder / os.path.expanduser(text))  # noqa: PTH111
        return text

    texts = {key: str(tree[key]) for key in _PATHS if type(tree.get(key)) is int}
    return map_text(tree | texts, located)


def _marked_if_a_file(key: Sequence[str], name: str) -> str:
    """A map or a champion may lie in a file with no suffix, which must look like a path too."""
    if key[-1] not in {*CONDITION_FILE_KEYS, "start"} or is_path(name) or not Path(name).is_file():
        return name
    from arena.maps import reader
    from arena.pilots import loading

    return name if name.lower() in {*reader.BUILT_IN, *loading.BUILT_IN} else f"./{name}"


def _environment() -> Tree:
    given = (name for name, value in os.environ.items() if name.startswith(ENV_PREFIX) and value)
    keys = {name: name.removeprefix(ENV_PREFIX).replace("__", ".") for name in given}
    return merge(*(assignment(f"{key}={os.environ[name]}") for name, key in keys.items()))
