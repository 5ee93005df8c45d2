"""Settings that name a user's file, and settings that name the copies which a run keeps."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from arena.bots.files import is_bot
from palpilot.settings.models import Scope
from palpilot.settings.trees import Tree, key_parts
from protocol.bundles import KEPT, Bundle

# Each of these holds a built-in name, a file, or a list of them.
CONDITION_FILE_KEYS = {"map", "opponent"}

_CONDITIONS = {"sim", "live", "schedule"}  # where a task file has keys of its own choosing
_KEPT_PATH = re.compile(rf"(?:^|/){KEPT}/([0-9a-f]{{16}})(?:-\d+)?/[^/]+$")


def may_name_a_file(key: Sequence[str]) -> bool:
    if key[-1] in CONDITION_FILE_KEYS:
        return True
    return key[-1] in Scope.FILE.keys and _CONDITIONS.isdisjoint(key)


def is_path(value: str) -> bool:
    """No built-in name has a dot or a slash."""
    return "." in value or "/" in value


def names_a_file(key: Sequence[str], value: str) -> bool:
    return may_name_a_file(key) and is_path(value)


def map_text(tree: Mapping[Any, Any], change: Callable[[Sequence[str], str], str]) -> Tree:
    """The tree with `change(key, text)` for each text in it, those in lists too."""

    def changed(key: Sequence[str], value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: changed([*key, *key_parts(name)], value[name]) for name in value}
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        return change(key, value) if isinstance(value, str) else value

    return dict(changed([], tree))


def map_files(tree: Mapping[Any, Any], change: Callable[[str], str]) -> Tree:
    """The tree with `change(path)` for each path of a user's file in it."""
    return map_text(tree, lambda key, text: change(text) if names_a_file(key, text) else text)


def with_ace1(tree: Mapping[Any, Any]) -> Tree:
    """The tree as release 0.2.0 read it. Its `ace` is now called `ace1`."""

    def renamed(key: Sequence[str], text: str) -> str:
        return "ace1" if may_name_a_file(key) and text.lower() == "ace" else text

    return dict(tree) if tree.get("task") else map_text(tree, renamed)


def keeps_ace1(directory: Path, began_with_it: bool) -> bool:
    """Whether `ace` means `ace1` there. A note says so once the old format no longer does."""
    note = directory / "ace-means-ace1"
    if began_with_it:
        note.touch()
    return note.exists()


def named_files(tree: Mapping[Any, Any]) -> list[str]:
    paths: dict[str, str] = {}
    map_files(tree, lambda path: paths.setdefault(path, path))
    return list(paths)


def names_a_bot(tree: Mapping[Any, Any]) -> bool:
    return any(map(is_bot, Bundle.of_each(named_files(tree)).values()))


def keep_files(tree: Mapping[Any, Any], directory: Path) -> Tree:
    """Copy the files that these settings name. Returns settings that name the copies."""
    copies = {
        path: bundle.keep_in(directory).relative_to(directory).as_posix()
        for path, bundle in Bundle.of_each(named_files(tree)).items()
    }
    return map_files(tree, lambda path: copies.get(path, path))


def locate_files(kept: Mapping[Any, Any], directory: Path) -> Tree:
    """What `keep_files` returned, with paths that hold from any working folder."""
    top = directory.resolve()
    return map_files(kept, lambda path: str(top / path) if kept_digest(path) else path)


def changed_data(paths: Iterable[str]) -> list[str]:
    """The files that these kept copies read, and that have changed since."""
    copies = Bundle.of_each(filter(kept_digest, paths)).values()
    return [file for copy in copies for file in copy.changed_since(copy.path.parent)]


def kept_digest(path: str) -> str | None:
    """What the file at this path held when it was kept. None for any other path."""
    found = _KEPT_PATH.search(path)
    return found[1] if found else None
