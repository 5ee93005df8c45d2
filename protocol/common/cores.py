"""Keeping processes that take turns on one core. Waking each other across two costs far more."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_LIBC = ctypes.CDLL(None)


@contextmanager
def sharing_a_core(process_ids: Sequence[int]) -> Iterator[None]:
    """Hold this thread to its present core, and move those processes there for good."""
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
