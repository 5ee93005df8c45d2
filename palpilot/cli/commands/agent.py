"""`agent`."""

from typing import Annotated

from typer import Option

from palpilot.cli import options as opt
from palpilot.cli.commands.fly import Servers
from palpilot.launch.process import exit_after, stop_on_signals


def agent(
    connect: Annotated[str | None, Option(help="tcp://127.0.0.1:5555 by default.")] = None,
    xpilot: Servers = None,
    arenas: opt.Arenas = None,
    speed: opt.Speed = None,
    name: Annotated[str | None, Option(help="For logs; by default, the host and process.")] = None,
    keys: opt.Keys = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Run one agent, until it is stopped."""
    stop = stop_on_signals()
    from palpilot.launch.agent import agent_name, play
    from palpilot.launch.logs import SINKS, configure_logs
    from palpilot.settings import AGENT_KEYS, load_settings

    flags = opt.map_flags(map_, walls_only, "live")
    flags |= {"connect": connect, "arenas": arenas, "speed": speed, "name": name}
    flags |= {"keys": keys, "log_format": log_format, "xpilot": xpilot or None}
    settings = load_settings(config, assignments or (), flags, AGENT_KEYS)
    configure_logs("agent", SINKS[settings.log_format], agent=agent_name(settings))
    with exit_after(json_errors=settings.log_format == "json"):
        play(settings, stop.is_set)
