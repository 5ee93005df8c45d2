"""Functions and commands in processes of their own, for measuring them from outside."""

import json
import os
import pkgutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from typing import Any

from palpilot.logs import configure_logs
from palpilot.process import one_line_errors
from palpilot.settings import ENV_PREFIX
from protocol.plumbing.errors import RunError
from protocol.plumbing.processes import Child, parent


def afresh(function: str, *arguments: object, **env: str) -> Any:
    """What "module:function" returns in a new process. What it prints is printed."""
    env = os.environ | {"PYTHONUNBUFFERED": "1"} | env
    with Child(f"{__name__}:_answer", function, arguments, env=env) as child:
        try:
            answer = child.connection.recv()
        except EOFError:
            raise RunError(f"a measurement failed: {function}") from None
        child.wait()  # to stop it would interrupt its own tidying
    return answer


def _answer(function: str, arguments: tuple[object, ...]) -> None:
    configure_logs("bench", lambda _: None)
    with one_line_errors():
        parent().send(pkgutil.resolve_name(function)(*arguments))


def cost_of(*command: object) -> str:
    """Of a palpilot command, in words."""
    return run_module("palpilot.bench.cost", *command).strip()


def run_module(*arguments: object, **env: str) -> str:
    """What `python -m` prints."""
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"a measurement failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    return done.stdout


class Command(Child):
    """A palpilot command. It logs JSON, which is kept. Leaving its `with` block kills it."""

    def __init__(self, *arguments: object, **options: Any) -> None:
        plain = {key: os.environ[key] for key in os.environ if not key.startswith(ENV_PREFIX)}
        words = [*map(str, arguments), "--log-format=json"]
        options = {"env": plain, "stderr": subprocess.PIPE} | options
        super().__init__("palpilot.cli.main:main", words, **options)
        self.lines: list[str] = []
        self.logged: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self.stderr or ():
            self.lines.append(line.decode(errors="replace"))
            if line.startswith(b'{"role"') and line.endswith(b"\n"):
                event = json.loads(line)
                self.logged[event["event"]].append(event)

    def count(self, name: str) -> int:
        """How often it has logged the event. Raises if it has failed."""
        if not self._reader.is_alive() and self.wait():
            raise RunError(f"a process ended unasked: {''.join(self.lines[-1:]).strip()}")
        return len(self.logged[name])

    def wait_for(self, name: str, count: int = 1, patience: float = 180) -> dict[str, Any]:
        """The event of that name, when it has come `count` times."""
        deadline = time.monotonic() + patience
        while len(self.logged[name]) < count:
            ended = not self._reader.is_alive() and len(self.logged[name]) < count
            if ended or time.monotonic() > deadline:
                raise RunError(f"{name} did not come; the log ends: {''.join(self.lines[-20:])}")
            time.sleep(0.02)
        return self.logged[name][count - 1]

    def finish(self, patience: float = 180) -> int:
        """Its exit code, when it has ended and all of its log is read."""
        code = self.wait(patience)
        self._reader.join()
        return code

    def __exit__(self, *details: Any) -> None:
        self.kill()
        self.finish()
        super().__exit__(*details)
