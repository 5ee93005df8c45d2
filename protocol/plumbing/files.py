"""Reading users' text within a limit, writing whole or not at all, and CSV for spreadsheets."""

import codecs
import csv
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from protocol.plumbing.errors import InputError

Row = Mapping[str, object]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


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


def heading_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def write_csv(path: Path, rows: Sequence[Row], first: Sequence[str] = ()) -> None:
    """The columns are `first`, then any others that some row has."""
    heading = list(dict.fromkeys([*first, *heading_of(rows)]))
    write_lines(path, chain([heading], ([row.get(name) for name in heading] for row in rows)))


def write_lines(path: Path, lines: Iterable[Iterable[object]], more: Iterable[str] = ()) -> None:
    """One at a time, so that a table need not fit in memory. `more` is CSV text, to follow them."""
    with drafting(path) as file:
        text = codecs.getwriter("utf-8")(file)
        csv.writer(text).writerows([_cell(value) for value in line] for line in lines)
        for part in more:
            text.write(part)


def as_csv(labels: Iterable[str], numbers: NDArray[np.float64]) -> str:
    """A line for each label, which must need no quoting, and its row of numbers.

    Each distinct number is written out once, which is far quicker where many are the same.
    """
    distinct, places = np.unique(numbers.view(np.int64), return_inverse=True)  # -0 is not 0
    cells = np.array([_cell(number) or "" for number in distinct.view(np.float64).tolist()], object)
    rows = zip(labels, cells[places].tolist(), strict=True)
    return "".join([f"{label},{','.join(row)}\r\n" for label, row in rows])


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else None
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value != value.lstrip()):
        return f"'{value}"
    return value
