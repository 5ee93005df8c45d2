"""Option values, read as the server's `option.c` reads them with `strtol` and `strtod`.

A number is as much of the text as makes one, so `2,5` is 2, and `060` is octal. Text that gives no
value leaves the default. Either way a note says so, since the map's author meant something else.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from arena.maps.xpfile import Entry
from protocol.common.errors import InputError, explain

Point = tuple[int, int]

_BOOLEANS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_INTEGER = re.compile(r"\s*([+-]?)(?:0x([0-9a-f]+)|(0[0-7]*)|([0-9]+))", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]{1,32}", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|nan)", re.IGNORECASE)
_LONGEST = 100  # characters of a value that are looked at


class Options(BaseModel):
    """A set of the server's options. An alias is the server's name, a default the server's."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True)


AnyOptions = TypeVar("AnyOptions", bound=Options)


def read_values(model: type[AnyOptions], entries: dict[str, Entry], notes: list[str]) -> AnyOptions:
    values = {}
    for field in model.model_fields.values():
        name = str(field.alias)
        if name in entries:
            values[name] = read_value(name, entries[name], field.default, notes, field.annotation)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        line = entries[str(error.errors()[0]["loc"][0])].line
        raise InputError(f"line {line}: {explain(error)}") from None


def read_value(name: str, entry: Entry, default: Any, notes: list[str], kind: Any = float) -> Any:
    text = entry.text[:_LONGEST]
    value = _READERS[kind](text)
    where = f"line {entry.line}: {name} is {text[:40]!r}"
    if value is None:
        wanted = "yes or no" if kind is bool else "a number" if kind != Point else "'column,row'"
        notes.append(f"{where}, which is not {wanted}, so the default holds")
        return default
    if not _means_what_it_says(text, value):
        notes.append(f"{where}, which the server reads as {value}")
    return value


def _means_what_it_says(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return True
    try:
        return np.array_equal([float(part) for part in text.split(",")], np.ravel(value))
    except ValueError:
        return False


def _integer(text: str) -> int | None:
    match = _INTEGER.match(text)
    if not match:
        return None
    sign, hexadecimal, octal, decimal = match.groups()
    base = 16 if hexadecimal else 8 if octal else 10
    return int(sign + (hexadecimal or octal or decimal), base)


def _real(text: str) -> float | None:
    if match := _HEXADECIMAL.match(text):
        return float.fromhex(match[0])
    return float(match[0]) if (match := _DECIMAL.match(text)) else None


def _point(text: str) -> Point | None:
    column, row = _integer(text), _integer(text.partition(",")[2])
    return None if column is None or row is None else (column, row)


_READERS: dict[Any, Callable[[str], Any]] = {
    bool: lambda text: _BOOLEANS.get(text.lower()),
    int: _integer,
    float: _real,
    Point: _point,
}
