"""The commands that compare methods, and those that measure palpilot itself."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.process import exit_unfinished
from protocol.plumbing.errors import RunError


def study(
    source: Annotated[
        str, Argument(metavar="NAME_OR_FILE", help="A built-in study, such as paper-2011, or TOML.")
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="Where the results are kept. It resumes from here.")
    ],
    arms: Annotated[
        list[str] | None, Option("--arm", metavar="NAME", help="Only this arm; may be repeated.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Ray cluster.")] = None,
    threads: opt.Threads = None,
    assignments: opt.Assignments = None,
) -> None:
    """Compare methods over many seeds, with no clock."""
    try:
        from palpilot.cli.console import counted_progress, print_table
        from palpilot.settings import assignment, merge
        from palpilot.studies import load_study, run_study, summarise
        from palpilot.studies.summary import FIGURES, in_words

        flags = {} if threads is None else {"threads": threads}
        chosen = load_study(source, merge(*map(assignment, assignments or ()), flags), arms or ())
        with counted_progress("study_progress", "runs") as progress:
            results = run_study(chosen, out, ray=ray, progress=progress)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes the study.", file=sys.stderr)
        exit_unfinished()
    comparisons = summarise(results)
    for figure in FIGURES:
        what = figure.replace("_", " ").capitalize()
        title = f"{what} in fresh live games; seeds: {comparisons[0].seeds}; 95% intervals"
        print_table(title, in_words(comparisons, figure))
    if chosen.heading.gif_seconds:
        from palpilot.web.gifs import write_study_gifs

        print("GIFs:", *write_study_gifs(chosen, results))
    print(f"The runs took {results.cpu_seconds:,.0f} CPU-seconds. See {out / 'results.csv'}")


def report(
    source: Annotated[Path, Argument(metavar="RUN_OR_STUDY", help="Its directory.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default, `report` in that directory.")
    ] = None,
) -> None:
    """Make a page of plots and tables, with image and CSV files beside it."""
    from palpilot.reports import write_report

    print(write_report(source, out))


def export(
    source: Annotated[Path, Argument(metavar="RUN", help="Its directory.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default, `export` in that directory.")
    ] = None,
) -> None:
    """Write a run's live games and its populations as CSV files."""
    from palpilot.runs.export import export_run

    print(*export_run(source, out), sep="\n")


class BenchPart(StrEnum):
    ARENA = "arena"
    SHIPS = "ships"
    NET = "net"
    TOURNAMENT = "tournament"
    CLASS = "class"
    LEARNER = "learner"
    GENERATION = "generation"
    FIT = "fit"
    WEEK = "week"
    START = "start"
    AGENT = "agent"
    ENVS = "envs"
    TASK = "task"
    BOTS = "bots"


def bench(
    parts: Annotated[list[BenchPart] | None, Argument(help="By default, all.")] = None,
    map_: Annotated[str, Option("--map", metavar="FILE", help="To set beside box.")] = "pinwheel",
) -> None:
    """Measure speed and memory on this machine. It takes about six minutes."""
    from arena.maps.reader import load_map
    from palpilot.bench import suite

    load_map(map_)
    lines = {
        BenchPart.ARENA: suite.arena_lines(map_),
        BenchPart.SHIPS: suite.ship_lines(),
        BenchPart.NET: suite.net_lines(),
        BenchPart.TOURNAMENT: suite.tournament_lines(),
        BenchPart.CLASS: suite.class_lines(),
        BenchPart.LEARNER: suite.learner_lines(),
        BenchPart.GENERATION: suite.generation_lines(),
        BenchPart.FIT: suite.fit_lines(),
        BenchPart.WEEK: suite.week_lines(),
        BenchPart.START: suite.start_lines(),
        BenchPart.AGENT: suite.agent_lines(),
        BenchPart.ENVS: suite.env_lines(),
        BenchPart.TASK: suite.task_lines(),
        BenchPart.BOTS: suite.bot_lines(),
    }
    for part in parts or BenchPart:
        for line in lines[part]:
            print(line, flush=True)


class Part(StrEnum):
    OVERHEAD = "overhead"
    SCALING = "scaling"
    MEMORY = "memory"
    KILLS = "kills"


def soak(
    parts: Annotated[list[Part] | None, Argument(help="All four by default.")] = None,
    agents: Annotated[int, Option(min=2, max=2000, help="For overhead.")] = 1000,
    speed: Annotated[float, Option(min=1, max=10_000, help="For scaling.")] = 100,
    rounds: Annotated[int, Option(min=2, help="For memory.")] = 1000,
    kills: Annotated[int, Option(min=1, help="For kills.")] = 1000,
    preset: Annotated[str, Option(help="For memory and kills.")] = "paper",
) -> None:
    """Measure the fleet: many agents, many rounds and many kills. It takes most of an hour."""
    from palpilot.bench import soak as figures
    from palpilot.logs import configure_logs

    measurements: dict[Part, Callable[[Path], figures.Figure]] = {
        Part.OVERHEAD: lambda directory: figures.overhead(directory, agents),
        Part.SCALING: lambda directory: figures.scaling(directory, speed),
        Part.MEMORY: lambda directory: figures.memory(directory, rounds, preset),
        Part.KILLS: lambda directory: figures.kills(directory, kills, preset),
    }
    configure_logs("agent", lambda _: None)  # of the stand-ins
    missed = []
    for part in parts or Part:
        with TemporaryDirectory(prefix="palpilot-soak-") as directory:
            figure = measurements[part](Path(directory))
        verdict = "met" if figure.met else "MISSED"
        print(f"{part}: {figure.found} (target {figure.target}: {verdict})", flush=True)
        if not figure.met:
            missed.append(part)
    if missed:
        raise RunError(f"targets missed: {', '.join(missed)}")
