"""Child processes that cannot outlive their parent, and the ports and cores that they use.

A child holds one end of a pipe, its lifeline. When the parent closes the other end, or dies in any
way, the child's main thread gets SIGTERM, and `GRACE_SECONDS` later the child ends regardless.
A fork of the parent has no part in its children: to the fork, they have all ended.
"""

import ctypes
import fcntl
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any
from weakref import WeakSet

PACKAGES = ("agent", "arena", "learner", "palpilot", "protocol")
PACKAGE_ROOT = Path(__file__).parents[2]
GRACE_SECONDS = 2.0  # for `finally` blocks, which may have hardware to stop

# The child takes our packages from where we did, whatever else its path holds.
_BOOTSTRAP = (
    f"import sys; sys.path.insert(0, {str(PACKAGE_ROOT)!r}); import {', '.join(PACKAGES)}; "
    f"del sys.path[0]; import {__name__} as child; child._be_a_child()"
)
_LIBC = ctypes.CDLL(None)
_children: "WeakSet[Child]" = WeakSet()


class Child(subprocess.Popen[bytes]):
    """Calls `function`, given as "module:name", with `arguments` in a fresh interpreter.

    `connection` carries messages both ways; the child's end is `parent()`. The standard streams
    are ours unless `options`, which are Popen's, say otherwise. Ctrl-C does not reach the child.
    """

    def __init__(self, function: str, *arguments: object, **options: Any) -> None:
        self.connection, their_connection = Pipe()
        their_lifeline, self._lifeline = Pipe(duplex=False)
        with their_connection, their_lifeline:
            shared = their_connection.fileno(), their_lifeline.fileno()
            command = [sys.executable, "-P", "-c", _BOOTSTRAP, function, *map(str, shared)]
            super().__init__(command, pass_fds=shared, start_new_session=True, **options)
        self.inherited = False  # by a fork of the process that started it
        _children.add(self)
        with suppress(ConnectionError):  # it died at once, as `alive` will tell
            self.connection.send(arguments)

    @property
    def alive(self) -> bool:
        return self.poll() is None

    def ask_to_stop(self) -> None:
        """Returns at once."""
        self._lifeline.close()

    def stop(self) -> None:
        """Returns when it has ended. A child that is stuck where Python cannot run is killed."""
        self.ask_to_stop()
        try:
            self.wait(GRACE_SECONDS + 1)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()

    def __exit__(self, *details: Any) -> None:
        self.stop()
        self.connection.close()
        super().__exit__(*details)


def _disown_children() -> None:
    for child in _children:
        child.connection.close()
        child.ask_to_stop()  # which only closes this copy of the lifeline
        child.returncode, child.inherited = 0, True
    if pools := sys.modules.get("joblib.externals.loky.reusable_executor"):
        vars(pools)["_executor"] = None  # joblib keeps its workers, and would wait for them


os.register_at_fork(after_in_child=_disown_children)


@cache
def parent() -> Connection:
    """In a child, its end of `Child.connection`."""
    return Connection(_inherited()[0])


@contextmanager
def ending_abruptly_with_parent() -> Iterator[None]:
    """In a child, for work that may hold the GIL for ever, and that needs no tidying.

    When the lifeline closes, Linux itself ends the child and its own children, by SIGIO.
    """
    lifeline = _inherited()[1]
    flags = fcntl.fcntl(lifeline, fcntl.F_GETFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, flags | os.O_ASYNC)
    try:
        yield
    finally:
        fcntl.fcntl(lifeline, fcntl.F_SETFL, flags)


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """A thread for the length of the block. `work` is to return once its event is set."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def free_address() -> str:
    return f"tcp://127.0.0.1:{free_port()}"


@cache
def _inherited() -> list[int]:
    """Taken off the command line, which users' code may parse."""
    descriptors = [int(number) for number in sys.argv[2:]]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def _be_a_child() -> None:
    name = sys.argv[1]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_end_with, args=(_inherited()[1],), daemon=True).start()
    try:
        arguments = parent().recv()
    except EOFError:
        return
    function: Callable[..., object] = pkgutil.resolve_name(name)
    function(*arguments)


def _end_with(lifeline: int) -> None:
    os.read(lifeline, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


@contextmanager
def sharing_a_core(process_ids: Sequence[int]) -> Iterator[None]:
    """Hold this thread to its present core, and move those processes there for good.

    They take turns, and waking each other across two cores costs far more.
    """
    if sys.platform != "linux" or not process_ids:
        yield
        return
    usual = os.sched_getaffinity(0)
    ours = usual & {_LIBC.sched_getcpu()} or usual  # it gives -1 where the system will not say
    try:
        os.sched_setaffinity(0, ours)
        for process_id in process_ids:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(process_id, ours)
        yield
    finally:
        os.sched_setaffinity(0, usual)
