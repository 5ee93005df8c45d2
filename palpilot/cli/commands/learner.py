"""`run` and `learner`."""

from typing import Annotated

from typer import Option

from palpilot.cli import options as opt
from palpilot.launch.process import stop_on_signals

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
    from palpilot.settings import RUN_KEYS, load_settings

    flags = opt.map_flags(map_, walls_only, "sim", "live")
    flags |= {"agents": agents, "arenas": arenas, "speed": speed, "generations": generations}
    flags |= {"seed": seed, "dir": directory, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None, "minutes": minutes, "ray": ray}
    run_with_agents(load_settings(config, assignments or (), flags, RUN_KEYS), watch, stop)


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
    from palpilot.settings import LEARNER_KEYS, load_settings

    flags = opt.map_flags(map_, walls_only, "sim")
    flags |= {"bind": bind, "generations": generations, "seed": seed, "dir": directory}
    flags |= {"keys": keys, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None, "minutes": minutes, "ray": ray}
    run_learner(load_settings(config, assignments or (), flags, LEARNER_KEYS), stop)
