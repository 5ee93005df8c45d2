"""CSV that a spreadsheet cannot mistake."""

import codecs
import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from protocol.common.files import drafting

Row = Mapping[str, object]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def heading_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def write_csv(path: Path, rows: Sequence[Row], first: Sequence[str] = ()) -> None:
    """The columns are `first`, then any others that some row has."""
    heading = list(dict.fromkeys([*first, *heading_of(rows)]))
    write_lines(path, chain([heading], ([row.get(name) for name in heading] for row in rows)))


def write_lines(path: Path, lines: Iterable[Iterable[object]]) -> None:
    """One at a time, so that a table need not fit in memory."""
    with drafting(path) as file:
        csv.writer(codecs.getwriter("utf-8")(file)).writerows(map(_cell, line) for line in lines)


def _cell(value: object) -> object:
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value != value.lstrip()):
        return f"'{value}"
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else None
    return value
