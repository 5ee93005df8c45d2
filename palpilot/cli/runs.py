"""The commands that look after a run, live or finished, through its directory."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli.opening import AsJson, Opening, RunDirectory, flags
from protocol.plumbing.errors import InputError, RunError


def status(directory: RunDirectory, as_json: AsJson = False) -> None:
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


def pause(directory: RunDirectory) -> None:
    """Hold live play: trials under way end, none start, and the champion rests."""
    from palpilot.runs.status import set_paused

    print(set_paused(directory, True))


def resume(directory: RunDirectory) -> None:
    """Go on with live play after `pause`."""
    from palpilot.runs.status import set_paused

    print(set_paused(directory, False))


def pack(directory: RunDirectory) -> None:
    """Write a ZIP file of a run's champion and report to standard output."""
    from palpilot.reports import pack_run

    if sys.stdout.isatty():
        raise InputError("it writes a ZIP file; add `> results.zip` to the command")
    pack_run(directory, sys.stdout.buffer)


@flags("port host token keys log_format")
def watch(
    opening: Opening,
    directory: RunDirectory,
    learner: Annotated[
        str | None, Option(metavar="HOST", help="Where the learner runs, if not on this machine.")
    ] = None,
) -> None:
    """Serve a web page of a run, live or finished."""
    with opening.process("watch", "RUN") as settings:
        import structlog

        from palpilot.web.server import PageServer
        from palpilot.web.watch import check_run, watching

        check_run(directory)
        if learner and ("/" in learner or ":" in learner.rpartition("]")[2]):
            raise InputError(f"--learner takes a host's name or address alone, not {learner}")
        site = PageServer(**opening.site)
        with watching(directory, site, learner, opening.flags["keys"]):
            if settings.log_format == "json":
                structlog.get_logger().info("page_served", url=site.url)
            else:
                print(f"Watch {directory} at {site.url}", flush=True)
            opening.stop.wait()


COMMANDS = status, watch, pause, resume, health, pack
