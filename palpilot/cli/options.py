"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting; may be repeated.")
]
LogFormat = Annotated[str | None, Option(metavar="console|json", help="How to log.")]
Generations = Annotated[int | None, Option(help="115 by default; 0 means until stopped.")]
Seed = Annotated[int | None, Option(help="0 by default.")]
Directory = Annotated[
    Path | None, Option("--dir", metavar="RUN", help="Where the run is kept. It resumes from here.")
]
Keys = Annotated[Path | None, Option(metavar="DIR", help="Keys made by `palpilot keys`.")]
Arenas = Annotated[int | None, Option(help="Games that an agent plays at once.")]
Speed = Annotated[float | None, Option(help="Run the live clock this many times faster.")]
Threads = Annotated[int | None, Option(help="By default, every core that may be used.")]
Map = Annotated[str | None, Option("--map", metavar="FILE", help="A built-in map or an .xp file.")]
WallsOnly = Annotated[
    bool | None,
    Option("--walls-only", help="Play the map's walls and bases under the default physics."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def map_flags(name: str | None, walls_only: bool | None, *sides: str) -> dict[str, object]:
    return {side: {"map": name, "walls_only": walls_only or None} for side in sides}
