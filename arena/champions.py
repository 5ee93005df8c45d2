"""The champion file: a pilot and its genes by name, as JSON."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from arena.conditions import Strict
from arena.errors import InputError, explain

MAX_FILE_BYTES = 1_000_000


class ChampionFile(Strict):
    format: Literal[1] = 1
    pilot: str  # a built-in name, or a Python file beside this one
    fingerprint: str = ""  # of that file
    id: str = ""
    round: int = 0
    generation: int = 0
    genes: dict[str, Any]


def write_champion(path: Path, champion: ChampionFile) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        file.write(champion.model_dump_json(indent=2) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_champion(path: Path) -> ChampionFile:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"champion {path}: the file is over {MAX_FILE_BYTES} bytes")
        return ChampionFile.model_validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"champion {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"champion {path}: it is not UTF-8 text") from None
    except ValidationError as error:
        raise InputError(f"champion {path}: {explain(error)}") from None
