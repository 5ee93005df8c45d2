"""Settings that name a user's file, and the copies of those files that a run keeps.

A copy lies in `files/DIGEST/`, with all that it draws on. So its path says what it must hold, and
no later copy overwrites it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from palpilot.settings.trees import Tree, key_parts
from protocol.common.sources import Sources

# Each of these holds a built-in name, a file, or a list of them.
FILE_KEYS = {"pilot", "task", "fitness", "optimiser", "start", "imitate"}
CONDITION_FILE_KEYS = {"map", "opponent"}

KEPT = "files"
_CONDITIONS = {"sim", "live", "schedule"}  # where a task file has keys of its own choosing
_KEPT_PATH = re.compile(rf"(?:^|/){KEPT}/([0-9a-f]{{16}})/[^/]+$")


def may_name_a_file(key: Sequence[str]) -> bool:
    if key[-1] in CONDITION_FILE_KEYS:
        return True
    return key[-1] in FILE_KEYS and _CONDITIONS.isdisjoint(key)


def is_path(value: str) -> bool:
    """No built-in name has a dot or a slash."""
    return "." in value or "/" in value


def names_a_file(key: Sequence[str], value: str) -> bool:
    return may_name_a_file(key) and is_path(value)


def map_text(tree: Mapping[Any, Any], change: Callable[[Sequence[str], str], str]) -> Tree:
    """The tree with `change(key, text)` for each text in it, those in lists too."""

    def changed(key: Sequence[str], value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: changed([*key, *key_parts(name)], it) for name, it in value.items()}
        if isinstance(value, list):
            return [changed(key, it) for it in value]
        return change(key, value) if isinstance(value, str) else value

    return dict(changed([], tree))


def map_files(tree: Mapping[Any, Any], change: Callable[[str], str]) -> Tree:
    """The tree with `change(path)` for each path of a user's file in it."""
    return map_text(tree, lambda key, it: change(it) if names_a_file(key, it) else it)


def named_files(tree: Mapping[Any, Any]) -> list[str]:
    paths: list[str] = []

    def note(path: str) -> str:
        paths.append(path)
        return path

    map_files(tree, note)
    return paths


def keep_files(tree: Mapping[Any, Any], directory: Path) -> Tree:
    """Copy the files that these settings name. Returns settings that name the copies."""

    def keep(path: str) -> str:
        if not Path(path).is_file():
            return path  # a task's condition that only looks like a path
        sources = Sources.of(Path(path))
        copy = sources.copy_to(directory / KEPT / sources.digest, note_origin=True)
        return copy.relative_to(directory).as_posix()

    return map_files(tree, keep)


def locate_files(kept: Mapping[Any, Any], directory: Path) -> Tree:
    """What `keep_files` returned, with paths that hold from any working folder."""
    return map_files(kept, lambda it: str(directory.resolve() / it) if kept_digest(it) else it)


def kept_digest(path: str) -> str | None:
    """What the file at this path held when it was kept. None for any other path."""
    found = _KEPT_PATH.search(path)
    return found[1] if found else None
