"""Running palpilot as users do: in processes of its own."""

import subprocess
import sys
import time

from palpilot.bench.processes import Command
from protocol.plumbing.processes import free_port  # noqa: F401

PATIENCE = 180  # seconds; enough for a first compile on a busy machine
COMMAND = [sys.executable, "-m", "palpilot"]
QUICK = ["--set", "population=8", "--set", "interval=2", "--set", "closing_trials=4"]
QUICK += ["--set", "trial_seconds=20", "--set", "play_seconds=1", "--set", "sim_trials=1"]


class Running(Command):
    def events(self, name):
        return self.logged[name][:]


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
