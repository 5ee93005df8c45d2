"""`fly` and `fidelity`."""

import json
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.launch.process import exit_after, stop_on_signals
from protocol.common.errors import InputError

if TYPE_CHECKING:
    from palpilot.measure.fidelity import Agreement, Fidelity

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
    from palpilot.launch.logs import SINKS, configure_logs
    from palpilot.settings import load_settings

    flags = {"xpilot": xpilot or None, "name": name, "team": team, "log_format": log_format}
    settings = load_settings(config, assignments or (), flags, FLY_KEYS)
    configure_logs("pilot", SINKS[settings.log_format])
    with exit_after(json_errors=settings.log_format == "json"):
        from palpilot.launch import flying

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

    from palpilot.launch.logs import STDERR
    from palpilot.measure.fidelity import measure_pilot, measure_ranking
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
    from palpilot.measure.fidelity import ARENA_TRIALS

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
