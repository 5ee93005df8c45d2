"""`input()` in a live trial: a person at the terminal is the measuring instrument.

A worker shares the terminal of the command that started it. It tells its parent while a question
is open, so that the trial's clock stops and the log keeps off the prompt.
"""

import builtins
import fcntl
import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

SETTLE_SECONDS = 0.1  # for log lines that are on their way to the terminal
_STDIN = 0


class NoTerminal(BaseException):
    """Not an `Exception`, so that a loop which asks until it gets a number does not swallow it."""


class _Answers(io.TextIOBase):
    """Stands in for `sys.stdin`."""

    def __init__(self, tell: Callable[[bool], None]) -> None:
        self._tell = tell

    def isatty(self) -> bool:
        return os.isatty(_STDIN)

    def fileno(self) -> int:
        return _STDIN

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        return self.ask() + "\n"

    def ask(self, prompt: object = "") -> str:
        self._tell(True)
        try:
            with _one_question_at_a_time():
                time.sleep(SETTLE_SECONDS if self.isatty() else 0)
                print(prompt, end="", flush=True)
                return _read_line()
        finally:
            self._tell(False)


def take_questions(tell: Callable[[bool], None]) -> None:
    """`tell` is called with True when a question opens, and with False when it is answered."""
    answers = _Answers(tell)
    sys.stdin = answers
    builtins.input = answers.ask


@contextmanager
def _one_question_at_a_time() -> Iterator[None]:
    """Several arenas may share the terminal."""
    with ExitStack() as stack:
        if os.isatty(_STDIN):
            with suppress(OSError):  # it was opened for reading only
                fcntl.lockf(_STDIN, fcntl.LOCK_EX)
                stack.callback(fcntl.lockf, _STDIN, fcntl.LOCK_UN)
        yield


def _read_line() -> str:
    """A byte at a time, so that answers which are piped in are left for the next worker."""
    line = b""
    with suppress(OSError):  # the terminal was closed
        while not line.endswith(b"\n") and (byte := os.read(_STDIN, 1)):
            line += byte
    if not line:
        print(flush=True)
        raise NoTerminal(
            "asks for input, but there is no terminal to answer from, or the input has ended. "
            "Start the command in a terminal; a run goes on from where it stopped"
        )
    return line.decode("utf-8-sig", "replace").rstrip("\r\n")
