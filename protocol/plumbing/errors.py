"""The errors that end a command with one line and no traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(Exception):
    """A file, name or value that the user gave cannot be used. The message is one line."""


class RunError(Exception):
    """The work cannot go on, through no fault in its settings."""


def printable(text: str, instead: str | None = None) -> str:
    """On one line, with nothing that a terminal would obey: that is escaped, or replaced."""
    unfit = (char for char in set(text) if not char.isprintable())
    table = {ord(char): ascii(char)[1:-1] if instead is None else instead for char in unfit}
    return text.translate(table)


def explain(error: "ValidationError", prefix: str = "") -> str:
    """The first complaint of a failed validation, as one line that names the key."""
    first = error.errors()[0]
    key = prefix + ".".join(str(part) for part in first["loc"])
    reason = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        reason = "there is no such key"
    elif isinstance(first["input"], str | int | float) and first["loc"]:
        reason += f", not {first['input']!r}"
    elif first["type"].endswith("_type") and first["loc"]:
        reason += f", not a {type(first['input']).__name__}"
    return f"{key}: {reason}" if key else reason
