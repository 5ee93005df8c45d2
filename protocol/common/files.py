"""Reading users' text files within a limit, and writing files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from protocol.common.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """The error gives the cause alone, so that the caller can say what the file is for."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"the file is over {max_bytes} bytes")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeError:
        raise InputError("it is not UTF-8 text") from None


def write_whole(path: Path, content: str | bytes) -> None:
    with drafting(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the old file or the new one, never a part, even after a power cut."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
