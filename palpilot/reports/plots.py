"""Curves with their bands, drawn in panels at the size of a printed page."""

import io
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from protocol.plumbing.intervals import Estimate

Style = Literal["line", "dashed", "dash-dot", "dotted", "bars", "joined bars", "dots"]
Pictures = Mapping[str, bytes]  # one figure, by the suffix of each format

MAX_PANELS = 24
PAGE_INCHES, SINGLE_INCHES = 7.2, (5.0, 3.2)
PNG_DPI = 170
TITLE_LETTERS = 100  # across the page
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
# Curves differ in these too, so that they can be told apart in grey.
DASHES: dict[Style, str] = {"line": "-", "dashed": "--", "dash-dot": "-.", "dotted": ":"}
MARKERS = "osD^vP*"
# With no date in a file, the same results give the same bytes.
FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's $ is a dollar sign
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "palpilot",
}


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[tuple[float | str, Estimate]]  # words are placed side by side
    colour: str
    style: Style = "line"


Panels = Mapping[str, Sequence[Curve]]  # by title


def exactly(value: float) -> Estimate:
    return Estimate(value, math.nan, math.nan)


def draw(panels: Panels, across: str, up: str, diagonal: bool = False) -> Pictures:
    """Panels share their axes. With `diagonal`, a line shows where the two axes agree."""
    with rc_context(STYLE):
        figure, grid = _grid([*panels], across, up)
        shown = [*panels.values()][: len(grid)]
        places = [position for curve in chain(*shown) for position, _ in curve.points]
        words = [*dict.fromkeys(place for place in places if isinstance(place, str))]
        legend: dict[str, Any] = {}
        for axes, curves in zip(grid, shown, strict=True):
            for number, curve in enumerate(curves):
                shift = (number - (len(curves) - 1) / 2) * 0.08  # so that bars hide no others
                x = [words.index(x) + shift if isinstance(x, str) else x for x, _ in curve.points]
                legend[curve.label] = _draw_curve(axes, x, curve)
        if diagonal:
            _draw_diagonal(grid)
        if words:
            labels = [textwrap.fill(word, 14) for word in words]
            grid[0].set_xticks(range(len(words)), labels)
            grid[0].set_xlim(-0.5, len(words) - 0.5)
        else:
            _tick_numbers(grid[0], sorted({*map(float, places)}))
        columns = len(legend) if sum(map(len, legend)) < 50 else 2 if len(grid) == 1 else 3
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns)
        return save(figure)


def draw_histograms(samples: Mapping[str, Sequence[float]], across: str, up: str) -> Pictures:
    """A panel for each set of samples, by its title."""
    with rc_context(STYLE):
        figure, grid = _grid([*samples], across, up, shared=False)
        for axes, values in zip(grid, samples.values(), strict=False):
            axes.hist(values, bins=40, histtype="stepfilled", color=COLOURS[0])
        return save(figure)


def _grid(
    titles: Sequence[str], across: str, up: str, shared: bool = True
) -> tuple[Figure, list[Axes]]:
    count = min(len(titles), MAX_PANELS)
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    size = SINGLE_INCHES if count == 1 else (PAGE_INCHES, 2.1 * rows + 0.5)
    figure = Figure(figsize=size, layout="constrained")
    grid: list[Axes] = []
    for place, title in enumerate(titles[:count]):
        first = grid[0] if grid and shared else None
        axes = figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first)
        leftmost, lowest = place % columns == 0, place + columns >= count
        axes.set_title(_wrapped(title, TITLE_LETTERS // columns))
        axes.set(xlabel=across if lowest else "", ylabel=up if leftmost else "")
        axes.tick_params(labelleft=leftmost or not shared)
        grid.append(axes)
    if len(titles) > count:
        figure.suptitle(f"The first {count} of {len(titles)}; the CSV file has them all")
    return figure, grid


def _wrapped(title: str, letters: int) -> str:
    """A long title breaks at its commas first, which keeps each setting with its value."""
    parts = title.split(", ") if len(title) > letters else [title]
    return ",\n".join(textwrap.fill(part, letters) for part in parts)


def _draw_curve(axes: Axes, x: Sequence[float], curve: Curve) -> object:
    mean, low, high = np.array([value for _, value in curve.points]).T
    colour, marker = curve.colour, MARKERS[COLOURS.index(curve.colour)]
    if curve.style == "dots":
        return axes.scatter(x, mean, 10, colour, marker=marker, alpha=0.6, linewidths=0)
    if curve.style in DASHES and len(x) > 1:
        axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        return axes.plot(x, mean, DASHES[curve.style], color=colour)[0]
    errors = np.abs([mean - low, high - mean])
    line = marker + ("-" if curve.style == "joined bars" else "")
    return axes.errorbar(x, mean, errors, fmt=line, color=colour, capsize=2, ms=3.5, elinewidth=0.8)


def _draw_diagonal(grid: Sequence[Axes]) -> None:
    limits = *grid[0].get_xlim(), *grid[0].get_ylim()
    ends = min(limits), max(limits)
    for axes in grid:
        axes.plot(ends, ends, ":", color="#888888", linewidth=0.8)
    grid[0].set(xlim=ends, ylim=ends)


def _tick_numbers(axes: Axes, places: Sequence[float]) -> None:
    """A few values that grow by multiples, such as 1, 10 and 100, get a logarithmic axis."""
    if 3 <= len(places) <= 8 and places[0] > 0:
        steps = np.diff(np.log(places))
        if places[-1] >= 8 * places[0] and steps.max() < 2 * steps.min():
            axes.set_xscale("log")
            axes.set_xticks(places, [f"{place:g}" for place in places])
            axes.xaxis.set_minor_locator(NullLocator())
            return
    whole = all(place.is_integer() for place in places)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))


def save(figure: Figure) -> Pictures:
    pictures = {}
    for suffix, metadata in FORMATS.items():
        file = io.BytesIO()
        figure.savefig(file, format=suffix, dpi=PNG_DPI, metadata=metadata)
        figure.set_layout_engine(None)  # laying out is slow, and once is enough
        pictures[suffix] = file.getvalue()
    return pictures


def curve_rows(panels: Panels, across: str, up: str) -> Iterable[dict[str, object]]:
    """What a picture shows, as a table."""
    for title, curves in panels.items():
        for curve in curves:
            for position, (mean, low, high) in curve.points:
                place: dict[str, object] = {"panel": title} if title else {}
                values = {across: position, up: mean, "low": low, "high": high}
                yield place | {"curve": curve.label} | values
