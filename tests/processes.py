"""Running palpilot as users do: in processes of its own."""

import json
import socket
import subprocess
import sys
import threading
import time

PATIENCE = 180  # seconds; enough for a first compile on a busy machine
COMMAND = [sys.executable, "-m", "palpilot"]
QUICK = ["--set", "population=8", "--set", "interval=2", "--set", "closing_trials=4"]
QUICK += ["--set", "trial_seconds=20", "--set", "play_seconds=1", "--set", "sim_trials=1"]


def palpilot(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def refused(*arguments, **options):
    """The one line with which a command refuses bad input."""
    done = palpilot(*arguments, **options)
    assert done.returncode == 2, done.stderr
    (line,) = [line for line in done.stderr.splitlines() if "compiling" not in line]
    return line


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Running(subprocess.Popen):
    """`run`, `learner` or `agent` in the background, with its log. Use it in a `with`."""

    def __init__(self, *arguments, **options):
        command = [*COMMAND, *map(str, arguments), "--log-format", "json"]
        super().__init__(command, stderr=subprocess.PIPE, text=True, **options)
        self.lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.stderr:
            self.lines.append(line)

    def events(self, name):
        return [event for event in map(json.loads, self.lines[:]) if event["event"] == name]

    def wait_for(self, name, count=1):
        wait_until(lambda: len(self.events(name)) >= count or not self._reader.is_alive())
        assert len(self.events(name)) >= count, "".join(self.lines)
        return self.events(name)[count - 1]

    def finish(self):
        code = self.wait(PATIENCE)
        self._reader.join()
        return code

    def __exit__(self, *_):
        self.kill()
        self.finish()
        self.stderr.close()
