"""The `palpilot` command. It takes charge of Ctrl-C before it imports anything slow."""

from palpilot import process


def main(arguments: list[str] | None = None) -> None:
    stopped = process.stop_on_signals()
    process.end_soon_after_signals()
    process.skip_collecting_at_exit()
    from palpilot.cli.app import build_app

    with process.one_line_errors():
        build_app(stopped)(arguments, prog_name="palpilot")
