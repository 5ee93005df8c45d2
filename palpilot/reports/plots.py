"""Curves with their bands, drawn in panels."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from protocol.common.intervals import Estimate

Style = Literal["line", "dashed", "bars", "dots"]

MAX_PANELS = 24
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's $ is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.titlesize": 11,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[tuple[float, Estimate]]
    colour: str
    style: Style = "line"


Panels = Mapping[str, Sequence[Curve]]  # by title


def exactly(value: float) -> Estimate:
    return Estimate(value, math.nan, math.nan)


def draw(panels: Panels, across: str, up: str, diagonal: bool = False) -> bytes:
    """A PNG. With `diagonal`, both axes are fitness, and a line shows where they agree."""
    shown = list(panels.items())[:MAX_PANELS]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    with rc_context(_STYLE):
        size = (8, 4.6) if len(shown) == 1 else (11, 3.3 * rows + 0.6)
        figure = Figure(figsize=size, layout="constrained")
        legend: dict[str, Any] = {}
        for place, (title, curves) in enumerate(shown, 1):
            axes = figure.add_subplot(rows, columns, place, title=title, xlabel=across)
            legend |= {curve.label: _draw_curve(axes, curve) for curve in curves}
            _finish(axes, up if (place - 1) % columns == 0 else "", diagonal)
        legend_columns = len(legend) if sum(map(len, legend)) < 60 else 3
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=legend_columns)
        if len(panels) > len(shown):
            figure.suptitle(f"The first {len(shown)} of {len(panels)}; the CSV file has them all")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _draw_curve(axes: Axes, curve: Curve) -> object:
    x = [position for position, _ in curve.points]
    mean, low, high = np.array([value for _, value in curve.points]).T
    if curve.style == "dots":
        return axes.scatter(x, mean, s=12, color=curve.colour, alpha=0.5, linewidths=0)
    if curve.style == "bars" or len(x) == 1:
        errors = np.abs([mean - low, high - mean])
        return axes.errorbar(x, mean, errors, fmt="o", color=curve.colour, capsize=3, markersize=5)
    axes.fill_between(x, low, high, color=curve.colour, alpha=0.15, linewidth=0)
    return axes.plot(x, mean, "--" if curve.style == "dashed" else "-", color=curve.colour)[0]


def _finish(axes: Axes, up: str, diagonal: bool) -> None:
    axes.set_ylabel(up)
    if diagonal:
        limits = *axes.get_xlim(), *axes.get_ylim()
        ends = min(limits), max(limits)
        axes.plot(ends, ends, ":", color="#888888", linewidth=1)
        axes.set(xlim=ends, ylim=ends)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=not diagonal, steps=[1, 2, 5, 10]))


def curve_rows(panels: Panels, across: str, up: str) -> Iterable[dict[str, object]]:
    """What a picture shows, as a table."""
    for title, curves in panels.items():
        for curve in curves:
            for position, (mean, low, high) in curve.points:
                place: dict[str, object] = {"panel": title} if title else {}
                values = {across: position, up: mean, "low": low, "high": high}
                yield place | {"curve": curve.label} | values
