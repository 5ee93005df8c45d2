"""The champion file: a pilot and its genes by name, as JSON."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.files import read_text, write_whole
from protocol.plumbing.models import Strict

MAX_FILE_BYTES = 8_000_000

# The `value`, `low` and `high` of each knob. None for one that cannot be pinned down.
Knobs = dict[str, dict[str, bool | int | float | str] | None]
_IF_KNOWN: Any = Field(None, exclude_if=lambda value: value is None)


class ChampionFile(Strict):
    format: Literal[1, 2] = 1  # 2 has the fields after `genes`, which a task's run may know
    pilot: str  # a built-in name, or a Python file beside this one
    fingerprint: str = ""  # of that file
    id: str = ""
    round: int = 0
    generation: int = 0
    genes: dict[str, Any]
    expected: dict[str, float] | None = _IF_KNOWN  # its live `fitness`, from `low` to `high`
    knobs: Knobs | None = _IF_KNOWN
    beliefs: list[str] | None = _IF_KNOWN


def write_champion(path: Path, champion: ChampionFile) -> None:
    write_whole(path, champion.model_dump_json(indent=2) + "\n")


def read_champion(path: Path) -> ChampionFile:
    try:
        return ChampionFile.model_validate_json(read_text(path, MAX_FILE_BYTES))
    except InputError as error:
        raise InputError(f"champion {path}: {error}") from None
    except ValidationError as error:
        raise InputError(f"champion {path}: {explain(error)}") from None
