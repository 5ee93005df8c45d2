"""How a palpilot process stops: signals, one-line errors and exit codes.

A service of Docker Compose differs in its name and its exit codes, since Compose restarts whatever
fails. This module is imported before Ctrl-C is taken in hand, so it imports nothing slow.
"""

import atexit
import gc
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn

from protocol.plumbing.errors import InputError, RunError, printable

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
STOP_SECONDS = 5.0  # from a request to stop until the process ends, whatever it is doing
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
IS_SERVICE = threading.Event()  # set by `palpilot --compose`

REMEDY = (
    "This service has stopped, since a restart cannot help. Mend the setting or the file, and run "
    "`docker compose up` again. Here --accept-changes is PALPILOT_ACCEPT_CHANGES=true, and "
    "`docker compose -p NAME up` starts a new run beside the stored one."
)


@cache
def replica_name() -> str | None:
    """Such as `agent-2`, which is also the prefix of its lines in `docker compose logs`.

    Only Docker's name server knows it. The address is asked for in its IPv6 form, because
    /etc/hosts would answer for the plain form with the container's id.
    """
    with suppress(OSError):
        address = socket.gethostbyname(socket.gethostname())
        container = socket.getnameinfo((f"::ffff:{address}", 0, 0, 0), 0)[0].partition(".")[0]
        if found := re.search(r"[^-]+-\d+$", container):
            return found[0]
    return None


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    return stop


def end_soon_after_signals() -> None:
    """Python runs a signal's handler only between bytecodes of the main thread, and a compile or
    a user's endless loop may never get there. But it writes to this pipe at once."""
    ours, pythons = os.pipe()
    os.set_blocking(pythons, False)
    signal.set_wakeup_fd(pythons, warn_on_full_buffer=False)

    def watch() -> None:
        while os.read(ours, 1)[0] not in STOP_SIGNALS:
            pass
        time.sleep(STOP_SECONDS)
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def exit_unfinished() -> NoReturn:
    """After a stop that cut the work short. Compose would take any code but 0 for a failure."""
    raise SystemExit(0 if IS_SERVICE.is_set() else INTERRUPTED)


@contextmanager
def resumable(work: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. The same command resumes the {work}.", file=sys.stderr)
        exit_unfinished()


def skip_collecting_at_exit() -> None:
    """Python ends by searching all its objects for garbage. That is slow, with numba loaded."""
    atexit.register(gc.freeze)


@contextmanager
def one_line_errors(json_errors: bool = False) -> Iterator[None]:
    try:
        try:
            yield
        except ModuleNotFoundError as error:
            missing = f"{error}. The small install runs only a task's agent"
            raise InputError(f"{missing}; for the rest, `pip install .` in full") from None
    except (InputError, RunError, OSError) as error:
        # Compose restarts whatever fails, and cannot be told to make an exception for bad input.
        for_good = isinstance(error, InputError) and IS_SERVICE.is_set()
        remedy = {"remedy": REMEDY} if for_good else {}
        if json_errors:
            import structlog

            structlog.get_logger().error("failed", reason=str(error), **remedy)
        else:
            print(f"error: {printable(str(error))}", *remedy.values(), sep="\n", file=sys.stderr)
        code = BAD_INPUT if isinstance(error, InputError) else FAILED
        raise SystemExit(0 if for_good else code) from None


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
