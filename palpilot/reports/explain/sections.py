"""An explanation as sections of a report."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure

from arena.units import BLOCK_PIXELS
from learner.store.reader import History
from palpilot.reports.champions import runs_a_file, stored_champion
from palpilot.reports.explain.explanation import Explanation, Rows
from palpilot.reports.explain.sources import explain_entrant, live_settings
from palpilot.reports.explain.words import headline, importance_note, readable, whereabouts
from palpilot.reports.page import Section
from palpilot.reports.plots import COLOURS, MARKERS, SINGLE_INCHES, STYLE, Pictures, save
from protocol.common.errors import InputError

MAX_BARS = 20
MAX_DEATHS_DRAWN = 600
WALL_COLOUR = "#555555"


def champion_sections(history: History, directory: Path) -> list[Section]:
    """For a run's report."""
    settings, champion = live_settings(history, directory), history.champion()
    if settings.task or champion is None:
        return []
    reason = "To fly it would run the Python files that this run holds, which a report never does."
    if not runs_a_file(settings, "live"):
        try:
            return explanation_sections(
                explain_entrant(stored_champion(settings, champion), settings)
            )
        except InputError as error:
            reason = f"It cannot be flown here: {error}."
    text = f"{reason} `palpilot explain RUN --out DIR` writes a page of how it lives and dies."
    return [Section("explanation", "How the champion lives and dies", text)]


def explanation_sections(found: Explanation) -> list[Section]:
    causes, rules, places = found.cause_rows(), found.rule_rows(), _place_rows(found)
    sections = [
        _table("deaths", "How it dies", headline(found), causes),
        Section("whereabouts", "Where it flies", whereabouts(found), _draw_map(found), places),
    ]
    if rules:
        text = "How often it follows each rule, and which it was following when it died."
        sections.append(_table("rules", "Its rules", text, rules))
    if rows := found.importance_rows():
        title, text = f"Which {found.subject}s matter", importance_note(found)
        sections.append(_table("importance", title, text, rows, _draw_importance(found)))
    return sections


def _table(
    name: str, title: str, text: str, rows: Rows, pictures: Pictures | None = None
) -> Section:
    tables = {title: readable(rows)} if rows else {}
    return Section(name, title, text, pictures or {}, rows, tables)


def _place_rows(found: Explanation) -> Rows:
    visits = found.behaviour.visits
    return [
        {"column": column, "row": row, "frames": int(visits[row, column])}
        for row, column in np.argwhere(visits).tolist()
    ]


def _draw_map(found: Explanation) -> Pictures:
    visits, deaths = found.behaviour.visits, found.behaviour.deaths[:MAX_DEATHS_DRAWN]
    rows, columns = visits.shape
    extent = 0, columns * BLOCK_PIXELS, 0, rows * BLOCK_PIXELS
    shares = 100 * visits / max(1, visits.sum())
    # The bases would otherwise take up the whole scale.
    scale = PowerNorm(0.7, 0, np.quantile(shares[visits > 0], 0.99) if visits.any() else 1)
    with rc_context(STYLE):
        figure = Figure(figsize=(5, 1.2 + 3.6 * min(rows / columns, 1.5)), layout="constrained")
        axes = figure.add_subplot(xlabel="x, pixels", ylabel="y, pixels")
        axes.grid(False)
        time = axes.imshow(shares, "Blues", scale, origin="lower", extent=extent)
        walls = np.ma.masked_equal(found.setup.map.shapes, 0)
        axes.imshow(walls, ListedColormap([WALL_COLOUR]), origin="lower", extent=extent)
        figure.colorbar(time, label="time in a block, %", shrink=0.8, extend="max")
        causes = [row["cause"] for row in found.cause_rows()]
        for cause, colour, marker in zip(causes, COLOURS[1:], MARKERS, strict=False):
            x, y = ([getattr(it, axis) for it in deaths if it.cause == cause] for axis in "xy")
            axes.scatter(x, y, 7, colour, marker=marker, linewidths=0, label=cause)
        if causes:
            figure.legend(loc="outside lower center", ncols=2, markerscale=2)
        return save(figure)


def _draw_importance(found: Explanation) -> Pictures:
    shown = found.importance[:MAX_BARS]
    mean, low, high = np.array([it.loss for it in shown]).T
    with rc_context(STYLE):
        figure = Figure(figsize=(SINGLE_INCHES[0], 0.7 + 0.17 * len(shown)), layout="constrained")
        axes = figure.add_subplot(xlabel="fitness lost, with its 95% interval")
        errors, bars = np.array([mean - low, high - mean]), {"elinewidth": 0.8}
        axes.barh([it.name for it in shown], mean, xerr=errors, color=COLOURS[0], error_kw=bars)
        axes.invert_yaxis()
        return save(figure)
