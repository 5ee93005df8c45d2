"""How kernels are compiled, and a cache of them that cannot go stale or be damaged.

A kernel is a function that numba compiles, and its decorator says how it joins its callers. The
cache's folder is named for the arena's sources. Processes take turns to fill it, under a lock.
"""

import gc
import hashlib
import io
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock, Timeout
from numba.core import caching, event
from numba.extending import models, register_model, typeof_impl

from arena.logs import log_once

F = TypeVar("F", bound=Callable[..., Any])

INTERPRETED = bool(numba.config.DISABLE_JIT)

# Without numba's runtime, code that would allocate fails to compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

THE_ARENA = "the arena; only the first game that needs a part of it does"  # for `compiling`

_BEAT_SECONDS = 0.25  # at which a process that holds a compile's lock shows that it runs
_PATIENCE_SECONDS = 4.0  # without a beat, after which the others compile for themselves
_stalled: set[Path] = set()  # locks that are not worth waiting for again


class _InnerKernel(partial[Any]):
    """Kernels call it with no wrapper for Python, which would take as long again to compile.

    A call from Python, as in a test, compiles a second copy that has one.
    """

    py_func: Callable[..., Any]
    for_kernels: Any


class _InnerKernelType(numba.types.Dispatcher):  # type: ignore[misc]
    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        """numba would compile it anew for each constant that it is given."""
        plain = numba.types.unliteral
        named = {name: plain(kind) for name, kind in dict(keywords).items()}
        return super().get_call_type(context, tuple(map(plain, arguments)), named)


register_model(_InnerKernelType)(models.OpaqueModel)
typeof_impl.register(_InnerKernel)(lambda inner, _: _InnerKernelType(inner.for_kernels))


def rare_kernel(function: F, **options: Any) -> F:
    """Compile once and call, which keeps seldom-used code out of the frame loop."""
    if INTERPRETED:
        return function
    inner = _InnerKernel(numba.njit(function, **_OPTIONS))
    inner.py_func = function
    inner.for_kernels = numba.njit(function, no_cpython_wrapper=True, **options, **_OPTIONS)
    return cast(F, update_wrapper(inner, function))


def kernel(function: F) -> F:
    """Compile into each caller."""
    return rare_kernel(function, forceinline=True)


def outer_kernel(function: F) -> F:
    """Paste into each caller before compiling, so that all below it is not optimised once more."""
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))


def entry_kernel(function: F, *also_depends_on: Path | str, **options: Any) -> F:
    """A kernel that Python calls. It is cached on disk with all that it calls."""
    return cached(cast(F, numba.njit(function, **options, **_OPTIONS)), *also_depends_on)


def compiled_for(function: F, examples: tuple[object, ...], *also_depends_on: Path) -> F:
    """An entry kernel for arguments like these. It checks no types, which would cost too much."""
    if INTERPRETED:
        return function
    dispatcher: Any = entry_kernel(function, *also_depends_on)
    return cast(F, dispatcher.compile(tuple(map(numba.typeof, examples))))


def compiled(function: F) -> F:
    """Compile a function of a pilot. Indices are checked, so a slip cannot corrupt the game."""
    options = _OPTIONS | {"_nrt": True, "boundscheck": True, "forceinline": True}
    return cast(F, numba.njit(function, **options))


def cached(function: F, *also_depends_on: Path | str) -> F:
    """Keep its code on disk. It may depend on further folders of sources, or on a digest."""
    if not INTERPRETED and (directory := cache_directory(*also_depends_on)):
        # numba reads the setting here and no later, so other code in this process keeps its own.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
        cast(Any, function).enable_caching()
        numba.config.CACHE_DIR = usual
        cast(Any, function)._cache._cache_file.__class__ = _CheckedFiles
    return function


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Each file ends in a checksum, which pickle passes over. A damaged one counts as missing."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + _checksum(content.getvalue()))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)  # from 1, or four zeros would pass as whole


def _is_whole(path: str) -> bool:
    with suppress(OSError):
        content = Path(path).read_bytes()
        return content[-4:] == _checksum(content[:-4])
    return False


@cache
def cache_directory(*more: Path | str) -> Path | None:
    """A directory named for all kernel sources, or None where it cannot be written.

    numba itself would notice an edit only to the file of the function that it cached.
    """
    package = Path(__file__).parents[1]
    parts = [*map(package.joinpath, ("jit", "maps", "physics", "senses", "game")), *more]
    digests = [_digest(part, "**/*.py") if isinstance(part, Path) else part for part in parts]
    name = hashlib.sha256(" ".join([_digest(package, "*.py"), *digests]).encode()).hexdigest()
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    directory = Path(numba.config.CACHE_DIR or home, "palpilot", name[:16])
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else None


@cache
def _digest(folder: Path, pattern: str) -> str:
    sources = sorted(folder.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, what: str) -> None:
        self._what = what

    def on_start(self, _: object) -> None:
        log_once("info", "compiling", what=self._what)

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def compiling(what: str) -> Iterator[None]:
    """Log it if the block compiles anything. Processes that start together compile only once."""
    directory, name = cache_directory(), hashlib.sha256(what.encode()).hexdigest()[:16]
    with (
        _taking_turns(directory / f"{name}.lock") if directory else nullcontext(),
        event.install_listener("numba:compile", _Announcer(what)),
        _without_collection(),
    ):
        yield


@contextmanager
def _without_collection() -> Iterator[None]:
    """numba makes millions of objects that live on, and searching them for garbage is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():  # this counts them all as old, and so seldom searched
                gc.freeze()
                gc.unfreeze()
            gc.enable()


@contextmanager
def _taking_turns(path: Path) -> Iterator[None]:
    """Wait for whoever holds the lock, unless it is suspended. The lock only saves work."""
    lock = FileLock(path, is_singleton=True)  # so that a thread may take it twice
    beat, done = path.with_suffix(".beat"), threading.Event()

    def show_life() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(OSError):
                beat.touch()

    held, last_beat, heard_at = False, None, time.monotonic()
    while not held and path not in _stalled:
        try:
            held = bool(lock.acquire(timeout=_BEAT_SECONDS))
        except Timeout:
            if beat.exists() and (newest := beat.stat().st_mtime_ns) != last_beat:
                last_beat, heard_at = newest, time.monotonic()
            if time.monotonic() - heard_at > _PATIENCE_SECONDS:
                _stalled.add(path)
    if held:
        threading.Thread(target=show_life, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        if held:
            lock.release()
