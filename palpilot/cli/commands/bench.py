"""`bench`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option


class BenchPart(StrEnum):
    ARENA = "arena"
    SHIPS = "ships"
    NET = "net"
    TOURNAMENT = "tournament"
    CLASS = "class"
    LEARNER = "learner"
    GENERATION = "generation"
    FIT = "fit"
    WEEK = "week"
    START = "start"
    AGENT = "agent"
    ENVS = "envs"
    TASK = "task"
    BOTS = "bots"


def bench(
    parts: Annotated[list[BenchPart] | None, Argument(help="By default, all.")] = None,
    map_: Annotated[str, Option("--map", metavar="FILE", help="To set beside box.")] = "pinwheel",
) -> None:
    """Measure speed and memory on this machine. It takes about six minutes."""
    from arena.maps.reader import load_map
    from palpilot.bench import suite

    load_map(map_)
    lines = {
        BenchPart.ARENA: suite.arena_lines(map_),
        BenchPart.SHIPS: suite.ship_lines(),
        BenchPart.NET: suite.net_lines(),
        BenchPart.TOURNAMENT: suite.tournament_lines(),
        BenchPart.CLASS: suite.class_lines(),
        BenchPart.LEARNER: suite.learner_lines(),
        BenchPart.GENERATION: suite.generation_lines(),
        BenchPart.FIT: suite.fit_lines(),
        BenchPart.WEEK: suite.week_lines(),
        BenchPart.START: suite.start_lines(),
        BenchPart.AGENT: suite.agent_lines(),
        BenchPart.ENVS: suite.env_lines(),
        BenchPart.TASK: suite.task_lines(),
        BenchPart.BOTS: suite.bot_lines(),
    }
    for part in parts or BenchPart:
        for line in lines[part]:
            print(line, flush=True)
