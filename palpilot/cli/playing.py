"""The commands that play pilots: against each other, against a person, or on a real server."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from palpilot.cli.opening import RESULTS, AsJson, Opening, flags
from palpilot.process import resumable
from protocol.plumbing.errors import InputError

TOURNAMENTS = Path("tournaments")
MAX_TABLE_OF_PAIRS = 8  # entrants; a wider table fits no terminal
_PILOT = "A built-in pilot, a champion file, a pilot file or a bot."


@flags("seed map walls_only threads config set")
def duel(
    opening: Opening,
    first: Annotated[str, Argument(metavar="A", help=_PILOT)],
    second: Annotated[str, Argument(metavar="B", help=_PILOT)],
    trials: Annotated[int | None, Option(help="1,000 by default; 100 with a bot.")] = None,
    live: Annotated[bool, Option("--live", help="Use the live conditions.")] = False,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Film the first trial too.")] = None,
    gif_seconds: Annotated[float | None, Option(help="How much of it; 15 by default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Play pilot A against pilot B, and say who wins."""
    from palpilot.matches import duels
    from protocol.plumbing.intervals import Estimate

    side = "live" if live else "sim"
    settings = opening.settings("LIVE_DUEL" if live else "DUEL")
    if gif is None and gif_seconds is not None:
        raise InputError("--gif-seconds has no effect without --gif")
    if gif:  # first, so that its refusal costs no duel
        from palpilot.web.gifs import write_duel_gif

        write_duel_gif(first, second, settings, live, gif, gif_seconds)
    score = duels.duel(first, second, trials, settings, live)
    if as_json:
        print(json.dumps(_with_intervals(asdict(score)) | {"winner": score.winner}))
        return
    print(f"{first} against {second}, in {score.trials:,} trials with {side} conditions:")
    for name, own in ((first, score), (second, score.b)):
        fitness = f"fitness {own.fitness}; " if own.fitness else ""
        print(f"{name}: {fitness}{own.kills:.2f} kills to {own.deaths:.2f} deaths")
    mean, low, high = lead = score.lead
    leader, lead = (first, lead) if mean >= 0 else (second, Estimate(-mean, -high, -low))
    verdict = f"{leader} wins. Its" if score.winner else f"It is too close to tell. {leader}'s"
    print(f"{verdict} lead in kills minus deaths is {lead}.")
    for cause, times in score.exceptions.items():
        print(f"Raised {times:,} times: {cause}")


def _with_intervals(fields: dict[str, Any]) -> dict[str, Any]:
    """Each estimate as its mean, with its interval beside it under NAME_ci."""
    plain: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, tuple):
            plain |= {name: value[0], f"{name}_ci": value[1:]}
        else:
            plain[name] = _with_intervals(value) if isinstance(value, dict) else value
    return plain


@flags("walls_only seed threads config set")
def tournament(
    opening: Opening,
    entrants: Annotated[
        list[str], Argument(metavar="A B ...", help="Pilots, champions, bots, folders or zips.")
    ],
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="FILE", help="A built-in map or an .xp file; may be repeated."),
    ] = None,
    trials: Annotated[int | None, Option(help="Games for each pair on each map.")] = None,
    all_at_once: Annotated[
        bool, Option("--all-at-once", help="Put every entrant in each game.")
    ] = False,
    out: Annotated[Path | None, RESULTS] = None,
    as_json: AsJson = False,
) -> None:
    """Play every entrant against every other, and rate them."""
    with resumable("tournament"):
        from palpilot.logs.console import counting_bar, print_table
        from palpilot.matches.matchups import load_tournament
        from palpilot.matches.standings import pairs_in_words, problems_in_words, standings_in_words
        from palpilot.web.tournament import publish_tournament

        settings = opening.settings("TOURNAMENT")
        chosen = load_tournament(entrants, maps or (), trials, all_at_once, settings)
        folder = (out or TOURNAMENTS / chosen.label).expanduser()
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            print_table(chosen.submissions, "Each student's entrant")
        with counting_bar("games", "tournament_progress") as progress:
            results = publish_tournament(chosen, folder, settings.threads, progress)
    if as_json:
        tables = "standings", "pairs", "forfeits", "exceptions"
        printed = {name: [*map(asdict, getattr(results, name))] for name in tables}
        printed["submissions"] = results.tournament.submissions
        print(json.dumps(printed | {"games": len(results.games), "page": str(results.page)}))
        return
    title = f"Standings after {len(results.games):,} games; kills and deaths are for one game"
    print_table(standings_in_words(results), title)
    if len(results.standings) <= MAX_TABLE_OF_PAIRS:
        print_table(pairs_in_words(results), "Games won, drawn and lost against each place")
    print_table(problems_in_words(results.forfeits), "Forfeits")
    print_table(problems_in_words(results.exceptions), "Exceptions that bots flew on from")
    print(f"The tables and replays are in {results.page}")


@flags("seed map walls_only threads config set")
def explain(
    opening: Opening,
    champion: Annotated[
        str, Argument(help="A champion file, a run's directory, a built-in pilot or a pilot file.")
    ],
    opponent: Annotated[str | None, Option(help="By default the run's, or else sel.")] = None,
    trials: Annotated[int | None, Option(help="For each gene or input; 200 in a duel.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page here too, with pictures and CSV.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a pilot lives and dies: its rules, its deaths, and the genes that matter."""
    from palpilot.logs.console import counting_bar
    from palpilot.matches.explanation import explain_named
    from palpilot.reports.of_pilot import pilot_page, print_explanation
    from palpilot.reports.page import write_page

    settings = opening.settings("EXPLAIN", live={"opponent": opponent})
    with counting_bar("playing") as progress:
        found = explain_named(champion, settings, trials, lambda share: progress(100 * share, 100))
    if as_json:
        print(json.dumps(found.as_json()))
    else:
        print_explanation(found)
    if out:
        page = write_page(pilot_page(champion, found), out)
        print(f"The page is {page}", file=sys.stderr)


@flags("dir keys map walls_only port host token config set")
def play(
    opening: Opening,
    pilot: Annotated[
        str | None,
        Argument(
            help="The enemy: a pilot, champion or bot file; sel by default. "
            "With --learn, the pilot to evolve."
        ),
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="Start a learner too, whose pilot evolves against you.")
    ] = False,
    connect: Annotated[
        str | None, Option(metavar="ADDRESS", help="Be an agent of the learner there.")
    ] = None,
) -> None:
    """Fly a ship by keyboard, in a browser, against a pilot or against a learner."""
    if learn and connect:
        raise InputError("--learn starts a learner and --connect joins one; give one of them")
    if opening.flags["dir"] and not learn:
        raise InputError("--dir has no effect without --learn")
    if opening.flags["keys"] and not (learn or connect):
        raise InputError("--keys has no effect without --connect or --learn")
    if connect and pilot and ".py" not in pilot.lower():
        raise InputError("with --connect the learner chooses the pilot; name only its .py file")
    scope = "PLAY_LEARN" if learn else "PLAY_CONNECT" if connect else "PLAY"
    more = {"pilot": pilot, "connect": connect} if learn or connect else {}
    with opening.process("play", scope, log_format="console", **more) as settings:
        from palpilot.web.play import PlayPage, play_alone, play_and_learn, play_attached
        from palpilot.web.server import PageServer

        page = PlayPage("the learner" if more else Path(pilot or "sel").stem)
        site = PageServer(**opening.site)
        alone = partial(play_alone, pilot or "sel")
        mode = play_and_learn if learn else play_attached if connect else alone
        invite = partial(print, f"Play at {site.url}", flush=True)
        with site.serving(page.app()):
            mode(settings, page, invite, opening.stop)


@flags("xpilot config set log_format")
def fly(
    opening: Opening,
    pilot: Annotated[str, Argument(help="A built-in pilot, or a champion, pilot or bot file.")],
    name: Annotated[str | None, Option(help="On the server; by default, the pilot's.")] = None,
    team: Annotated[int | None, Option(help="0 to 9, on a server that has teams.")] = None,
) -> None:
    """Fly a pilot on a real Xpilot server, against whoever is there, until it is stopped."""
    with opening.process("pilot", "FLY", name=name, team=team) as settings:
        from palpilot.matches import flying

        flying.fly(pilot, settings, opening.stop.is_set)


COMMANDS = duel, tournament, explain, play, fly
