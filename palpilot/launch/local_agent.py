"""The process behind `LocalAgent`."""

import json
import sys
import threading

from palpilot.launch.agent import play
from palpilot.launch.logs import configure_logs, write_json
from palpilot.launch.process import exit_after, stop_on_signals
from palpilot.settings import validated


def _set_when_input_ends(stop: threading.Event) -> None:
    sys.stdin.read()
    stop.set()


def main() -> None:
    stop = stop_on_signals()
    settings = validated(json.loads(sys.stdin.readline()))
    threading.Thread(target=_set_when_input_ends, args=(stop,), daemon=True).start()
    configure_logs("agent", write_json)
    with exit_after(json_errors=True):
        play(settings, stop.is_set)


if __name__ == "__main__":
    main()
