"""Trials that a user already has, read from a CSV in the form that `export` writes.

The heading is the row that names the most known columns, under whichever separator gives the most.
So titles above it do no harm. A number that could be read in two ways is refused.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path

import structlog

from learner.beliefs import Tried
from protocol.genes import GeneTable, by_row, flat_names
from protocol.messages import MAX_FITNESS
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import read_text

MAX_BYTES, MAX_TRIALS, MAX_TITLE_ROWS = 32_000_000, 10_000, 50
FAILED = "failed"  # in place of a fitness
_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)\d*([.,]?)\d*(?:e[-+]?\d+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

PastTrial = tuple[str, Tried]  # with its agent's name

log = structlog.get_logger()


def column_names(genes: GeneTable, measures: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The kind and name of each column, by its heading, which says the kind where two clash."""
    columns = {"agent": ("agent", "agent"), "fitness": ("measure", "fitness")}
    others = by_row(name for name in measures if name != "fitness")
    for kind, names in ("gene", genes), ("measure", others):
        columns |= {f"{kind}.{name}" if name in columns else name: (kind, name) for name in names}
    return columns


def read_trials(
    path: Path, genes: GeneTable, fitness_range: tuple[float, float], measures: Iterable[str]
) -> list[PastTrial]:
    """`measures` are the names that the task reports. Any other column is logged and left out."""
    place, trials = f"setting past_trials: {path.name}", []
    try:
        rows, marks = _rows(read_text(path, MAX_BYTES), column_names(genes, measures))
        for line, cells in rows.items():
            place = f"setting past_trials: {path.name}, line {line}"
            trials.append(_trial(cells, marks, genes, fitness_range))
    except csv.Error as error:
        raise InputError(f"{place}: {error}; look for a stray quotation mark") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return trials


_Cells = dict[tuple[str, str], str]  # by kind and flat name


def _rows(text: str, known: dict[str, tuple[str, str]]) -> tuple[dict[int, _Cells], set[str]]:
    """The filled cells of each line, and the decimal marks that the file is seen to use."""
    spellings = {name.lower(): column for name, column in known.items()} | known
    lines, read = StringIO(text).readlines(), partial(csv.reader, skipinitialspace=True)

    def column_of(cell: str) -> tuple[str, str] | None:
        name, bracket, index = _bare(cell).partition("[")
        found = spellings.get(name.strip()) or spellings.get(name.strip().lower())
        return found and (found[0], found[1] + bracket + index)

    tops = (
        (len({*map(column_of, row)} - {None}), -above, mark)
        for mark in ",;\t"
        for above, row in enumerate(islice(read(lines, delimiter=mark), MAX_TITLE_ROWS))
    )
    _, above, separator = max(tops, key=lambda top: top[:2], default=(0, 0, ","))
    reader, rows = read(lines, delimiter=separator, strict=True), {}
    heading = next(islice(reader, -above, None), [])
    columns = [*map(column_of, heading)]
    present = {(kind, name.partition("[")[0]) for kind, name in filter(None, columns)}
    for name, column in known.items():
        if column not in present and (column[0] == "gene" or name == "fitness"):
            raise InputError(f"it needs a column headed {name}")
    counts = Counter(columns)
    for cell, found in zip(heading, columns, strict=True):
        if found and counts[found] > 1:
            raise InputError(f"two columns are headed {cell}; remove one")
    for row in reader:
        if any(map(_bare, row[len(heading) :])):
            raise InputError(
                f"line {reader.line_num} has more cells than the heading, from "
                f"{row[len(heading)]!r:.40}; write decimals with a point"
            )
        pairs = zip_longest(columns, map(_bare, row))
        if cells := {found: cell for found, cell in pairs if found and cell}:
            rows[reader.line_num] = cells
        if len(rows) > MAX_TRIALS:
            raise InputError(f"it holds more than {MAX_TRIALS:,} trials")
    if not rows:
        raise InputError("it holds no trials")
    if unused := [cell for cell in heading if cell.strip() and not column_of(cell)]:
        log.warning("columns_unused", columns=list(by_row(unused)))
    plain = (cell for row in rows.values() for cell in row.values())
    sure = (_NUMBER.fullmatch(cell) for cell in plain if not _MAYBE_THOUSANDS.fullmatch(cell))
    marks = {number[1] for number in sure if number} - {""}
    return rows, marks or ({"."} if separator == "," else set())


def _bare(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell.strip().removeprefix("'").strip().replace("\N{MINUS SIGN}", "-")


def _trial(
    cells: _Cells, marks: set[str], genes: GeneTable, fitness_range: tuple[float, float]
) -> PastTrial:
    agent = cells.pop(("agent", "agent"), "")
    failed = cells.get(("measure", "fitness"), "").lower() == FAILED
    numbers: dict[str, dict[str, float]] = {"gene": {}, "measure": {}}
    for (kind, name), cell in cells.items():
        if kind == "gene" or not (failed or cell.lower() == "nan"):
            numbers[kind] |= _numbers(name, cell, marks)
    try:
        given = {
            name: [numbers["gene"].pop(flat) for flat in flat_names(name, gene.count)]
            for name, gene in genes.items()
        }
    except KeyError as missing:
        raise InputError(f"the gene {missing.args[0]} has no value; fill it in") from None
    if extra := list(numbers["gene"]):
        raise InputError(f"there is no gene {extra[0]}; a row of genes is counted from [0]")
    (lowest, highest), fitness = fitness_range, numbers["measure"].get("fitness")
    if fitness is None and not failed:
        raise InputError(f"the fitness is empty; give a number, or `{FAILED}`, or remove the row")
    if fitness is not None and not lowest <= fitness <= highest:
        raise InputError(f"the fitness {fitness} is outside FITNESS = ({lowest}, {highest})")
    return agent, Tried(genes.parse(given).tolist(), {} if failed else numbers["measure"])


def _numbers(name: str, cell: str, marks: set[str]) -> dict[str, float]:
    """A cell holds one number, or a whole row as in `[0.1, 0.2]`."""
    if cell.startswith("[") and cell.endswith("]") and "[" not in name and "," not in marks:
        parts = cell[1:-1].replace(",", " ").split()
        pairs = zip(flat_names(name, len(parts)), parts, strict=True)
        return {flat: _numbers(flat, part, {"."})[flat] for flat, part in pairs}
    found = _NUMBER.fullmatch(cell)
    if not found or abs(number := float(cell.replace(",", "."))) > MAX_FITNESS:
        raise InputError(f"{name} is {cell!r:.40}; write a plain number, such as 1234.5")
    if _MAYBE_THOUSANDS.fullmatch(cell) and marks != {found[1]}:
        whole = cell.replace(found[1], "")
        raise InputError(f"{name} is {cell!r}, which is ambiguous; write {cell}0 or {whole}")
    return {name: number}
