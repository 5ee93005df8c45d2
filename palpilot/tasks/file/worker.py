"""A child process that runs a task file's functions, so that a hang or a crash stays in it."""

import os
import select
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from palpilot.tasks.file.declarations import Call, TaskFile
from protocol.common.errors import InputError

GRACE_SECONDS = 2.0  # for the user's `finally` blocks to stop their hardware


class Worker:
    """One batch of calls at a time. The process ends with this object, or with its parent."""

    def __init__(self, path: Path) -> None:
        self._connection, theirs = Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(path), str(theirs.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the parent
        )
        theirs.close()
        self._path = path
        self.stop = weakref.finalize(self, _stop, self._process)

    def fileno(self) -> int:
        return self._connection.fileno()

    @property
    def alive(self) -> bool:
        return self.stop.alive and self._process.poll() is None

    @property
    def gone(self) -> bool:
        return self._process.poll() is not None

    def send(self, calls: Sequence[Call]) -> None:
        try:
            self._connection.send(calls)
        except OSError:
            self.stop()  # `answer` tells of it

    def has_answered(self, timeout: float | None = 0) -> bool:
        return self._connection.poll(timeout)

    def answer(self) -> list[dict[str, float]]:
        try:
            answer: list[dict[str, float]] | InputError = self._connection.recv()
        except (EOFError, OSError):
            self.stop()
            raise InputError(f"{self._path}: its process died in mid-trial") from None
        if isinstance(answer, InputError):
            raise answer
        return answer


def _stop(process: "subprocess.Popen[bytes]") -> None:
    def wait_or_kill() -> None:
        try:
            process.wait(GRACE_SECONDS + 1)
        except subprocess.TimeoutExpired:
            process.kill()  # it is stuck where Python cannot run
            process.wait()

    if process.stdin:
        process.stdin.close()
    if not sys.is_finalizing() and threading.main_thread().is_alive():
        threading.Thread(target=wait_or_kill, daemon=True).start()


def _end_when_input_closes() -> None:
    select.select([sys.stdin], [], [])
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _serve(path: Path, connection: Connection) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_end_when_input_closes, daemon=True).start()
    # The file is loaded once, so that it can keep its hardware open between trials.
    load = cache(TaskFile)
    with suppress(EOFError, ConnectionError):
        while calls := connection.recv():
            try:
                connection.send([load(path).call(call) for call in calls])
            except InputError as error:
                connection.send(error)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
