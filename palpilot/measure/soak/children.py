"""Learners and agents in processes of their own."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Self

from palpilot.settings import ENV_PREFIX
from protocol.common.errors import RunError


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Child:
    """A palpilot command whose log events are counted. Leaving its `with` block kills it."""

    def __init__(self, command: str, **settings: object) -> None:
        arguments = [f"--set={key}={value}" for key, value in settings.items()]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "palpilot", command, "--log-format=json", *arguments],
            stderr=subprocess.PIPE,
            text=True,
            env={key: it for key, it in os.environ.items() if not key.startswith(ENV_PREFIX)},
        )
        self._counts: Counter[str] = Counter()
        self._last_line = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self._process.stderr or ():
            self._last_line = line.strip()
            if line.startswith("{") and line.endswith("\n"):
                self._counts[json.loads(line)["event"]] += 1

    def count(self, event: str) -> int:
        """How often it has logged the event. Raises if it has failed."""
        if not self._reader.is_alive() and self._process.wait():
            raise RunError(f"a process ended unasked: {self._last_line}")
        return self._counts[event]

    def wait_for(self, event: str, times: int = 1) -> None:
        while self.count(event) < times:
            time.sleep(0.02)

    @property
    def megabytes(self) -> float:
        """Its resident memory, on Linux."""
        pages = int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._reader.join()
        self._process.__exit__(None, None, None)
