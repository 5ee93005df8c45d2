"""`fly` and `fidelity`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.launch.process import exit_after, stop_on_signals

FLY_KEYS = {"xpilot", "name", "team", "live", "log_format"}
FIDELITY_KEYS = {"pilot", "seed", "threads", "trial_seconds", "population", "sim", "live"}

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
    chromosomes: Annotated[int, Option(help="From random to evolved.")] = 50,
    trials: Annotated[int, Option(help="Real trials for each.")] = 100,
    seed: opt.Seed = None,
    map_: opt.Map = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Play the same chromosomes in the built-in live arena and the real game, and compare."""
    from rich.progress import Progress

    from palpilot.launch.logs import STDERR
    from palpilot.measure.fidelity import measure
    from palpilot.settings import load_settings

    flags = opt.map_flags(map_, None, "sim", "live") | {"seed": seed}
    settings = load_settings(config, assignments or (), flags, FIDELITY_KEYS)
    with Progress(console=STDERR, transient=True, disable=not STDERR.is_terminal) as progress:
        bar = progress.add_task("chromosomes", total=chromosomes)
        found = measure(settings, chromosomes, trials, lambda: progress.advance(bar))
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
