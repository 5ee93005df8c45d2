"""The text of an Xpilot `.xp` map file, as named options."""

import re
from collections.abc import Iterator

from protocol.common.errors import InputError

MAX_MACRO_DEPTH = 16
MAX_LINES = 100_000  # after macros are expanded

_ALIASES = {
    "firerepeat": "firerepeatrate",
    "shots": "maxplayershots",
    "maxunshieldedbouncespeed": "maxunshieldedwallbouncespeed",
    "maxunshieldedbounceangle": "maxunshieldedplayerwallbounceangle",
    "playerwallbrake": "playerwallbouncebrakefactor",
    "wallbouncedrain": "wallbouncefueldrainmult",
    "playerstartshielded": "playerstartsshielded",
    "killings": "allowplayerkilling",
    "turnfuel": "turnthrust",
    "playersradar": "playersonradar",
}
_MULTILINE = re.compile(r"\\multiline:\s*(.*)", re.IGNORECASE)
_OVERRIDE = re.compile(r"\\override:\s*(.*)", re.IGNORECASE)


def read_options(text: str) -> dict[str, str]:
    """Options by lower-case name, with aliases resolved and macros expanded."""
    reader = _Reader()
    reader.read(text, depth=0)
    return reader.options | reader.overrides


class _Reader:
    def __init__(self) -> None:
        self.options: dict[str, str] = {}
        self.overrides: dict[str, str] = {}
        self._macros: dict[str, str] = {}
        self._lines_read = 0

    def read(self, text: str, depth: int) -> None:
        self._lines_read += text.count("\n") + 1
        if depth > MAX_MACRO_DEPTH or self._lines_read > MAX_LINES:
            raise InputError(f"over {MAX_LINES} lines, or macros over {MAX_MACRO_DEPTH} deep")
        lines = enumerate(text.split("\n"), start=1)
        for number, line in lines:
            statement = line.partition("#")[0].strip()
            if not statement:
                continue
            name, colon, value = statement.partition(":")
            if not colon:
                raise InputError(f"line {number} is not 'name: value': {statement[:40]!r}")
            self._take("".join(name.lower().split()), value.strip(), lines, depth)

    def _take(self, name: str, value: str, lines: Iterator[tuple[int, str]], depth: int) -> None:
        if name == "define":
            macro, body = [*value.split(maxsplit=1), "", ""][:2]
            self._macros[macro.lower()] = _whole_value(body, lines)
        elif name == "expand":
            if value.lower() not in self._macros:
                raise InputError(f"the macro {value!r} is not defined")
            self.read(self._macros[value.lower()], depth + 1)
        elif override := _OVERRIDE.match(value):
            self.overrides[_ALIASES.get(name, name)] = _whole_value(override[1], lines)
        else:
            self.options[_ALIASES.get(name, name)] = _whole_value(value, lines)


def _whole_value(value: str, lines: Iterator[tuple[int, str]]) -> str:
    multiline = _MULTILINE.match(value)
    if not multiline:
        return value
    body = []
    for _, line in lines:
        if line.strip().lower() == multiline[1].lower():
            break
        body.append(line)
    return "\n".join(body)
