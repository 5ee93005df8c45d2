"""`study`, `report` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.launch.process import exit_unfinished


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
        from palpilot.web.study_gifs import write_study_gifs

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
    from palpilot.reports.export import export_run

    print(*export_run(source, out), sep="\n")
