"""The commands that compare methods over many seeds, and that write results out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli.opening import RESULTS, Opening, RunDirectory, flags
from palpilot.process import resumable

_Out = Annotated[Path | None, Option(metavar="DIR", help="By default, a folder in that directory.")]


@flags("threads set")
def study(
    opening: Opening,
    source: Annotated[
        str, Argument(metavar="NAME_OR_FILE", help="A built-in study, such as paper-2011, or TOML.")
    ],
    out: Annotated[Path, RESULTS],
    arms: Annotated[
        list[str] | None, Option("--arm", metavar="NAME", help="Only this arm; may be repeated.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Ray cluster.")] = None,
) -> None:
    """Compare methods over many seeds, with no clock."""
    with resumable("study"):
        from palpilot.logs.console import counting_bar, print_table
        from palpilot.settings import assignment, merge
        from palpilot.studies import load_study, run_study, summarise
        from palpilot.studies.summary import FIGURES, in_words

        threads = {} if opening.flags["threads"] is None else {"threads": opening.flags["threads"]}
        given = merge(*map(assignment, opening.flags["set"] or ()), threads)
        chosen = load_study(source, given, arms or ())
        with counting_bar("runs", "study_progress") as progress:
            results = run_study(chosen, out, ray=ray, progress=progress)
    comparisons = summarise(results)
    for figure in FIGURES:
        what = figure.replace("_", " ").capitalize()
        title = f"{what} in fresh live games; seeds: {comparisons[0].seeds}; 95% intervals"
        print_table(in_words(comparisons, figure), title)
    if chosen.heading.gif_seconds:
        from palpilot.web.gifs import write_study_gifs

        print("GIFs:", *write_study_gifs(chosen, results))
    print(f"The runs took {results.cpu_seconds:,.0f} CPU-seconds. See {out / 'results.csv'}")


def report(
    source: Annotated[Path, Argument(metavar="RUN_OR_STUDY", help="Its directory.")],
    out: _Out = None,
) -> None:
    """Make a page of plots and tables, with image and CSV files beside it."""
    from palpilot.reports import write_report

    print(write_report(source, out))


def export(source: RunDirectory, out: _Out = None) -> None:
    """Write a run's live games and its populations as CSV files."""
    from palpilot.runs.export import export_run

    print(*export_run(source, out), sep="\n")


COMMANDS = study, report, export
