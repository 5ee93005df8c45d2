"""The `palpilot` command."""

from typer import Typer

from palpilot.commands.agent import agent
from palpilot.commands.bench import bench
from palpilot.commands.duel import duel
from palpilot.commands.fleet import health, keys, status
from palpilot.commands.fly import fidelity, fly
from palpilot.commands.learner import learner, run
from palpilot.commands.soak import soak
from palpilot.commands.study import report, study
from palpilot.commands.watch import play, watch
from palpilot.logs import configure_logs, write_console
from palpilot.process import one_line_errors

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


def main() -> None:
    configure_logs("command", write_console)
    with one_line_errors():
        app(prog_name="palpilot")
