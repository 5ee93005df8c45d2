"""Who takes part in a tournament, and under what name. Finding them runs none of their files.

Each thing directly in a class's folder or zip is one student's: a folder, a zip or a loose file.
It gives its entrants, or the reason that it has none. No student's files can stop the search.
"""

import ast
import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from uuid import UUID, uuid4
from zipfile import ZipFile

from arena.bots.files import data_files, is_bot
from arena.pilots.loading import BUILT_IN, Pilot, load_flyer
from learner.store.reader import CHAMPION
from protocol.bundles import Bundle, nodes_of, scratch_folder
from protocol.champions import MAX_FILE_BYTES
from protocol.plumbing.errors import InputError, printable

MAX_ENTRANTS = 200
MAX_FILES, MAX_MEGABYTES, MAX_NESTING = 10_000, 500, 3  # of one student's files and zips
CLASS_ZIP = 200_000, 4000  # the most files and MB
_NO_WORK = {"__MACOSX", "__pycache__", ".git", "site-packages", "node_modules", "palpilot-saved"}
_SIGNS = "pyvenv.cfg", "conda-meta", "tournament.lock"  # of a folder that is no student's work
_DEFINES_A_PILOT = re.compile(rb"^(?:\xef\xbb\xbf)?(?:def +)?(fly|policy) *[(=:]", re.MULTILINE)
_LENT = b"from arena.pilots.policy import lent\n"  # in the file that stands for a function
_IS_A_TEST = re.compile(rb"\b(unittest|pytest)\.main\(")
_NO_PART_OF_A_NAME = re.compile(r"_assignsubmission_[a-z]+_?|\.zip(?=/)")  # the first is Moodle's


@dataclass(frozen=True)
class Entrant:
    name: str
    source: str  # a built-in pilot's name, or an absolute path
    origin: str = ""  # the same as the user knows it, which may lead through a zip
    student: str = ""  # whose work it is, if it was found in a folder
    digest: str = ""  # of its file, with those that it draws on
    is_code: bool = False  # it brings a user's code
    is_bot: bool = False
    is_function: bool = False  # of the calling program, and so in no other process
    in_python: bool = False  # as a bot or a policy is
    home: Path = Path()  # where its code finds its data
    fault: str = ""  # why it cannot start a game; it then forfeits every game
    inputs: dict[str, str] = field(default_factory=dict, compare=False)  # read as it qualified
    number: int = 0  # by which a guard knows it
    entry: UUID = field(default_factory=uuid4)  # each tournament loads it anew


def find_entrants(given: Sequence[str]) -> tuple[list[Entrant], list[Entrant]]:
    """In the order of their names. Then a blank for each student who has none, with the reason."""
    entries: list[Entrant] = []
    paths = [Path(text).expanduser().absolute() for text in given]
    classes = [path for path in paths if path.is_dir() or path.suffix.lower() == ".zip"]
    for text, path in zip(given, paths, strict=True):
        if text.lower() in BUILT_IN:
            entries.append(Entrant("", text.lower(), text.lower()))
        elif path in classes:  # each of several may be one student's, so its name counts
            entries += _in_class(path, Path(path.name if classes[1:] else ""))
        else:
            if not path.is_file() or not Bundle.of(path).is_code:
                load_flyer(str(Path(text).expanduser()))  # a file that is named must load
            entries.append(_entrant(path, path, "", Path()))
    found = [entry for entry in entries if entry.source]
    blanks = [entry for entry in entries if not entry.source]
    if not 2 <= len(found) <= MAX_ENTRANTS:
        why = "".join(f". {blank.student} has none: {blank.fault}" for blank in blanks[:3])
        raise InputError(f"a tournament takes 2 to {MAX_ENTRANTS} entrants, not {len(found)}{why}")
    ((commonest, times),) = Counter(entrant.origin for entrant in found).most_common(1)
    if times > 1:
        raise InputError(f"{commonest} is entered twice")
    return sorted(_named(found), key=lambda entrant: entrant.name), blanks


def exceptions_of(pilot: Pilot) -> Counter[str]:
    """Those that a bot has raised in this process so far, by their lines."""
    return Counter(pilot.bot.exceptions if pilot.bot else ())


def format_1_data(entrant: Entrant) -> str:
    """The digest of a bot's or a policy's data by which release 0.2.0 named its games."""
    if not entrant.in_python:
        return ""
    data = hashlib.sha256()
    for file, path in sorted(data_files(Bundle.of(Path(entrant.source))).items()):
        data.update(b"%b\0%b\0" % (os.fsencode(file), path.read_bytes()))
    return data.hexdigest()


def _entrant(file: Path, origin: Path, student: str, within: Path) -> Entrant:
    """Its name is as yet its path within its class."""
    entrant = Entrant(str(within), str(file), str(origin), student)
    try:
        if not (bundle := Bundle.of(file)).is_code:
            load_flyer(str(file))
    except InputError as error:
        return replace(entrant, fault=str(error))
    bot, source = is_bot(bundle), bundle.files[bundle.path.name]
    in_python = bot or b"policy" in _DEFINES_A_PILOT.findall(source)
    entrant = replace(entrant, digest=bundle.digest, home=bundle.home, is_code=bundle.is_code)
    return replace(entrant, is_bot=bot, in_python=in_python, is_function=_LENT in source)


def _named(entrants: Sequence[Entrant]) -> Iterator[Entrant]:
    """Each with the shortest of its possible names that no other has."""
    choices = [[*map(_tidy, _possible_names(entrant))] for entrant in entrants]
    uses = Counter(name for names in choices for name in set(names))
    for number, (entrant, names) in enumerate(zip(entrants, choices, strict=True)):
        name = next((name for name in names if uses[name] == 1), ascii(entrant.origin))
        yield replace(entrant, name=name, number=number)


def _possible_names(entrant: Entrant) -> Iterator[str]:
    """Each has all of its path within its class, which says whose it is."""
    path = Path(entrant.origin)
    short = path.parent if path.name == CHAMPION else path.with_suffix("")
    least = max(len(Path(entrant.name).parts) - (path.name == CHAMPION), 1)
    for depth in range(least, min(len(short.parts), max(least, 3)) + 1):
        yield "/".join(short.parts[-depth:])
    yield entrant.name if entrant.student else path.name
    yield str(path)


def _tidy(name: str) -> str:
    return printable(_NO_PART_OF_A_NAME.sub("", unicodedata.normalize("NFC", name)), "?")


def _in_class(given: Path, prefix: Path) -> Iterator[Entrant]:
    top = root = given if given.is_dir() else _unpack(given, [*CLASS_ZIP])
    while len(entries := _entries(top)) == 1 and entries[0].is_dir():
        is_a_students = any(entries[0].glob("*.py")) or len(_entries(entries[0])) < 2
        if is_a_students and (top != root or root == given):
            break
        top = entries[0]  # a folder around the whole class, as a zip's only folder always is
    place, parts = given / top.relative_to(root), _parts([*filter(_can_enter, entries)])
    for entry in [entry for entry in entries if entry not in parts] or [top]:
        student = _tidy(str(prefix / entry.name))
        try:
            files = _able_files(entry, Path(entry.name), [MAX_FILES, MAX_MEGABYTES])
            yield from (_entrant(files[at], place / at, student, prefix / at) for at in files)
        except (InputError, OSError) as error:
            yield Entrant("", "", student=student, fault=_tidy(str(error)))


def _able_files(place: Path, name: Path, room: list[int], depth: int = 0) -> dict[Path, Path]:
    """By their paths in the class. A zip beside an entrant may be its data, and stays shut."""
    if len(found := list(islice(_files_below(place), MAX_FILES + 1))) > MAX_FILES:
        raise InputError(f"it holds over {MAX_FILES:,} files")
    files = {name / file.relative_to(place): file for file in found}
    parts = _parts(able := [*filter(_can_enter, found)])
    entered = {path: file for path, file in files.items() if file in able and file not in parts}
    held = ", ".join(sorted(str(path) for path in files)[:8]) or "no files"
    reason = f"no champion, and no .py file that starts a bot or defines fly or policy: {held}"
    for path in [] if entered else [path for path in files if path.suffix.lower() == ".zip"]:
        try:
            if depth == MAX_NESTING:
                raise InputError(f"{path} lies within {MAX_NESTING} other zips")
            entered |= _able_files(_unpack(files[path], room), path, room, depth + 1)
        except InputError as error:
            reason = str(error)
    if not entered:
        raise InputError(reason)
    return entered


def _files_below(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for entry in _entries(place) if place.is_dir() else ():
        if not (entry.is_dir() and entry.is_symlink()):
            yield from _files_below(entry)


def _entries(folder: Path) -> list[Path]:
    """A run's folder stands for its champion, and a study's for its champions."""
    if (folder / "study.json").is_file() and (folder / "champions").is_dir():
        folder /= "champions"
    if (folder / CHAMPION).is_file() and (folder / "run.sqlite").is_file():
        return [folder / CHAMPION]
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not entry.name.startswith(".") and entry.name not in _NO_WORK
        if not any(os.path.lexists(entry / sign) for sign in _SIGNS) or any(entry.glob("*.py"))
    ]


def _can_enter(file: Path) -> bool:
    """A faulty file is entered if it was meant to be, so that its student learns of the fault."""
    if file.suffix.lower() not in (".py", ".json") or not file.is_file():
        return False
    try:
        content = file.read_bytes() if file.stat().st_size <= MAX_FILE_BYTES else b""
        if file.suffix.lower() == ".json":
            return {"pilot", "genes"} <= dict(json.loads(content)).keys()
        bundle = Bundle.of(file)
    except (InputError, OSError):
        return file.suffix.lower() == ".py"
    except (ValueError, TypeError, RecursionError):
        return file.name == CHAMPION or b'"genes"' in content
    if not is_bot(bundle):
        return bool(_DEFINES_A_PILOT.search(bundle.files[file.name]))
    return _reaches_start(bundle) and not _IS_A_TEST.search(content)


def _reaches_start(bot: Bundle) -> bool:
    """Whether the script's own statements mention `start`, or a definition that leads to it."""
    if not (script := nodes_of(source := bot.files[bot.path.name])):
        return b"start" in source
    meanings: dict[str, list[ast.AST]] = {}
    for node in (node for source in bot.files.values() for node in nodes_of(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            meanings.setdefault(node.name, []).append(node)
    pending = [node for node in ast.iter_child_nodes(script[0]) if not hasattr(node, "name")]
    for node in (node for statement in pending for node in ast.walk(statement)):  # which grows
        if (name := getattr(node, "id", getattr(node, "attr", ""))) == "start":
            return True
        pending += meanings.pop(name, [])
    return False


def _parts(able: list[Path]) -> set[Path]:
    """The files that they draw on. A bot that starts is a program, whoever imports it."""
    parts: set[Path] = set()
    for file in able:
        with suppress(InputError):
            parts |= {file.parent / name for name in Bundle.of(file).files} - {file}
    return {part for part in parts if part not in able or not is_bot(Bundle.of(part))}


def _unpack(archive: Path, room: list[int]) -> Path:
    """`room` has the files and MB that may yet be unpacked, and is reduced."""
    (folder := Path(mkdtemp(dir=scratch_folder().name), archive.name)).mkdir()
    try:
        with ZipFile(archive) as packed:
            own = []
            for member in packed.infolist():
                name = member.filename.replace("\\", "/")  # as Windows may write it
                with suppress(UnicodeError):  # macOS writes UTF-8, and does not say so
                    name = name.encode("cp437").decode()
                if name.startswith("/") or ".." in name.split("/"):
                    raise InputError(f"the path {name} leaves it")
                member.filename = name
                own += [member] if _NO_WORK.isdisjoint(name.split("/")) else []
            left = room[0] - len(own), room[1] + sum(one.file_size for one in own) // -(10**6)
            if min(left) < 0:
                raise InputError(f"it holds over {room[0]:,} files or {room[1]:,} MB")
            room[:] = left
            packed.extractall(folder, own)
    except Exception as error:  # each way of packing has errors of its own
        raise InputError(f"{archive.name} cannot be unpacked: {error}") from None
    return folder
