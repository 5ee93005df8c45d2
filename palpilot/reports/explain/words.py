"""An explanation in words, for the console and the page."""

from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from palpilot.reports.explain.explanation import Explanation, Rows
from protocol.common.intervals import style_for

MAX_PRINTED = 12  # genes or inputs


def headline(found: Explanation) -> str:
    it = found.setup.conditions
    return (
        f"In {found.trials:,} trials against {Path(it.opponent).name} on {Path(it.map).name}, with"
        f" {it.senses} senses and {it.lag} frames of lag, its fitness is {found.fitness}."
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
    clear = sum(it.loss.low > 0 for it in found.importance)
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
    for rows in (found.cause_rows(), found.rule_rows()):
        if rows:
            console.print("", _table(rows))
    if rows := found.importance_rows():
        console.print(f"\n{importance_note(found)}", _table(rows[:MAX_PRINTED]))
    if len(rows) > MAX_PRINTED:
        console.print(
            f"{len(rows) - MAX_PRINTED} more matter less; --json and --out give them all."
        )


def _table(rows: Rows) -> Table:
    shown = readable([row | {"about": ""} for row in rows])  # a sentence would not fit
    worded = {name for name, value in rows[0].items() if isinstance(value, str)}
    columns = (Column(name, justify="left" if name in worded else "right") for name in shown[0])
    table = Table(*columns, box=None)
    for row in shown:
        table.add_row(*map(Text, row.values()))
    return table


def _cell(name: str, value: object, style: str) -> str:
    if not isinstance(value, float):
        return str(value)
    return format(value, ".1%" if name.startswith("share") else style)
