"""The commands that learn, and those that look after a run and its fleet."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.cli.playing import Servers
from palpilot.process import exit_after, exit_unfinished, stop_on_signals
from protocol.plumbing.errors import InputError, RunError

AcceptChanges = Annotated[
    bool,
    Option(
        "--accept-changes",
        help="Resume although a file or a condition has changed. The run records the change.",
    ),
]
Minutes = Annotated[float | None, Option(help="Stop learning after so many minutes.")]
RayAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play the simulated trials on this Ray cluster.")
]


def run(
    agents: Annotated[int | None, Option(help="2 by default, and 1 for a task file.")] = None,
    arenas: opt.Arenas = None,
    speed: opt.Speed = None,
    generations: opt.Generations = None,
    minutes: Minutes = None,
    ray: RayAddress = None,
    seed: opt.Seed = None,
    directory: opt.Directory = None,
    accept_changes: AcceptChanges = False,
    watch: Annotated[
        bool, Option("--watch", help="Serve a web page of the run, until Ctrl-C.")
    ] = False,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Run a learner and its agents as separate processes on this machine."""
    stop = stop_on_signals()
    from palpilot.cli.running import run_with_agents
    from palpilot.settings import Scope, load_settings

    flags = opt.map_flags(map_, walls_only, "sim", "live")
    flags |= {"agents": agents, "arenas": arenas, "speed": speed, "generations": generations}
    flags |= {"seed": seed, "dir": directory, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None, "minutes": minutes, "ray": ray}
    run_with_agents(load_settings(config, assignments or (), flags, Scope.RUN.keys), watch, stop)


def learner(
    bind: Annotated[str | None, Option(help="tcp://127.0.0.1:5555 by default.")] = None,
    generations: opt.Generations = None,
    minutes: Minutes = None,
    ray: RayAddress = None,
    seed: opt.Seed = None,
    directory: opt.Directory = None,
    accept_changes: AcceptChanges = False,
    keys: opt.Keys = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Run the learner, in runs/learner unless --dir is given. It resumes the run there."""
    stop = stop_on_signals()
    from palpilot.cli.running import run_learner
    from palpilot.settings import Scope, load_settings

    flags = opt.map_flags(map_, walls_only, "sim")
    flags |= {"bind": bind, "generations": generations, "seed": seed, "dir": directory}
    flags |= {"keys": keys, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None, "minutes": minutes, "ray": ray}
    run_learner(load_settings(config, assignments or (), flags, Scope.LEARNER.keys), stop)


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
    from palpilot.logs import SINKS, configure_logs
    from palpilot.runs.agent import agent_name, play
    from palpilot.settings import Scope, load_settings

    flags = opt.map_flags(map_, walls_only, "live")
    flags |= {"connect": connect, "arenas": arenas, "speed": speed, "name": name}
    flags |= {"keys": keys, "log_format": log_format, "xpilot": xpilot or None}
    settings = load_settings(config, assignments or (), flags, Scope.AGENT.keys)
    configure_logs("agent", SINKS[settings.log_format], agent=agent_name(settings))
    with exit_after(json_errors=settings.log_format == "json"):
        play(settings, stop.is_set)


def coevolve(
    rival: Annotated[
        str | None,
        Option(metavar="PILOT", help="What the enemies evolve; by default, the same pilot."),
    ] = None,
    stages: Annotated[int, Option(help="Turns for each side, which share its generations.")] = 5,
    speed: opt.Speed = None,
    generations: opt.Generations = None,
    seed: opt.Seed = None,
    directory: opt.Directory = None,
    accept_changes: AcceptChanges = False,
    map_: opt.Map = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Evolve two sides against each other, in turns, each with its own live rounds."""
    stop = stop_on_signals()
    from palpilot.logs import SINKS, configure_logs
    from palpilot.runs import coevolution
    from palpilot.runs.learner import new_directory
    from palpilot.settings import Scope, load_settings

    flags = opt.map_flags(map_, None, "sim", "live") | {"speed": speed, "seed": seed}
    flags |= {"generations": generations, "dir": directory, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None}
    given = load_settings(config, assignments or (), flags, Scope.RUN.keys)
    configure_logs("learner", sink := SINKS[given.log_format])
    with exit_after(json_errors=given.log_format == "json"):
        plan = coevolution.prepare(given, given.dir or new_directory(), rival, stages)
        if coevolution.coevolve(plan, sink, stop.is_set):
            for side in coevolution.SIDES:
                print(f"The champion of side {side}: {plan.champion(side, stages)}")
        else:
            print(f"Stopped. The same command with --dir {plan.directory} resumes it.")
            exit_unfinished()


def status(
    directory: Annotated[Path, Argument(metavar="RUN")], as_json: opt.AsJson = False
) -> None:
    """Show where a run stands, live or finished."""
    from palpilot.runs.status import print_status, read_status

    found = read_status(directory)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_status(found, directory)


def health(path: Annotated[Path, Argument(metavar="RUN_OR_HEALTH_FILE")]) -> None:
    """Exit with 0 if a run's learner, or the agent with this health_file, is at work."""
    from palpilot.runs.status import health_problem

    if reason := health_problem(path):
        raise RunError(reason)


def pause(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Hold live play: trials under way end, none start, and the champion rests."""
    from palpilot.runs.status import set_paused

    print(set_paused(directory, True))


def resume(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Go on with live play after `pause`."""
    from palpilot.runs.status import set_paused

    print(set_paused(directory, False))


def pack(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Write a ZIP file of a run's champion and report to standard output."""
    from palpilot.reports import pack_run

    if sys.stdout.isatty():
        raise InputError("it writes a ZIP file; add `> results.zip` to the command")
    pack_run(directory, sys.stdout.buffer)


def keys(
    directory: Annotated[Path, Argument(metavar="DIR")],
    add: Annotated[str | None, Option(metavar="NAME", help="Make and admit a new key.")] = None,
    revoke: Annotated[str | None, Option(metavar="NAME", help="Stop admitting a key.")] = None,
) -> None:
    """Make the keys for a learner and its agents. A running learner sees changes at once."""
    from protocol.transport.keys import FIRST_AGENT, LEARNER, add_agent, make_keys, revoke_agent

    if revoke is not None:
        revoke_agent(directory, revoke)
        print(f"Revoked {revoke}.")
    elif make_keys(directory):
        print(f"Made {directory / LEARNER} for the learner, {directory / FIRST_AGENT} for agents.")
    elif add is None:
        print(f"{directory} has keys already; they are unchanged.")
    if add is not None:
        print(f"Admitted {add}. Copy {add_agent(directory, add)} to its machine, for --keys.")
