"""The `palpilot` command."""

from importlib import import_module
from pkgutil import iter_modules

from typer import Typer

from palpilot import commands
from palpilot.logs import configure_logs, write_console
from palpilot.process import one_line_errors

app = Typer(
    help="Evolve Xpilot pilots with Punctuated Anytime Learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in iter_modules(commands.__path__):
    for command in getattr(import_module(f"{commands.__name__}.{module.name}"), "COMMANDS", ()):
        app.command()(command)


def main() -> None:
    configure_logs("command", write_console)
    with one_line_errors():
        app(prog_name="palpilot")
