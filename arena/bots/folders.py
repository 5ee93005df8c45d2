"""The folder that a bot is given for one game: it looks like its own, and the originals are safe.

Copying all of a student's folder could take minutes. So links stand for its files, and only the
code, the data that it names and the nearest small files are copied. In the bot's process, a hook
turns a link into a copy just before Python would write through it. When the game is over, each
file that is new or changed is one that the bot saved.
"""

import os
import shutil
import stat
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

SAVED = "palpilot-saved"  # in the working folder; no bot sees it, so that seeds repeat
UNSEEN = SAVED, "__pycache__"
COPIED_ENTRIES, COPIED_BYTES = 100, 10_000_000  # beyond those that the code names
MAX_ENTRIES, MAX_ENTRIES_ABOVE = 10_000, 200  # that a bot sees, beyond those that it names

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Python's audit events that change or enter a thing, and those that change its folder.
_ON_ITSELF = {"os.truncate", "os.chmod", "os.utime", "sqlite3.connect"}
_ON_ITSELF |= {"os.chdir", "os.scandir", "os.rmdir", "shutil.rmtree"}
_ON_ITS_FOLDER = {"os.remove": 1, "os.mkdir": 1, "os.rename": 2, "os.link": 2, "os.symlink": 2}


def lay_out(folder: Path, home: Path, code: Mapping[str, bytes], named: Mapping[str, Path]) -> None:
    """`folder` is to stand for `home`, and the empty one above it for the one above that."""
    inner = {parent for name in (*code, *named) for parent in Path(name).parents} - {Path("..")}
    for way in inner:
        (folder / way).mkdir(parents=True, exist_ok=True)
    for name, content in code.items():
        (folder / name).write_bytes(content)
    for name, original in named.items():
        _copy(original, folder / name)
    _link(folder.parent, home.parent, MAX_ENTRIES_ABOVE)
    linked = [_link(folder / way, home / way, MAX_ENTRIES) for way in sorted(inner)]
    places, entries, room = deque(linked[0]), COPIED_ENTRIES, COPIED_BYTES
    while places and entries:
        place, original = places.popleft()
        with suppress(OSError):  # the bot will say if it needed it
            is_tool = place.name.startswith(".") or (original / "pyvenv.cfg").exists()
            if original.is_file() and (size := original.stat().st_size) <= room:
                _make_own(place, folder)
                entries, room = entries - 1, room - size
            elif not is_tool and original.is_dir() and len(_names(original, entries)) < entries:
                _make_own(place, folder)
                places += _link(place, original)
                entries -= 1


def stamps(folder: Path) -> set[tuple[Path, int, int]]:
    """Each true file in it, with what a write would change."""
    paths = (Path(inner, name) for inner, _, names in os.walk(folder) for name in names)
    files = ((path, status) for path in paths if stat.S_ISREG((status := path.lstat()).st_mode))
    return {(path, status.st_size, status.st_mtime_ns) for path, status in files}


def copy_before_writing(root: Path, event: str, arguments: tuple[Any, ...]) -> None:
    """The hook. It cannot see a C library or another program write."""
    flags = arguments[2] if event == "open" else 0
    if event not in _ON_ITSELF and event not in _ON_ITS_FOLDER and not flags & _WRITING:
        return
    with suppress(TypeError, ValueError):  # a descriptor, or a path that the call will refuse
        for name in arguments[: _ON_ITS_FOLDER.get(event, 1)]:
            path = Path(os.fsdecode(name or "."))
            last = path.parent if event in _ON_ITS_FOLDER else path
            for place in (*reversed(last.parents), last):
                _make_own(place, root, emptied=bool(flags & os.O_TRUNC))
        if event == "os.scandir" and path.resolve().is_relative_to(root):
            for folder in filter(Path.is_dir, path.iterdir()):  # a walk would pass a link by
                _make_own(folder, root)


def _make_own(place: Path, root: Path, emptied: bool = False) -> None:
    """Replaces a link out of the root: a file's by a copy, and a folder's by a folder of links."""
    inside = place.is_symlink() and place.parent.resolve().is_relative_to(root)
    if inside and not (original := place.resolve()).is_relative_to(root):
        if original.is_dir():
            place.unlink()
            place.mkdir()
            _link(place, original)
        elif original.is_file():
            place.unlink()
            place.touch() if emptied else _copy(original, place)


def _link(folder: Path, original: Path, most: int | None = None) -> list[tuple[Path, Path]]:
    """Gives the folder a link for each entry that it lacks. Returns all, with their originals."""
    pairs = [(folder / name, original / name) for name in _names(original, most)]
    for place, target in pairs:
        with suppress(FileExistsError):
            place.symlink_to(target)
    return pairs


def _names(folder: Path, most: int | None = None) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entry.name for entry in islice(entries, most) if entry.name not in UNSEEN)
    return []


def _copy(original: Path, place: Path) -> None:
    """With its times, by which a bot may choose the newest, and writable even if it was not."""
    with suppress(FileNotFoundError, PermissionError):
        shutil.copy2(original, place)
        place.chmod(place.stat().st_mode | stat.S_IWUSR)
