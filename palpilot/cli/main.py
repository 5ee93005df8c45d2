"""The `palpilot` command."""

from typer import Typer

from palpilot.cli.commands.agent import agent
from palpilot.cli.commands.bench import bench
from palpilot.cli.commands.duel import duel
from palpilot.cli.commands.fleet import health, keys, status
from palpilot.cli.commands.fly import fidelity, fly
from palpilot.cli.commands.learner import learner, run
from palpilot.cli.commands.soak import soak
from palpilot.cli.commands.study import report, study
from palpilot.cli.commands.watch import play, watch
from palpilot.launch.logs import configure_logs, write_console
from palpilot.launch.process import one_line_errors

app = Typer(
    help="Evolve Xpilot pilots with Punctuated Anytime Learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(run, learner, agent, status, health, keys),
    *(duel, watch, play, fly),
    *(study, report, bench, soak, fidelity),
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    configure_logs("command", write_console)
    with one_line_errors():
        app(arguments, prog_name="palpilot")
