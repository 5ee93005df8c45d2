"""Each connection is an open file, and a process usually starts with leave for only 1,024."""

import errno
import os
import resource
import socket
import time
from collections.abc import Callable, Container
from contextlib import suppress
from typing import TypeVar

SPARE_FILES = 100  # for all that is not a connection
FREE_FILES = 40  # of those, which no connection may keep
TRIES, SECONDS_BETWEEN_TRIES = 600, 0.1

_Result = TypeVar("_Result")


def allow_connections(wanted: int, files_each: int = 1) -> int:
    """Raise this process's limit as far as is needed and allowed. Returns how many then fit."""
    needed = wanted * files_each + SPARE_FILES
    limit, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if ceiling == resource.RLIM_INFINITY else min(needed, ceiling)
    if limit != resource.RLIM_INFINITY and limit < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    return max(0, allowed - SPARE_FILES) // files_each


def hang_up_on_excess(ports: Container[int]) -> bool:
    """End the connections to these ports that hold the last files. Says whether there were any.

    ZeroMQ accepts all who come, and has no limit to set. A new file takes the lowest free number,
    so the highest numbers are in use only when the limit is near.
    """
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError):
        os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
        if limit == resource.RLIM_INFINITY or lowest_free < limit - FREE_FILES:
            return False
    found = False
    for number in range(limit - FREE_FILES, limit):
        with suppress(OSError):  # it is closed, or no socket
            connection = socket.socket(fileno=number)
            try:
                if connection.family != socket.AF_UNIX and connection.getsockname()[1] in ports:
                    connection.shutdown(socket.SHUT_RDWR)
                    found = True
            finally:
                connection.detach()  # ZeroMQ closes it
    return found


def outlasting_a_burst(work: Callable[[], _Result]) -> _Result:
    """Do work that may be repeated, and again if connections took every file for a moment."""
    for _ in range(TRIES):
        try:
            return work()
        except Exception as error:  # an import or a reader gives the cause in its own error
            if os.strerror(errno.EMFILE) not in str(error):
                raise
        time.sleep(SECONDS_BETWEEN_TRIES)
    return work()
