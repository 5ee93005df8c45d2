"""CSV that a spreadsheet cannot mistake."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from protocol.common.files import write_whole

Row = Mapping[str, object]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def heading_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def write_csv(path: Path, rows: Sequence[Row], first: Sequence[str] = ()) -> None:
    """The columns are `first`, then any others that some row has."""
    heading = list(dict.fromkeys([*first, *heading_of(rows)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, heading))
    writer.writerows([_cell(row.get(name)) for name in heading] for row in rows)
    write_whole(path, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value != value.lstrip()):
        return f"'{value}"
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else None
    return value
