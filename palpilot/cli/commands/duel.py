"""`duel`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from protocol.common.errors import InputError

DUEL_KEYS = {"seed", "threads", "fitness", "trial_seconds"}
_PILOT = "A built-in pilot, a champion file or a pilot file."


def duel(
    first: Annotated[str, Argument(metavar="A", help=_PILOT)],
    second: Annotated[str, Argument(metavar="B", help=_PILOT)],
    trials: Annotated[int, Option()] = 1000,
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
    """Play pilot A against pilot B, and give A's means for a trial."""
    from palpilot.settings import load_settings
    from palpilot.tournaments import duels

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
        fitness, *interval = score.fitness
        print(json.dumps(asdict(score) | {"fitness": fitness, "fitness_ci": interval}))
    else:
        print(f"{first} against {second}, in {trials:,} trials with {side} conditions:")
        print(f"fitness {score.fitness}; {score.kills:.2f} kills to {score.deaths:.2f} deaths")
