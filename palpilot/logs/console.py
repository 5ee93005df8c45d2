"""What a terminal shows beside the log: tables, a bar that counts jobs, and a run's own bar.

A run's bar is a log sink, so it knows only what the learner's events say.
"""

import math
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import structlog
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from learner.plan import Plan
from palpilot.logs import STDERR, Event, Sink, write_console
from protocol.plumbing.intervals import format_duration

SECONDS_BETWEEN_LINES = 5


@contextmanager
def counting_bar(unit: str, event: str = "") -> Iterator[Callable[[float, int], None]]:
    """A function of (done, total) that draws a bar, or logs `event` where there is no terminal."""
    due = -math.inf

    def log(done: float, total: int) -> None:
        nonlocal due
        if event and (done == total or time.monotonic() >= due):
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            structlog.get_logger().info(event, done=done, total=total)

    if not STDERR.is_terminal:
        yield log
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=STDERR, transient=True, speed_estimate_period=86_400) as bar:
        task = bar.add_task(unit, total=None)

        def show(done: float, total: int) -> None:
            if bar.tasks[0].total is None:  # work from before a resume says nothing of the pace
                bar.reset(task, total=total, completed=int(done))
            bar.update(task, completed=done)

        yield show


def print_table(
    rows: Sequence[Mapping[str, str]], title: str = "", to_the_right: Container[str] = ()
) -> None:
    """Each row has its cells by their headings. Nothing is printed if there are no rows."""
    if not rows:
        return
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000
    ruled = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table = ruled if title else Table(box=None)
    for name in rows[0]:
        table.add_column(
            Text(name), justify="right" if name in to_the_right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(Text, row.values()))
    console.print(Text(title), table)


class _Course:
    """How far a run has come, and how long the rest will take at the pace of this start."""

    def __init__(self, plan: Plan, seconds_before: float) -> None:
        self._plan, self._seconds_before = plan, seconds_before
        self._began: tuple[float, int] | None = None  # a time, and the generation then
        self._ends_at: float | None = None

    def reach(self, generation: int) -> None:
        now, plan = time.monotonic(), self._plan
        began_at, first = self._began = self._began or (now, generation)
        ends = [began_at + 60 * plan.minutes - self._seconds_before] if plan.minutes else []
        # Only just after a round has the time so far its fair share of rounds.
        after_a_round = plan.anytime or generation % plan.interval == 1 % plan.interval
        if plan.generations and generation > first and after_a_round:
            left = plan.generations - generation + plan.interval  # the closing round counts as one
            ends.append(now + left * (now - began_at) / (generation - first))
        self._ends_at = min(ends, default=self._ends_at)

    def shown(self) -> dict[str, Any]:
        if self._began is None or self._ends_at is None:
            return {"left": ""}
        now, began_at = time.monotonic(), self._began[0]
        left = f"about {format_duration(self._ends_at - now)} left" if now < self._ends_at else ""
        return {"completed": now - began_at, "total": self._ends_at - began_at, "left": left}


@contextmanager
def run_progress(plan: Plan, seconds_before: float) -> Iterator[Sink]:
    """A log sink that draws the bar and passes the learner's events on to the console."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, TextColumn("{task.fields[left]}"), console=STDERR, transient=True)
    task, course = bar.add_task("starting", total=None, left=""), _Course(plan, seconds_before)
    of = f" of {plan.generations:,}" if plan.generations else ""

    def show(event: Event) -> None:
        doing = None
        match event["event"]:
            case "generation_done":
                course.reach(event["generation"])
                doing = f"generation {event['generation']:,}{of}"
            case "round_started" | "round_progress" if not plan.anytime:
                doing = f"round {event['round']}: {event.get('done', 0)} of {event['total']} trials"
            case "closing_started":
                doing = "fresh trials of the champion"
        bar.update(task, description=doing, **course.shown())
        if event["role"] != "agent" or event["level"] != "info":
            write_console(event)

    with bar:
        yield show
