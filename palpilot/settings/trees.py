"""Settings as nested tables of plain values, and as dotted keys such as `sim.lag`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from protocol.plumbing.errors import InputError

MAX_DEPTH = 8

Tree = dict[str, Any]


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
    """Where two give the same key, the later wins."""
    return nest({key: value for tree in trees for key, value in flatten(tree).items()}.items())


def key_parts(key: object) -> list[str]:
    return str(key).strip().lower().replace("-", "_").split(".")


def _leaves(
    pairs: Iterable[tuple[Any, Any]], above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in pairs:
        path = (*above, *key_parts(key))
        if len(path) > MAX_DEPTH:
            raise InputError(f"{'.'.join(path)[:60]} nests more than {MAX_DEPTH} deep")
        if isinstance(value, Mapping):
            yield from _leaves(value.items(), path)
        else:
            yield path, _plain(value, path)


def _plain(value: Any, path: tuple[str, ...]) -> Any:
    """As a TOML file would give it. A script may pass paths, tuples and NumPy's values."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item, path) for item in value]
    if value is None or isinstance(value, str | int | float | Mapping):
        return value
    kind = type(value).__name__
    raise InputError(f"setting {'.'.join(path)}: give a number, text or a list, not a {kind}")


def split_choices(conditions: Mapping[str, Any]) -> tuple[Tree, dict[str, list[Any]]]:
    """The conditions with the first value of each list, and the lists by their dotted keys."""
    flat = flatten(conditions)
    choices = {key: list(value) for key, value in flat.items() if isinstance(value, list | tuple)}
    if empty := [key for key, options in choices.items() if not options]:
        raise InputError(f"setting sim.{empty[0]}: the list is empty")
    return nest((flat | {key: choices[key][0] for key in choices}).items()), choices
