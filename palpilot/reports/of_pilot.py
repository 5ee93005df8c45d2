"""An explanation of a pilot, in words for the console and as sections of a report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from rich.console import Console

from arena.units import BLOCK_PIXELS
from learner.store.reader import History
from palpilot.logs.console import print_table
from palpilot.matches.explanation import Explanation, Rows, explain_flyer, live_settings
from palpilot.reports.page import Page, Section
from palpilot.reports.plots import COLOURS, MARKERS, SINGLE_INCHES, STYLE, Pictures, save
from palpilot.tasks.xpilot.games import runs_a_file, stored_champion
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import style_for

MAX_PRINTED = 12  # genes or inputs
MAX_BARS = 20
MAX_DEATHS_DRAWN = 600
WALL_COLOUR = "#555555"


def headline(found: Explanation) -> str:
    game = found.setup.conditions
    return (
        f"In {found.trials:,} trials against {Path(game.opponent).name} on {Path(game.map).name},"
        f" with {game.senses} senses and {game.lag} frames of lag, its fitness is {found.fitness}."
        f" It makes {found.kills:.2f} kills to {found.deaths:.2f} deaths a trial."
    )


def whereabouts(found: Explanation) -> str:
    figures = found.whereabouts()
    share = figures["share_of_map_for_half_its_time"]
    text = f"It spends half of its time in {share:.1%} of the map's open blocks."
    if seconds := figures.get("seconds_per_death"):
        text += f" It flies for {seconds:,.0f} seconds between deaths, on average."
    return text


def importance_note(found: Explanation) -> str:
    change = "is cut off" if found.subject == "input" else "is drawn at random from its range"
    clear = sum(effect.loss.low > 0 for effect in found.importance)
    return (
        f"The fitness that it loses when one {found.subject} {change}, with a 95% interval."
        f" The interval is above zero for {clear} of {len(found.importance)}; chance alone"
        " does that for 1 in 40."
    )


def readable(rows: Rows) -> list[dict[str, str]]:
    """With headings in words, shares as percentages, and no empty column."""
    names = [name for name in rows[0] if any(row[name] != "" for row in rows)]
    style = style_for(max(abs(row.get("fitness_lost", 1.0)) for row in rows))
    return [
        {name.replace("_", " "): _cell(name, row[name], style) for name in names} for row in rows
    ]


def print_explanation(found: Explanation) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(headline(found), whereabouts(found), sep="\n")
    _print_rows(found.cause_rows())
    _print_rows(found.rule_rows())
    if rows := found.importance_rows():
        console.print(f"\n{importance_note(found)}")
        _print_rows(rows[:MAX_PRINTED])
    if (more := len(rows) - MAX_PRINTED) > 0:
        console.print(f"{more} more matter less; --json and --out give them all.")


def _print_rows(rows: Rows) -> None:
    if rows:
        shown = readable([row | {"about": ""} for row in rows])  # a sentence would not fit
        worded = {name for name, value in rows[0].items() if isinstance(value, str)}
        print_table(shown, to_the_right=shown[0].keys() - worded)


def _cell(name: str, value: object, style: str) -> str:
    if not isinstance(value, float):
        return str(value)
    return format(value, ".1%" if name.startswith("share") else style)


def pilot_page(name: str, found: Explanation) -> Page:
    sections, facts = _sections(found), {"found": found}
    return Page(f"Pilot: {name}", headline(found), sections, "reports/of_pilot.html", facts)


def champion_sections(history: History, directory: Path) -> list[Section]:
    """For a run's report, which never runs a Python file that came with the run."""
    settings, champion = live_settings(history, directory), history.champion()
    if settings.task or champion is None:
        return []
    text = "`palpilot explain RUN --out DIR` flies it, with this run's Python files, and shows how."
    if not runs_a_file(settings, "live"):
        try:
            found = explain_flyer(stored_champion(settings, champion), settings)
        except InputError as error:
            text = f"`palpilot explain RUN --out DIR` shows how, once this is mended: {error}."
        else:
            first, *others = _sections(found)
            return [replace(first, title="How the champion dies", text=headline(found)), *others]
    return [Section("explanation", "How the champion lives and dies", text)]


def _sections(found: Explanation) -> list[Section]:
    def tabled(name: str, title: str, text: str, rows: Rows, pictures: Pictures) -> Section:
        return Section(name, title, text, pictures, rows, {title: readable(rows)} if rows else {})

    visits = found.behaviour.visits
    places = [
        {"column": column, "row": row, "frames": int(visits[row, column])}
        for row, column in np.argwhere(visits).tolist()
    ]
    causes = found.cause_rows()
    dies = "The causes of its deaths, commonest first." if causes else "It did not die once."
    flies = Section("whereabouts", "Where it flies", whereabouts(found), _draw_map(found), places)
    sections = [tabled("deaths", "How it dies", dies, causes, {}), flies]
    if rules := found.rule_rows():
        text = "How often it follows each rule, and which it was following when it died."
        sections.append(tabled("rules", "Its rules", text, rules, {}))
    if rows := found.importance_rows():
        title, text = f"Which {found.subject}s matter", importance_note(found)
        section = tabled("importance", title, text, rows, _draw_importance(found))
        sections.append(replace(section, tables={"Every figure": readable(rows)}, folded=True))
    return sections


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
            places = [(death.x, death.y) for death in deaths if death.cause == cause]
            x, y = np.reshape(places, (-1, 2)).T
            axes.scatter(x, y, 7, colour, marker=marker, linewidths=0, label=cause)
        if causes:
            figure.legend(loc="outside lower center", ncols=2, markerscale=2)
        return save(figure)


def _draw_importance(found: Explanation) -> Pictures:
    shown = found.importance[:MAX_BARS]
    mean, low, high = np.array([effect.loss for effect in shown]).T
    with rc_context(STYLE):
        figure = Figure(figsize=(SINGLE_INCHES[0], 0.7 + 0.17 * len(shown)), layout="constrained")
        axes = figure.add_subplot(xlabel="fitness lost, with its 95% interval")
        names, errors = [effect.name for effect in shown], np.array([mean - low, high - mean])
        axes.barh(names, mean, xerr=errors, color=COLOURS[0], error_kw={"elinewidth": 0.8})
        axes.invert_yaxis()
        return save(figure)
