"""The text of an Xpilot `.xp` map file, as named options with their line numbers.

The rules are those of the server's `fileparser.c`, except that letter case never matters. Whatever
the server would skip or misread is skipped or misread here too, and leaves a note.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from arena.maps.catalogue import SPELLINGS
from protocol.plumbing.errors import InputError

MAX_MACRO_DEPTH = 16
MAX_LINES = 100_000  # after macros are expanded

_MULTILINE = re.compile(r"\\multiline:\s*(.*)", re.IGNORECASE)
_OVERRIDE = re.compile(r"\\override:\s*(.*)", re.IGNORECASE)

Lines = Iterator[tuple[int, str]]


class Entry(NamedTuple):
    text: str
    line: int  # where the value begins
    overrides: bool = False  # later lines cannot change it


def read_options(text: str, notes: list[str]) -> dict[str, Entry]:
    """The server's options that the text sets, by their full names, with macros expanded."""
    reader = _Reader(notes)
    reader.read(Entry(text, 1), depth=0)
    unknown = [
        f"{name} (line {entry.line})"
        for name, entry in reader.entries.items()
        if name not in SPELLINGS and name not in reader.macros
    ]
    if unknown:
        notes.append(f"the server has no such option, so it has no effect: {first_few(unknown)}")
    return {SPELLINGS[name]: entry for name, entry in reader.entries.items() if name in SPELLINGS}


def write_map(options: Mapping[str, str], rows: Sequence[str], override: bool = False) -> str:
    """A map's text, from its rows, top first. With `override`, no later line can change it."""
    values = {**options, "mapWidth": str(len(rows[0])), "mapHeight": str(len(rows))}
    values["mapData"] = "\n".join(["\\multiline: EndOfMapData", *rows, "EndOfMapData"])
    mark = "\\override: " if override else ""
    return "".join(f"{name}: {mark}{value}\n" for name, value in values.items())


def first_few(items: list[str], shown: int = 5) -> str:
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + more


class _Reader:
    def __init__(self, notes: list[str]) -> None:
        self.entries: dict[str, Entry] = {}
        self.macros: set[str] = set()
        self._notes = notes
        self._lines_read = 0

    def read(self, source: Entry, depth: int) -> None:
        self._lines_read += source.text.count("\n") + 1
        if depth > MAX_MACRO_DEPTH or self._lines_read > MAX_LINES:
            raise InputError(f"over {MAX_LINES} lines, or macros over {MAX_MACRO_DEPTH} deep")
        lines = enumerate(source.text.split("\n"), start=source.line)
        skipped = []
        for number, line in lines:
            statement = _uncommented(line)
            name, colon, value = statement.partition(":")
            if colon and name[:1].isalpha():
                if line.rstrip().endswith(":") and not value:
                    value = self._next_line_as_value(name, number, lines)
                self._take("".join(name.lower().split()), value.strip(), number, lines, depth)
            elif statement:
                skipped.append(str(number))
        if skipped:
            self._notes.append(f"skipped, as it is not 'name: value': line {first_few(skipped)}")

    def _next_line_as_value(self, name: str, number: int, lines: Lines) -> str:
        value = _uncommented(next(lines, (number, ""))[1])
        if value:
            self._notes.append(
                f"line {number}: {name[:40]} has no value, so the next line is taken as its value"
            )
        return value

    def _take(self, name: str, value: str, number: int, lines: Lines, depth: int) -> None:
        if name == "expand":
            if value.lower() not in self.entries:
                raise InputError(f"line {number}: the macro {value[:40]!r} is not defined")
            self.macros.add(value.lower())
            self.read(self.entries[value.lower()], depth + 1)
            return
        if name == "define":
            name, value = [*value.split(maxsplit=1), "", ""][:2]
            name = name.lower()
            self.macros.add(name)
        override = _OVERRIDE.match(value)
        value = override[1] if override else value
        name = SPELLINGS.get(name, name).lower()
        entry = Entry(*_whole_value(value, number, lines), overrides=bool(override))
        if value and not (name in self.entries and self.entries[name].overrides):
            self.entries[name] = entry


def _uncommented(line: str) -> str:
    return line.partition("#")[0].strip()


def _whole_value(value: str, number: int, lines: Lines) -> tuple[str, int]:
    multiline = _MULTILINE.match(value)
    if not multiline:
        return value, number
    body = []
    for _, line in lines:
        if line.strip().lower() == multiline[1].lower():
            break
        body.append(line)
    return "\n".join(body), number + 1
