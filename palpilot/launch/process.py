"""How a palpilot process stops: signals, one-line errors and exit codes."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from protocol.common.errors import InputError, RunError
from protocol.transport.keys import KeysError
from protocol.transport.sockets import LinkError

FAILED, BAD_INPUT = 1, 2


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


@contextmanager
def one_line_errors(json_errors: bool = False) -> Iterator[None]:
    try:
        yield
    except (InputError, KeysError, LinkError, RunError, OSError) as error:
        if json_errors:
            structlog.get_logger().error("failed", reason=str(error))
        else:
            line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(error))
            print(f"error: {line}", file=sys.stderr)
        raise SystemExit(FAILED if isinstance(error, RunError | OSError) else BAD_INPUT) from None


@contextmanager
def exit_after(json_errors: bool) -> Iterator[None]:
    """End the process when the block does, though another thread be compiling or playing."""
    code = 0
    try:
        with one_line_errors(json_errors):
            yield
    except SystemExit as exit_:
        code = exit_.code if isinstance(exit_.code, int) else FAILED
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
