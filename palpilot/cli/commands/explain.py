"""`explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt

EXPLAIN_KEYS = {"seed", "threads", "fitness", "trial_seconds", "live"}


def explain(
    champion: Annotated[
        str, Argument(help="A champion file, a run's directory, a built-in pilot or a pilot file.")
    ],
    opponent: Annotated[str | None, Option(help="By default the run's, or else sel.")] = None,
    trials: Annotated[int | None, Option(help="For each gene or input; 200 in a duel.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page here too, with pictures and CSV.")
    ] = None,
    seed: opt.Seed = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    threads: opt.Threads = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Show how a pilot lives and dies: its rules, its deaths, and the genes that matter."""
    from rich.progress import Progress

    from palpilot.launch.logs import STDERR
    from palpilot.reports.explain.sources import explain_named
    from palpilot.reports.explain.words import print_explanation
    from palpilot.settings import load_settings, merge

    flags = merge(opt.map_flags(map_, walls_only, "live"), {"live": {"opponent": opponent}})
    flags |= {"seed": seed, "threads": threads}
    settings = load_settings(config, assignments or (), flags, EXPLAIN_KEYS)
    with Progress(console=STDERR, transient=True, disable=not STDERR.is_terminal) as progress:
        bar = progress.add_task("playing", total=1)
        found = explain_named(
            champion, settings, trials, lambda share: progress.update(bar, completed=share)
        )
    if as_json:
        print(json.dumps(found.as_json()))
    else:
        print_explanation(found)
    if out:
        from palpilot.reports.explain.sections import explanation_sections
        from palpilot.reports.page import Page, write_page

        text = "How this pilot lives and dies in the built-in arena."
        page = write_page(Page(f"Pilot: {champion}", text, explanation_sections(found)), out)
        STDERR.print(f"The page is {page}", markup=False, highlight=False, soft_wrap=True)
