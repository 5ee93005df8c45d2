"""The table of commands. Each group that `--help` shows is a module of this package."""

import signal
from functools import wraps
from threading import Event
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from palpilot import __version__, process
from palpilot.cli import developing, learning, playing, runs, studies
from palpilot.cli.opening import Command
from palpilot.process import STOP_SIGNALS, exit_unfinished
from protocol.plumbing.errors import RunError

GROUPS: dict[str, tuple[Command, ...]] = {
    "Learn": learning.COMMANDS,
    "Look after a run": runs.COMMANDS,
    "Play and compare pilots": playing.COMMANDS,
    "Studies and reports": studies.COMMANDS,
    "Tools for developers": developing.COMMANDS,
}
COMMANDS = [command for group in GROUPS.values() for command in group]
UNTIL_STOPPED = learning.agent, runs.watch, playing.play, playing.fly


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(command.__name__) for command in COMMANDS)
        for title, group in GROUPS.items():
            rows = [(command.__name__.ljust(width), command.__doc__) for command in group]
            with formatter.section(title):
                formatter.write_dl(rows)


def build_app(stopped: Event) -> Typer:
    """`stopped` is set if a signal has come before a command could begin."""
    app = Typer(
        help="Evolve Xpilot pilots with Punctuated Anytime Learning.",
        cls=_GroupedHelp,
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


def _prepared(command: Command, stopped: Event) -> Command:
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
