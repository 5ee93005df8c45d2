"""`coevolve`."""

from typing import Annotated

from typer import Option

from palpilot.cli import options as opt
from palpilot.cli.commands.learner import AcceptChanges
from palpilot.launch.process import exit_after, exit_unfinished, stop_on_signals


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
    from palpilot.launch.learner import new_directory
    from palpilot.launch.logs import SINKS, configure_logs
    from palpilot.settings import RUN_KEYS, load_settings
    from palpilot.tournaments import coevolution

    flags = opt.map_flags(map_, None, "sim", "live") | {"speed": speed, "seed": seed}
    flags |= {"generations": generations, "dir": directory, "log_format": log_format}
    flags |= {"accept_changes": accept_changes or None}
    given = load_settings(config, assignments or (), flags, RUN_KEYS)
    configure_logs("learner", sink := SINKS[given.log_format])
    with exit_after(json_errors=given.log_format == "json"):
        plan = coevolution.prepare(given, given.dir or new_directory(), rival, stages)
        if coevolution.coevolve(plan, sink, stop.is_set):
            for side in coevolution.SIDES:
                print(f"The champion of side {side}: {plan.champion(side, stages)}")
        else:
            print(f"Stopped. The same command with --dir {plan.directory} resumes it.")
            exit_unfinished()
