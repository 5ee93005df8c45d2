"""The table of commands."""

import signal
from collections.abc import Callable
from functools import wraps
from threading import Event
from typing import Annotated, Any

from typer import Exit, Option, Typer

from palpilot import __version__, process
from palpilot.cli.learning import (
    agent,
    coevolve,
    health,
    keys,
    learner,
    pack,
    pause,
    resume,
    run,
    status,
)
from palpilot.cli.looking import explain, play, watch
from palpilot.cli.measuring import bench, export, report, soak, study
from palpilot.cli.playing import duel, fidelity, fly, tournament
from palpilot.process import STOP_SIGNALS, exit_unfinished
from protocol.plumbing.errors import RunError

COMMANDS: tuple[Callable[..., None], ...] = (
    *(run, coevolve, learner, agent, status, pause, resume, health, keys, pack),
    *(duel, explain, tournament, watch, play, fly),
    *(study, report, export, bench, soak, fidelity),
)
UNTIL_STOPPED = agent, watch, play, fly


def build_app(stopped: Event) -> Typer:
    """`stopped` is set if a signal has come before a command could begin."""
    app = Typer(
        help="Evolve Xpilot pilots with Punctuated Anytime Learning.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in COMMANDS:
        app.command()(_prepared(command, stopped))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"palpilot {__version__}")
        raise Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
    as_service: Annotated[
        bool, Option("--compose", help="Run as a service of docker-compose.yml.")
    ] = False,
) -> None:
    if as_service:
        process.IS_SERVICE.set()


def _prepared(command: Callable[..., None], stopped: Event) -> Callable[..., None]:
    @wraps(command)
    def prepared(**arguments: Any) -> None:
        from palpilot.logs import configure_logs, write_console

        configure_logs("command", write_console)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        try:
            if not stopped.is_set():
                command(**arguments)
            elif command not in UNTIL_STOPPED:
                exit_unfinished()
        except EOFError as error:  # typer would say only "Aborted!"
            raise RunError(f"a file or a connection ended too soon: {error!r}") from error

    return prepared
