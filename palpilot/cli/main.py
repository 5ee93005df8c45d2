"""The `palpilot` command. It takes charge of Ctrl-C before it imports anything slow."""

from palpilot.process import (
    end_soon_after_signals,
    one_line_errors,
    skip_collecting_at_exit,
    stop_on_signals,
)


def main(arguments: list[str] | None = None) -> None:
    stopped = stop_on_signals()
    end_soon_after_signals()
    skip_collecting_at_exit()
    from palpilot.cli.app import build_app

    with one_line_errors():
        build_app(stopped)(arguments, prog_name="palpilot")
