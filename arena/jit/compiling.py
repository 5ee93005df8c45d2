"""How kernels are compiled, and a cache of them that cannot go stale."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import structlog
from filelock import FileLock
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

INTERPRETED = bool(numba.config.DISABLE_JIT)

# Without numba's runtime, code that would allocate fails to compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile into each caller."""
    return cast(F, numba.njit(function, forceinline=True, **_OPTIONS))


def outer_kernel(function: F) -> F:
    """Paste into each caller before compiling, so that all below it is not optimised once more."""
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))


def rare_kernel(function: F) -> F:
    """Compile once and call, which keeps seldom-used code out of the frame loop."""
    return cast(F, numba.njit(function, **_OPTIONS))


def entry_kernel(function: F) -> F:
    """A kernel that Python calls. It is cached on disk with all that it calls."""
    return cached(rare_kernel(function))


def compiled(function: F) -> F:
    """Compile a function of a pilot. Indices are checked, so a slip cannot corrupt the game."""
    options = _OPTIONS | {"_nrt": True, "boundscheck": True, "forceinline": True}
    return cast(F, numba.njit(function, **options))


def cached(function: F, *also_depends_on: Path) -> F:
    if not INTERPRETED and (directory := cache_directory(*also_depends_on)):
        # numba reads the setting here and no later, so other code in this process keeps its own.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
        cast(Any, function).enable_caching()
        numba.config.CACHE_DIR = usual
    return function


@cache
def cache_directory(*more_folders: Path) -> Path | None:
    """A directory named for all kernel sources, or None where it cannot be written.

    numba itself would notice an edit only to the file of the function that it cached.
    """
    digest, package = hashlib.sha256(), Path(__file__).parents[1]
    folders = [package / name for name in ("", "jit", "maps", "physics", "senses", "game")]
    for folder in (*folders, *more_folders):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    directory = Path(numba.config.CACHE_DIR or home, "palpilot", digest.hexdigest()[:16])
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else None


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, what: str) -> None:
        self._unannounced = [what]

    def on_start(self, _: object) -> None:
        if self._unannounced:
            structlog.get_logger().info("compiling", what=self._unannounced.pop())

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def compiling(what: str) -> Iterator[None]:
    """Log it if the block compiles anything. Processes that start together compile only once."""
    directory = cache_directory()
    with (
        FileLock(directory / "lock") if directory else nullcontext(),
        event.install_listener("numba:compile", _Announcer(what)),
    ):
        yield
