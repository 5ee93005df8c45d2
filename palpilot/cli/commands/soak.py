"""`soak`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from protocol.common.errors import RunError


class Part(StrEnum):
    OVERHEAD = "overhead"
    SCALING = "scaling"
    MEMORY = "memory"
    KILLS = "kills"


def soak(
    parts: Annotated[list[Part] | None, Argument(help="All four by default.")] = None,
    agents: Annotated[int, Option(min=2, max=2000, help="For overhead.")] = 1000,
    speed: Annotated[float, Option(min=1, max=10_000, help="For scaling.")] = 100,
    rounds: Annotated[int, Option(min=2, help="For memory.")] = 1000,
    kills: Annotated[int, Option(min=1, help="For kills.")] = 1000,
    preset: Annotated[str, Option(help="For memory and kills.")] = "paper",
) -> None:
    """Measure the fleet: many agents, many rounds and many kills. It takes most of an hour."""
    from palpilot.launch.logs import configure_logs
    from palpilot.measure.soak import figures

    measurements: dict[Part, Callable[[Path], figures.Figure]] = {
        Part.OVERHEAD: lambda directory: figures.overhead(directory, agents),
        Part.SCALING: lambda directory: figures.scaling(directory, speed),
        Part.MEMORY: lambda directory: figures.memory(directory, rounds, preset),
        Part.KILLS: lambda directory: figures.kills(directory, kills, preset),
    }
    configure_logs("agent", lambda _: None)  # of the stand-ins
    missed = []
    for part in parts or Part:
        with TemporaryDirectory(prefix="palpilot-soak-") as directory:
            figure = measurements[part](Path(directory))
        verdict = "met" if figure.met else "MISSED"
        print(f"{part}: {figure.found} (target {figure.target}: {verdict})", flush=True)
        if not figure.met:
            missed.append(part)
    if missed:
        raise RunError(f"targets missed: {', '.join(missed)}")
