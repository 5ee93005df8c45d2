"""The commands that play pilots against each other, here or on a real server."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.process import exit_after, exit_unfinished, stop_on_signals
from protocol.plumbing.errors import InputError

DUEL_KEYS = {"seed", "threads", "fitness", "trial_seconds"}
_PILOT = "A built-in pilot, a champion file, a pilot file or a bot."


def duel(
    first: Annotated[str, Argument(metavar="A", help=_PILOT)],
    second: Annotated[str, Argument(metavar="B", help=_PILOT)],
    trials: Annotated[int | None, Option(help="1,000 by default; 100 with a bot.")] = None,
    seed: opt.Seed = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    live: Annotated[bool, Option("--live", help="Use the live conditions.")] = False,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Film the first trial too.")] = None,
    gif_seconds: Annotated[float | None, Option(help="How much of it; 15 by default.")] = None,
    threads: opt.Threads = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Play pilot A against pilot B, and say who wins."""
    from palpilot.matches import duels
    from palpilot.settings import load_settings
    from protocol.plumbing.intervals import Estimate

    side = "live" if live else "sim"
    flags = opt.map_flags(map_, walls_only, side) | {"seed": seed, "threads": threads}
    used = DUEL_KEYS | ({"live", "live_arena"} if live else {"sim"})
    settings = load_settings(config, assignments or (), flags, used)
    if gif is None and gif_seconds is not None:
        raise InputError("--gif-seconds has no effect without --gif")
    score = duels.duel(first, second, trials, settings, live)
    if gif:
        from palpilot.web.gifs import write_duel_gif

        write_duel_gif(first, second, settings, live, gif, gif_seconds)
    if as_json:
        print(json.dumps(_with_intervals(asdict(score)) | {"winner": score.winner}))
        return
    print(f"{first} against {second}, in {score.trials:,} trials with {side} conditions:")
    for name, it in ((first, score), (second, score.b)):
        fitness = f"fitness {it.fitness}; " if it.fitness else ""
        print(f"{name}: {fitness}{it.kills:.2f} kills to {it.deaths:.2f} deaths")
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


if TYPE_CHECKING:
    from palpilot.matches.standings import TournamentResults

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
        from palpilot.matches.matchups import load_tournament
        from palpilot.settings import Scope, load_settings
        from palpilot.web.tournament import publish_tournament

        flags = opt.map_flags(None, walls_only, "live") | {"seed": seed, "threads": threads}
        settings = load_settings(config, assignments or (), flags, Scope.TOURNAMENT.keys)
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
    from palpilot.matches.standings import pairs_in_words, problems_in_words, standings_in_words

    title = f"Standings after {len(results.games):,} games; kills and deaths are for one game"
    print_table(title, standings_in_words(results))
    if len(results.standings) <= MAX_TABLE_OF_PAIRS:
        print_table("Games won, drawn and lost against each place", pairs_in_words(results))
    print_table("Forfeits", problems_in_words(results.forfeits))
    print_table("Exceptions that bots flew on from", problems_in_words(results.exceptions))
    print(f"The tables and replays are in {results.page}")


if TYPE_CHECKING:
    from palpilot.matches.fidelity import Agreement, Fidelity

FLY_KEYS = {"xpilot", "name", "team", "live", "log_format"}
PILOT_KEYS = {"seed", "threads", "trial_seconds", "live"}
RANKING_KEYS = PILOT_KEYS | {"pilot", "population", "sim"}

Servers = Annotated[
    list[str] | None,
    Option("--xpilot", metavar="HOST:PORT", help="An Xpilot 4.5.5 server; may be repeated."),
]


def fly(
    pilot: Annotated[str, Argument(help="A built-in pilot, or a champion, pilot or bot file.")],
    xpilot: Servers = None,
    name: Annotated[str | None, Option(help="On the server; by default, the pilot's.")] = None,
    team: Annotated[int | None, Option(help="0 to 9, on a server that has teams.")] = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Fly a pilot on a real Xpilot server, against whoever is there, until it is stopped."""
    stop = stop_on_signals()
    from palpilot.logs import SINKS, configure_logs
    from palpilot.settings import load_settings

    flags = {"xpilot": xpilot or None, "name": name, "team": team, "log_format": log_format}
    settings = load_settings(config, assignments or (), flags, FLY_KEYS)
    configure_logs("pilot", SINKS[settings.log_format])
    with exit_after(json_errors=settings.log_format == "json"):
        from palpilot.matches import flying

        flying.fly(pilot, settings, stop.is_set)


def fidelity(
    pilot: Annotated[
        str | None,
        Argument(help="A pilot or champion. With none, many chromosomes are ranked in both."),
    ] = None,
    chromosomes: Annotated[
        int | None, Option(help="From random to evolved; 50 by default.")
    ] = None,
    trials: Annotated[int, Option(help="Real trials for each.")] = 100,
    seed: opt.Seed = None,
    map_: opt.Map = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Play the same pilots in the built-in live arena and the real game, and compare."""
    from rich.progress import Progress

    from palpilot.logs import STDERR
    from palpilot.matches.fidelity import measure_pilot, measure_ranking
    from palpilot.settings import load_settings

    if pilot and chromosomes is not None:
        raise InputError("give a pilot to compare, or --chromosomes to rank, but not both")
    count = 1 if pilot else 50 if chromosomes is None else chromosomes
    flags = opt.map_flags(map_, None, "live", *([] if pilot else ["sim"])) | {"seed": seed}
    settings = load_settings(
        config, assignments or (), flags, PILOT_KEYS if pilot else RANKING_KEYS
    )
    with Progress(console=STDERR, transient=True, disable=not STDERR.is_terminal) as progress:
        advance = partial(progress.advance, progress.add_task("real trials", total=count * trials))
        if pilot:
            found = measure_pilot(pilot, settings, trials, advance)
            show = partial(_print_agreement, found, pilot)
        else:
            show = partial(_print_ranking, measure_ranking(settings, count, trials, advance), count)
    show(trials, as_json)


def _print_agreement(found: "dict[str, Agreement]", pilot: str, trials: int, as_json: bool) -> None:
    from palpilot.matches.fidelity import ARENA_TRIALS

    if as_json:
        measures = {
            name: {side: it._asdict() for side, it in vars(agreement).items()}
            for name, agreement in found.items()
        }
        print(json.dumps({"trials": trials, "measures": measures}))
        return
    print(f"{pilot}, in {trials:,} real trials and {ARENA_TRIALS * trials:,} in the arena:\n")
    print(f"{'mean for a trial':<18}{'arena':<32}{'real':<32}real less arena")
    for name, it in found.items():
        print(f"{name:<18}{it.arena!s:<32}{it.real!s:<32}{it.difference}")
    differing = [
        name for name, it in found.items() if not it.difference.low <= 0 <= it.difference.high
    ]
    print(f"\nThey differ in {', '.join(differing)}." if differing else "\nNo difference shows.")


def _print_ranking(found: "Fidelity", chromosomes: int, trials: int, as_json: bool) -> None:
    if as_json:
        correlation, *interval = found.rank_correlation
        more = {"rank_correlation": correlation, "rank_correlation_ci": interval}
        print(json.dumps(asdict(found) | more))
        return
    print(f"{chromosomes} chromosomes, with {trials:,} real trials each:")
    print(f"rank correlation of the arena with the real game: {found.rank_correlation}")
    print(f"of one half of the real trials with the other: {found.real_with_itself:.2f}")
    print(f"\n{'mean for a trial':<20}{'arena':>10}{'real':>10}")
    arena, real = found.measures["arena"], found.measures["real"]
    for name in (name for name in arena if name in real):
        print(f"{name:<20}{arena[name]:>10.2f}{real[name]:>10.2f}")
