"""Studies and tournaments in a terminal: their progress, and their tables."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import structlog
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from palpilot.launch.logs import STDERR

SECONDS_BETWEEN_LINES = 5


@contextmanager
def counted_progress(event: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """A function of (done, total) that draws a bar, or logs `event` where there is no terminal."""
    if not STDERR.is_terminal:
        yield _progress_log(event)
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=STDERR, transient=True, speed_estimate_period=86_400) as bar:
        task = bar.add_task(unit, total=None)

        def show(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # work from before a resume says nothing of the pace
                bar.reset(task, total=total, completed=done)
            bar.update(task, completed=done)

        yield show


def _progress_log(event: str) -> Callable[[int, int], None]:
    due = -math.inf

    def show(done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            structlog.get_logger().info(event, done=done, total=total)

    return show


def print_table(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    """Nothing, if there are no rows."""
    if not rows:
        return
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in rows[0]:
        table.add_column(Text(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row.values()))
    console.print(Text(title), table)
