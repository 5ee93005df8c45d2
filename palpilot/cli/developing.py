"""The tools for developers, which measure palpilot itself: its speed, its fleet and its arena."""

import json
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from palpilot.bench import PARTS
from palpilot.cli.opening import AsJson, Opening, flags
from protocol.plumbing.errors import InputError, RunError

if TYPE_CHECKING:
    from palpilot.matches.fidelity import Agreement, Fidelity

BenchPart = StrEnum("BenchPart", list(PARTS))  # type: ignore[misc]
SoakPart = StrEnum("SoakPart", ["overhead", "scaling", "memory", "kills"])


def bench(
    parts: Annotated[list[BenchPart] | None, Argument(help="By default, all.")] = None,
    map_: Annotated[str, Option("--map", metavar="FILE", help="To set beside box.")] = "pinwheel",
) -> None:
    """Measure speed and memory on this machine. It takes about six minutes."""
    from arena.maps.reader import load_map
    from palpilot.bench.processes import afresh

    load_map(map_)
    for part in parts or PARTS:
        afresh(f"palpilot.bench.{PARTS[part]}", *([map_] if part == "arena" else []))


def soak(
    parts: Annotated[list[SoakPart] | None, Argument(help="All four by default.")] = None,
    agents: Annotated[int, Option(min=2, max=2000, help="For overhead.")] = 1000,
    speed: Annotated[float, Option(min=1, max=10_000, help="For scaling.")] = 100,
    rounds: Annotated[int, Option(min=2, help="For memory.")] = 1000,
    kills: Annotated[int, Option(min=1, help="For kills.")] = 1000,
    preset: Annotated[str, Option(help="For memory and kills.")] = "paper",
) -> None:
    """Measure the fleet: many agents, many rounds and many kills. It takes most of an hour."""
    from palpilot.bench import soak as figures
    from palpilot.logs import configure_logs

    measurements = {
        SoakPart.overhead: partial(figures.overhead, agents=agents),
        SoakPart.scaling: partial(figures.scaling, speed=speed),
        SoakPart.memory: partial(figures.memory, rounds=rounds, preset=preset),
        SoakPart.kills: partial(figures.kills, count=kills, preset=preset),
    }
    configure_logs("agent", lambda _: None)  # of the dummy agents
    missed = []
    for part in parts or SoakPart:
        with TemporaryDirectory(prefix="palpilot-soak-") as directory:
            figure = measurements[part](Path(directory))
        verdict = "met" if figure.met else "MISSED"
        print(f"{part}: {figure.found} (target {figure.target}: {verdict})", flush=True)
        if not figure.met:
            missed.append(part)
    if missed:
        raise RunError(f"targets missed: {', '.join(missed)}")


@flags("seed map config set")
def fidelity(
    opening: Opening,
    pilot: Annotated[
        str | None,
        Argument(help="A pilot or champion. With none, many chromosomes are ranked in both."),
    ] = None,
    chromosomes: Annotated[
        int | None, Option(help="From random to evolved; 50 by default.")
    ] = None,
    trials: Annotated[int, Option(help="Real trials for each.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Play the same pilots in the built-in live arena and the real game, and compare."""
    from palpilot.logs.console import counting_bar
    from palpilot.matches.fidelity import measure_pilot, measure_ranking

    if pilot and chromosomes is not None:
        raise InputError("give a pilot to compare, or --chromosomes to rank, but not both")
    settings = opening.settings("TOURNAMENT" if pilot else "RANKING")
    count = 50 if chromosomes is None else chromosomes
    with counting_bar("real trials") as bar:
        if pilot:
            show = partial(_print_agreement, measure_pilot(pilot, settings, trials, bar), pilot)
        else:
            show = partial(_print_ranking, measure_ranking(settings, count, trials, bar), count)
    show(trials, as_json)


def _print_agreement(found: "dict[str, Agreement]", pilot: str, trials: int, as_json: bool) -> None:
    from palpilot.matches.fidelity import ARENA_TRIALS

    if as_json:
        measures = {
            name: {side: mean._asdict() for side, mean in vars(agreement).items()}
            for name, agreement in found.items()
        }
        print(json.dumps({"trials": trials, "measures": measures}))
        return
    print(f"{pilot}, in {trials:,} real trials and {ARENA_TRIALS * trials:,} in the arena:\n")
    print(f"{'mean for a trial':<18}{'arena':<32}{'real':<32}real less arena")
    differing = []
    for name, means in found.items():
        print(f"{name:<18}{means.arena!s:<32}{means.real!s:<32}{means.difference}")
        if not means.difference.low <= 0 <= means.difference.high:
            differing.append(name)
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


COMMANDS = bench, soak, fidelity
