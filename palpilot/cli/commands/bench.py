"""`bench`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option


class Part(StrEnum):
    ARENA = "arena"
    SHIPS = "ships"
    NET = "net"
    TOURNAMENT = "tournament"
    LEARNER = "learner"
    START = "start"
    AGENT = "agent"
    ENVS = "envs"
    TASK = "task"
    BOTS = "bots"


def bench(
    parts: Annotated[list[Part] | None, Argument(help="By default, all.")] = None,
    map_: Annotated[str, Option("--map", metavar="FILE", help="To set beside box.")] = "pinwheel",
) -> None:
    """Measure speed and memory on this machine. It takes about three minutes."""
    from arena.maps.reader import load_map
    from palpilot.measure.bench import suite

    load_map(map_)
    lines = {
        Part.ARENA: suite.arena_lines(map_),
        Part.SHIPS: suite.ship_lines(),
        Part.NET: suite.net_lines(),
        Part.TOURNAMENT: suite.tournament_lines(),
        Part.LEARNER: suite.learner_lines(),
        Part.START: suite.start_lines(),
        Part.AGENT: suite.agent_lines(),
        Part.ENVS: suite.env_lines(),
        Part.TASK: suite.task_lines(),
        Part.BOTS: suite.bot_lines(),
    }
    for part in parts or Part:
        for line in lines[part]:
            print(line, flush=True)
