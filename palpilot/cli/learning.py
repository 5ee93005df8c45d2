"""The commands that learn: a whole run, two sides in turns, and the parts of a fleet."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli.opening import Opening, flags
from palpilot.process import exit_unfinished

_LEARNING = "generations minutes ray seed dir accept_changes"


@flags(f"agents arenas speed {_LEARNING} map walls_only config set log_format")
def run(
    opening: Opening,
    watch: Annotated[
        bool, Option("--watch", help="Serve a web page of the run, until Ctrl-C.")
    ] = False,
) -> None:
    """Run a learner and its agents as separate processes on this machine."""
    with opening.process("learner", "RUN") as given:
        from palpilot.cli.running import learn

        learn(given, opening.stop, with_agents=True, watch=watch)


@flags("speed generations seed dir accept_changes map config set log_format")
def coevolve(
    opening: Opening,
    rival: Annotated[
        str | None,
        Option(metavar="PILOT", help="What the enemies evolve; by default, the same pilot."),
    ] = None,
    stages: Annotated[int, Option(help="Turns for each side, which share its generations.")] = 5,
) -> None:
    """Evolve two sides against each other, in turns, each with its own live rounds."""
    with opening.process("learner", "RUN") as given:
        from palpilot.logs import SINKS
        from palpilot.runs import coevolution
        from palpilot.runs.learner import new_directory

        plan = coevolution.prepare(given, given.dir or new_directory(), rival, stages)
        if coevolution.coevolve(plan, SINKS[given.log_format], opening.stop.is_set):
            for side in coevolution.SIDES:
                print(f"The champion of side {side}: {plan.champion(side, stages)}")
        else:
            print(f"Stopped. The same command with --dir {plan.directory} resumes it.")
            exit_unfinished()


@flags(f"bind {_LEARNING} keys map walls_only config set log_format")
def learner(opening: Opening) -> None:
    """Run the learner, in runs/learner unless --dir is given. It resumes the run there."""
    with opening.process("learner", "LEARNER") as given:
        from palpilot.cli.running import learn

        learn(given, opening.stop, with_agents=False)


@flags("connect xpilot arenas speed keys map walls_only config set log_format")
def agent(
    opening: Opening,
    name: Annotated[str | None, Option(help="For logs; by default, the host and process.")] = None,
) -> None:
    """Run one agent, until it is stopped."""
    with opening.process("agent", "AGENT", name=name) as settings:
        from palpilot.logs import SINKS, configure_logs
        from palpilot.runs.agent import agent_name, play

        configure_logs("agent", SINKS[settings.log_format], agent=agent_name(settings))
        play(settings, opening.stop.is_set)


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


COMMANDS = run, coevolve, learner, agent, keys
