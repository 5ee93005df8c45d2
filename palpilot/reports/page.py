"""A report's parts, and the files that they become."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from palpilot.reports.plots import Panels, Pictures, curve_rows, draw
from protocol.common.errors import InputError
from protocol.common.files import write_whole
from protocol.common.intervals import format_number
from protocol.common.tables import Row, heading_of, write_csv

PAGE = "index.html"
SIGNATURE = '<meta name="generator" content="palpilot">'
NO_BELIEF = "no difference"
MAX_ROWS = 500  # on the page; the CSV has them all


@dataclass(frozen=True)
class Section:
    name: str  # of its files
    title: str
    text: str
    pictures: Pictures = field(default_factory=dict)
    data: Sequence[Row] = ()  # for its CSV file
    tables: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # shown, by caption
    animations: Mapping[str, bytes] = field(default_factory=dict)  # GIFs, by caption

    @property
    def files(self) -> list[str]:
        return [f"{self.name}.{it}" for it in (*self.pictures, *(["csv"] if self.data else []))]


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    sections: Sequence[Section]


def plotted(
    name: str, title: str, text: str, panels: Panels, across: str, up: str, diagonal: bool = False
) -> list[Section]:
    """A section with a picture and its numbers, or none if there is nothing to draw."""
    panels = {key: [it for it in curves if it.points] for key, curves in panels.items()}
    panels = {key: curves for key, curves in panels.items() if curves}
    if not panels:
        return []
    data = list(curve_rows(panels, across, up))
    return [Section(name, title, text, draw(panels, across, up, diagonal), data)]


def write_page(page: Page, directory: Path) -> Path:
    _refuse_to_overwrite(page, directory)
    directory.mkdir(parents=True, exist_ok=True)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"base64": _base64, "heading": heading_of, "cell": _cell}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    write_whole(directory / PAGE, template.render(page=page, max_rows=MAX_ROWS))
    for section in page.sections:
        for suffix, picture in section.pictures.items():
            (directory / f"{section.name}.{suffix}").write_bytes(picture)
        if section.data:
            write_csv(directory / f"{section.name}.csv", section.data)
    return directory / PAGE


def _refuse_to_overwrite(page: Page, directory: Path) -> None:
    """An earlier report may be replaced, and nothing else."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; a report needs a directory")
    if (directory / PAGE).is_file() and SIGNATURE.encode() in (directory / PAGE).read_bytes():
        return
    names = [name for section in page.sections for name in section.files]
    if taken := [name for name in (PAGE, *names) if (directory / name).exists()]:
        raise InputError(f"{directory / taken[0]} is not a report's; choose another directory")


def _base64(picture: bytes) -> str:
    return base64.b64encode(picture).decode()


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return format_number(value)
        case list():
            return ", ".join(map(_cell, value))
    return str(value)
