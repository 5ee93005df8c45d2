"""A progress bar for a run in a terminal, driven by its log events."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from learner.plan import Plan
from palpilot.launch.logs import STDERR, Event, Sink, write_console

ROUND_WEIGHT = 100.0  # in generations, at the live clock's true speed: a rough guess


@contextmanager
def run_progress(plan: Plan, speed: float) -> Iterator[Sink]:
    """A log sink that draws the bar and passes other events on to the console."""
    weight = max(ROUND_WEIGHT * plan.interval / speed, 1.0)
    rounds = plan.generations // plan.interval + 1
    total = plan.generations + rounds * weight if plan.generations else None
    bar = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("elapsed,"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=STDERR,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=86_400,
    )
    task = bar.add_task("starting", total=total)
    of = f" of {plan.generations}" if plan.generations else ""

    def show(event: Event) -> None:
        match event["event"]:
            case "generation_done":
                generation = event["generation"]
                done = generation + (generation - 1) // plan.interval * weight
                bar.update(task, description=f"generation {generation}{of}", completed=done)
            case "round_started":
                bar.update(task, description=f"round {event['round']}: live trials")
            case "closing_started":
                bar.update(task, description="fresh trials of the champion")
            case "round_progress":
                generation = min(event["round"] * plan.interval, plan.generations or 10**18)
                played = event["round"] - 1 + event["done"] / event["total"]
                text = f"round {event['round']}: {event['done']} of {event['total']} trials"
                bar.update(task, description=text, completed=generation + played * weight)
                return
            case "agent_stats" | "champion_changed" | "run_joined" if event["role"] == "agent":
                return
        write_console(event)

    with bar:
        yield show
