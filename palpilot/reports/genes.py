"""Champions' genes in a report, whether they are a few parameters or a network's weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from palpilot.reports.page import Section
from palpilot.reports.plots import draw_histograms
from protocol.common.champions import ChampionFile
from protocol.common.tables import Row

LONGEST_LISTED = 16  # a gene with more values than this is summarised


class ShownChampion(NamedTuple):
    caption: str
    columns: Row  # that tell it from the others in the CSV file
    file: ChampionFile


def champions_section(name: str, text: str, champions: Sequence[ShownChampion]) -> Section:
    """The page summarises a long gene, and draws the spread of its values. The CSV has each."""
    long_genes = {
        f"{it.caption}: {gene}": np.ravel(value).tolist()
        for it in champions
        for gene, value in it.file.genes.items()
        if _is_long(value)
    }
    return Section(
        name,
        name.capitalize(),
        text,
        pictures=draw_histograms(long_genes, "value", "count") if long_genes else {},
        data=[{**it.columns, **row} for it in champions for row in _every_value(it.file.genes)],
        tables={
            it.caption: [_summary(*gene) for gene in it.file.genes.items()] for it in champions
        },
    )


def _is_long(value: object) -> bool:
    return isinstance(value, list) and np.size(value) > LONGEST_LISTED


def _summary(gene: str, value: Any) -> Row:
    if not _is_long(value):
        return _row(gene, value)
    values = np.ravel(value).astype(float)
    figures = {"mean": values.mean(), "standard deviation": values.std()}
    figures |= {"lowest": values.min(), "highest": values.max()}
    return {"gene": gene, "values": len(values)} | figures


def _every_value(genes: Mapping[str, Any]) -> Iterator[Row]:
    for gene, value in genes.items():
        if isinstance(value, list):
            for index, one in enumerate(np.ravel(value).tolist()):
                yield _row(f"{gene}[{index}]", one)
        else:
            yield _row(gene, value)


def _row(gene: str, value: Any) -> Row:
    """A gene that has parts, as a rule does, gets a column for each."""
    return {"gene": gene} | (value if isinstance(value, dict) else {"value": value})
