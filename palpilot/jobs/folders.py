"""A folder of results that one command at a time may fill."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from protocol.plumbing.errors import InputError, explain

_Stored = TypeVar("_Stored", bound=BaseModel)


@contextmanager
def sole_use(directory: Path, kind: str) -> Iterator[None]:
    """`kind` is what the folder holds, such as "study"."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; a {kind} needs a directory")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / f"{kind}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another {kind} is running in {directory}") from None
    with lock:
        yield


def read_stored(model: type[_Stored], path: Path) -> _Stored:
    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged or of another version: {explain(error)}") from None
