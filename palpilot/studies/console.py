"""A study in a terminal: its progress, and its summary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from palpilot.launch.logs import STDERR
from palpilot.studies.records import Results
from palpilot.studies.summary import FIGURES, in_words, summarise


@contextmanager
def study_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar, or a line for each run where there is no terminal."""
    if not STDERR.is_terminal:
        log = structlog.get_logger()
        yield lambda done, total: log.info("study_progress", done=done, total=total)
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=STDERR, transient=True, speed_estimate_period=86_400) as bar:
        task = bar.add_task("runs", total=None)

        def show(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # runs from before a resume say nothing of the pace
                bar.reset(task, total=total, completed=done)
            bar.update(task, completed=done)

        yield show


def print_summary(results: Results) -> None:
    console, comparisons = Console(highlight=False), summarise(results)
    if not console.is_terminal:
        console.width = 1000
    for figure in FIGURES:
        rows = in_words(comparisons, figure)
        title = figure.replace("_", " ").capitalize()
        console.print(f"{title} in fresh live games; seeds: {comparisons[0].seeds}; 95% intervals")
        table = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for column in table.columns:
            column.overflow = "fold"
        for row in rows:
            table.add_row(*map(Text, row.values()))
        console.print(table)
