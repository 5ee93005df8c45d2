"""The files that a user's code reads as it runs, so that a result is reused only while they stand.

An audit hook sees each file that Python opens, imports or lists, and credits it to the nearest
frame of a user's code. A file that was looked for and not found counts too. Installed libraries,
caches and devices do not, and nor does a file that the code writes.

Each is noted with a digest of what it first held. Its name is relative to the user's folder if it
lies there, so that the folder may move, and begins with "./" if it follows the working folder.
They are kept in journals: files to which any process may add a line for each input.
"""

import fnmatch
import glob
import hashlib
import json
import math
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from protocol.plumbing.processes import PACKAGE_ROOT, PACKAGES

Seen = dict[str, str]  # the digests of files, by name

ABSENT, WRITTEN = "", "written"  # in the place of a digest
MAX_TRACES = 10_000  # of absent and written files, since code may name a new one in each trial
OWNER = "__inputs__"  # among the builtins of a user's modules

_LISTING = "/\0"  # between a folder and the pattern that was sought in it
_SETTLED_SECONDS = 2  # after which a further write would show in a file's times
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_EVENTS = {"open", "os.rename", "os.remove", "os.listdir", "os.walk", "glob.glob/2"}
_EVENTS |= {"pathlib.Path.glob", "pathlib.Path.rglob"}
_IMPORTERS = ("importlib", "_frozen_importlib", "zipimport")
_NO_INPUTS = tuple(
    f"{folder}/"
    for folder in (
        *("/dev", "/proc", "/sys", sysconfig.get_path("stdlib")),
        Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser(),
        *(PACKAGE_ROOT / package for package in PACKAGES),
    )
)
_NO_INPUTS_WITH = ("/site-packages/", "/dist-packages/", "/__pycache__/", "/.inputs-")

_importers: dict[str, list["Inputs"]] = {}  # of each module from outside the users' own folders
_whole_process: list["Inputs"] = []
_in_hook = threading.local()
_plain_stat = os.stat


@dataclass(eq=False)
class Inputs:
    """Those of one user's file."""

    home: Path  # its folder
    code: frozenset[str] = frozenset()  # files that its digest covers already
    seen: Seen = field(default_factory=dict)
    journal: Path | None = None
    sandbox: Path | None = None  # which holds copies, in the place of the home's parent
    sensing: bool = False  # what is read now is a measurement
    outputs_since: float = math.inf  # a file that changed after this time is the code's own work

    def own_this_process(self) -> None:
        """In a child that runs nothing else. All that it reads then counts."""
        _whole_process.append(self)
        _add_hook()
        os.stat = _stat

    def add(self, seen: Mapping[str, str]) -> None:
        """What this process or a child has seen. A file's first digest stands."""
        for name, digest in seen.items():
            if name not in self.seen or digest == WRITTEN != self.seen[name]:
                self.seen[name] = digest
                if self.journal and self.journal.is_file():
                    with suppress(OSError), self.journal.open("a") as file:  # it may be read-only
                        file.write(f"\n{json.dumps([name, digest])}")

    def add_lines(self, journal: bytes) -> None:
        for line in journal.splitlines():
            with suppress(ValueError):  # a power cut may have left half of one
                self.add(dict([json.loads(line)]))

    def locate(self, name: str) -> str:
        return name if name.startswith(("/", "./")) else f"{self.home}/{name}"

    def changed(self) -> dict[str, str]:
        """The paths of those that are no longer as they were seen, by name."""
        seen, changed = dict(self.seen), {}  # another thread may add to ours
        written = [self.locate(name) for name, digest in seen.items() if digest == WRITTEN]
        for name, digest in seen.items():
            if digest != WRITTEN and digest_of(self.locate(name)) != digest:
                path = self.locate(name).replace("\0", "")
                if not ("\0" in name and fnmatch.filter(written, path)):  # it lists its outputs
                    changed[name] = os.path.normpath(path)
        return changed

    def note(self, path: str, written: bool = False) -> None:
        full = os.path.abspath(path)  # noqa: PTH100 (a link is followed anew at each check)
        if self.sandbox and Path(full).is_relative_to(self.sandbox):
            full = path = str(self.home.parent / Path(full).relative_to(self.sandbox))
            if written and not Path(full).is_file():
                return
            written = False  # the original stays as it was, and the copy may be read too
        if full in self.code or not _may_be_input(full) or (self.sensing and not written):
            return
        name = full.removeprefix(f"{self.home}/")
        if not path.startswith("/") and not Path.cwd().is_relative_to(self.home):
            name = f"./{path}"
        if name in self.seen and (not written or self.seen[name] == WRITTEN):
            return
        with suppress(OSError, ValueError):
            written |= Path(full).stat().st_ctime > self.outputs_since
        digest = WRITTEN if written else digest_of(full)
        if name in self.seen or digest not in (ABSENT, WRITTEN) or len(self.seen) < MAX_TRACES:
            self.add({name: digest})

    def note_module(self, file: str) -> None:
        """A module is run once in a process, so it brings along what its first importer saw."""
        if _may_be_input(file) and self not in (importers := _importers.setdefault(file, [])):
            self.note(file)
            for first in importers[:1]:
                for name, digest in list(first.seen.items()):
                    self.note(first.locate(name), digest == WRITTEN)
            importers.append(self)

    def forget_modules(self) -> None:
        """Those from outside the user's folder, so that the next import runs them again."""
        files = {file for file, importers in _importers.items() if self in importers}
        for name, module in list(sys.modules.items()) if files else ():
            if getattr(module, "__dict__", {}).get("__file__") in files:
                del sys.modules[name]
        for file in files:
            del _importers[file]


@contextmanager
def observing() -> Iterator[None]:
    """While a user's file loads. The hook stays afterwards, but `os.stat` is Python's own again."""
    _add_hook()
    usual, os.stat = os.stat, _stat
    try:
        yield
    finally:
        os.stat = usual


def digest_of(path: str) -> str:
    folder, is_listing, pattern = path.partition(_LISTING)
    if is_listing:
        names = glob.glob(pattern, root_dir=folder or "/", recursive=True)  # noqa: PTH207
        files = sorted(name for name in names if Path(folder, name).is_file())
        return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            status = Path(path).stat()
            settled = time.time() - status.st_ctime > _SETTLED_SECONDS
            stamp = status.st_ino, status.st_size, status.st_ctime_ns
            return _hashed(path, stamp if settled else object())
    return ABSENT


@lru_cache(1 << 16)
def _hashed(path: str, stamp: object) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _may_be_input(path: str) -> bool:
    return not path.startswith(_NO_INPUTS) and not any(part in path for part in _NO_INPUTS_WITH)


@cache
def _add_hook() -> None:
    sys.addaudithook(_hook)
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        abilities.add(_stat)


def _stat(path: Any, **options: Any) -> os.stat_result:
    """Python raises no event for `stat`, which is how code asks whether a file exists."""
    try:
        return _plain_stat(path, **options)
    except FileNotFoundError:
        _hook("open", (path, "r", os.O_RDONLY))
        raise


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or getattr(_in_hook, "busy", False):
        return
    _in_hook.busy = True
    try:
        # A descriptor names no file, and a bad path is for the call itself to refuse.
        with suppress(TypeError, ValueError, OSError):
            caller = sys._getframe(1)
            for inputs in _owners(caller):
                _credit(inputs, event, arguments, str(caller.f_globals.get("__name__")))
    finally:
        _in_hook.busy = False


def _owners(frame: FrameType | None) -> list[Inputs]:
    while frame:
        if own := frame.f_builtins.get(OWNER):
            return [own]
        if importers := _importers.get(frame.f_code.co_filename):
            return list(importers)
        frame = frame.f_back
    return _whole_process


def _credit(inputs: Inputs, event: str, arguments: tuple[Any, ...], caller: str) -> None:
    path = os.fsdecode("." if arguments[0] is None else arguments[0])
    importing = caller.startswith(_IMPORTERS)
    match event:
        case "open" if importing and path.endswith((".py", ".pyc")):
            inputs.note_module(source_from_cache(path) if path.endswith(".pyc") else path)
        case "open" if caller not in ("tokenize", "linecache"):  # which read for a traceback
            inputs.note(path, written=bool(arguments[2] & _WRITING))
        case "os.rename" | "os.remove" if arguments[-1] == -1:  # not within an open folder
            inputs.note(os.fsdecode(arguments[1]) if event == "os.rename" else path, written=True)
        case "os.listdir" if not importing:
            inputs.note(f"{path}{_LISTING}*")
        case "os.walk":
            inputs.note(f"{path}{_LISTING}**")
        case "pathlib.Path.glob" | "pathlib.Path.rglob":
            inputs.note(f"{path}{_LISTING}{'**/' * event.endswith('rglob')}{arguments[1]}")
        case "glob.glob/2":
            pattern = Path(os.fsdecode(arguments[2] or "."), path)
            folder = next(parent for parent in pattern.parents if not glob.has_magic(str(parent)))
            inputs.note(f"{folder}{_LISTING}{pattern.relative_to(folder)}")
