"""Settings that name a user's file, and the copies of those files that a run keeps.

A copy lies in `files/DIGEST/`, with all that it draws on. So its path says what it must hold, and
no later copy overwrites it. Beside it is the journal of the data that its code has read.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from palpilot.settings.models import Scope
from palpilot.settings.trees import Tree, key_parts
from protocol.bundles import JOURNAL, KEPT, Bundle
from protocol.inputs import ABSENT, Seen, add_to_journal, digest_of, read_journal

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
    # A task's condition may only look like a path.
    files = {path: Bundle.of(Path(path)) for path in named_files(tree) if Path(path).is_file()}
    copies = {
        path: files[path].keep_in(directory / KEPT / folder).relative_to(directory).as_posix()
        for path, folder in folder_names(files).items()
    }
    return map_files(tree, lambda path: copies.get(path, path))


def folder_names(files: Mapping[str, Bundle]) -> dict[str, str]:
    """Each one's digest. The same code from a further folder gets a number: its data may differ."""
    homes: dict[str, list[Path]] = {}
    names = {}
    for path, sources in files.items():
        known, code = homes.setdefault(sources.digest, []), sources.code.origin
        home = code.parent if code.suffix.lower() == ".py" else Path()
        known += [] if home in known else [home]
        names[path] = sources.digest + (f"-{known.index(home) + 1}" if home != known[0] else "")
    return names


def changed_data(paths: Iterable[str]) -> list[str]:
    """The files that these kept copies read, and that have changed since."""
    copies = [Path(path) for path in paths if kept_digest(path) and Path(path).is_file()]
    return [file for copy in copies for file in Bundle.of(copy).changed_since(copy.parent)]


def journals_in(directory: Path) -> dict[str, Seen]:
    return {path.parent.name: read_journal(path) for path in directory.glob(f"{KEPT}/*/{JOURNAL}")}


def add_journals(directory: Path, journals: Mapping[str, Seen]) -> None:
    """Those of another machine. A file that only that machine has cannot be checked here."""
    for folder, seen in journals.items():
        elsewhere = {name for name in seen if name[0] == "/" and digest_of(name) == ABSENT}
        here = {name: seen[name] for name in seen.keys() - elsewhere}
        add_to_journal(directory / KEPT / folder / JOURNAL, here)


def locate_files(kept: Mapping[Any, Any], directory: Path) -> Tree:
    """What `keep_files` returned, with paths that hold from any working folder."""
    return map_files(kept, lambda it: str(directory.resolve() / it) if kept_digest(it) else it)


def kept_digest(path: str) -> str | None:
    """What the file at this path held when it was kept. None for any other path."""
    found = _KEPT_PATH.search(path)
    return found[1] if found else None
