"""`status`, `health`, `pause`, `resume`, `keys` and `pack`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from protocol.common.errors import InputError, RunError


def status(
    directory: Annotated[Path, Argument(metavar="RUN")], as_json: opt.AsJson = False
) -> None:
    """Show where a run stands, live or finished."""
    from palpilot.reports.status import print_status, read_status

    found = read_status(directory)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_status(found, directory)


def health(path: Annotated[Path, Argument(metavar="RUN_OR_HEALTH_FILE")]) -> None:
    """Exit with 0 if a run's learner, or the agent with this health_file, is at work."""
    from palpilot.reports.status import health_problem

    if reason := health_problem(path):
        raise RunError(reason)


def pause(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Hold live play: trials under way end, none start, and the champion rests."""
    from palpilot.reports.pausing import set_paused

    print(set_paused(directory, True))


def resume(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Go on with live play after `pause`."""
    from palpilot.reports.pausing import set_paused

    print(set_paused(directory, False))


def pack(directory: Annotated[Path, Argument(metavar="RUN")]) -> None:
    """Write a ZIP file of a run's champion and report to standard output."""
    from palpilot.reports.packing import pack_run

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
