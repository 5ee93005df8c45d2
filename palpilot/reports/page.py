"""A report's parts, and the files that they become: a page, with pictures and CSV beside it.

Every page opens with its result, and holds the watch page's style sheet, so that all look alike.
`plotted` and `champions_section` make the sections that the reports of runs and studies share.
"""

import base64
import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from palpilot.jobs.folders import ResultsFolder
from palpilot.reports.plots import Panels, Pictures, curve_rows, draw, draw_histograms
from protocol.champions import ChampionFile
from protocol.plumbing.files import Row, heading_of, write_csv, write_whole
from protocol.plumbing.intervals import format_duration, format_number

PAGE = "index.html"
SIGNATURE = '<meta name="generator" content="palpilot">'
NO_BELIEF = "no difference"
MAX_ROWS = 500  # on the page; the CSV has them all
LONGEST_LISTED = 16  # a gene with more values than this is summarised


@dataclass(frozen=True)
class Section:
    name: str  # of its files
    title: str
    text: str
    pictures: Pictures = field(default_factory=dict)
    data: Sequence[Row] = ()  # for its CSV file
    tables: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # shown, by caption
    animations: Mapping[str, bytes] = field(default_factory=dict)  # GIFs, by caption
    folded: bool = False  # its tables are for looking up, and stay shut until then

    @property
    def files(self) -> list[str]:
        suffixes = [*self.pictures, "csv"] if self.data else self.pictures
        return [f"{self.name}.{suffix}" for suffix in suffixes]


@dataclass(frozen=True)
class Page:
    title: str
    result: str  # in a sentence or two
    sections: Sequence[Section]
    template: str = "reports/page.html"  # or one that extends it, with a few figures
    facts: Mapping[str, object] = field(default_factory=dict)  # for that template


def plotted(
    name: str, title: str, text: str, panels: Panels, across: str, up: str, diagonal: bool = False
) -> list[Section]:
    """A section with a picture and its numbers, or none if there is nothing to draw."""
    panels = {key: [curve for curve in panels[key] if curve.points] for key in panels}
    panels = {key: curves for key, curves in panels.items() if curves}
    if not panels:
        return []
    data = list(curve_rows(panels, across, up))
    return [Section(name, title, text, draw(panels, across, up, diagonal), data)]


def write_page(page: Page, directory: Path) -> Path:
    is_ours = (directory / PAGE).is_file() and SIGNATURE.encode() in (directory / PAGE).read_bytes()
    names = [name for section in page.sections for name in section.files]
    ResultsFolder(directory, "report").claim([PAGE, *names], is_ours)
    write_whole(directory / PAGE, render(page))
    for section in page.sections:
        for suffix, picture in section.pictures.items():
            (directory / f"{section.name}.{suffix}").write_bytes(picture)
        if section.data:
            write_csv(directory / f"{section.name}.csv", section.data)
    return directory / PAGE


def render(page: Page) -> str:
    loader = PackageLoader("palpilot", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {"heading": heading_of, "cell": _cell, "prose": _prose}
    pages.filters["duration"] = format_duration
    pages.filters["base64"] = lambda picture: base64.b64encode(picture).decode()
    return pages.get_template(page.template).render(page.facts, page=page, max_rows=MAX_ROWS)


def _prose(text: str) -> str:
    """What stands in backticks is set as code. All else stays text."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return format_number(value)
        case list():
            return ", ".join(map(_cell, value))
    return str(value)


def champions_section(
    name: str, title: str, text: str, champions: Sequence[tuple[str, Row, ChampionFile]]
) -> Section:
    """Each champion comes with its caption, and the columns that tell it apart in the CSV file.

    The page summarises a long gene, and draws the spread of its values. The CSV has each.
    """
    long_genes, tables = {}, {}
    data: list[Row] = []
    for caption, columns, champion in champions:
        data += [{**columns, **row} for row in _every_value(champion.genes)]
        tables[caption] = [_summary(*gene) for gene in champion.genes.items()]
        for gene, value in champion.genes.items():
            if _is_long(value):
                long_genes[f"{caption}: {gene}"] = np.ravel(value).tolist()
    pictures = draw_histograms(long_genes, "value", "count") if long_genes else {}
    return Section(name, title, text, pictures, data, tables, folded=True)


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
