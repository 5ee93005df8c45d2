"""`tournament`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.launch.process import exit_unfinished

if TYPE_CHECKING:
    from palpilot.tournaments.results import TournamentResults

TOURNAMENTS = Path("tournaments")
MAX_TABLE_OF_PAIRS = 8  # entrants; a wider table fits no terminal


def tournament(
    entrants: Annotated[
        list[str], Argument(metavar="A B ...", help="Pilots, champions, bots, or folders of them.")
    ],
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="FILE", help="A built-in map or an .xp file; may be repeated."),
    ] = None,
    walls_only: opt.WallsOnly = None,
    trials: Annotated[int | None, Option(help="Games for each pair on each map.")] = None,
    all_at_once: Annotated[
        bool, Option("--all-at-once", help="Put every entrant in each game.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the results are kept. It resumes from here.")
    ] = None,
    seed: opt.Seed = None,
    threads: opt.Threads = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Play every entrant against every other, and rate them."""
    try:
        from palpilot.cli.console import counted_progress
        from palpilot.settings import load_settings
        from palpilot.tournaments.definition import SETTINGS, load_tournament
        from palpilot.web.tournament import publish_tournament

        flags = opt.map_flags(None, walls_only, "live") | {"seed": seed, "threads": threads}
        settings = load_settings(config, assignments or (), flags, SETTINGS)
        chosen = load_tournament(entrants, maps or (), trials, all_at_once, settings)
        folder = (out or TOURNAMENTS / chosen.label).expanduser()
        with counted_progress("tournament_progress", "games") as progress:
            results = publish_tournament(chosen, folder, settings.threads, progress)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes the tournament.", file=sys.stderr)
        exit_unfinished()
    if as_json:
        tables = "standings", "pairs", "forfeits", "exceptions"
        printed = {name: [asdict(it) for it in getattr(results, name)] for name in tables}
        print(json.dumps(printed | {"games": len(results.games), "page": str(results.page)}))
    else:
        _print_results(results)


def _print_results(results: "TournamentResults") -> None:
    from palpilot.cli.console import print_table
    from palpilot.tournaments.results import pairs_in_words, problems_in_words, standings_in_words

    title = f"Standings after {len(results.games):,} games; kills and deaths are for one game"
    print_table(title, standings_in_words(results))
    if len(results.standings) <= MAX_TABLE_OF_PAIRS:
        print_table("Games won, drawn and lost against each place", pairs_in_words(results))
    print_table("Forfeits", problems_in_words(results.forfeits))
    print_table("Exceptions that bots flew on from", problems_in_words(results.exceptions))
    print(f"The tables and replays are in {results.page}")
