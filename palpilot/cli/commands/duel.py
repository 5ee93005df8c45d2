"""`duel`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from palpilot.cli import options as opt
from protocol.common.errors import InputError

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
    from palpilot.settings import load_settings
    from palpilot.tournaments import duels
    from protocol.common.intervals import Estimate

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
