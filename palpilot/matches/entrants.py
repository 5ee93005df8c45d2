"""Who takes part in a tournament, and under what name. Finding them runs none of their files."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from uuid import UUID, uuid4

import structlog

from arena.bots.files import data_files, is_bot, top_level_names
from arena.pilots.loading import BUILT_IN, Pilot, load_flyer
from learner.store.reader import CHAMPION
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError, printable

MAX_ENTRANTS = 200
MAX_FILES = 10_000  # looked at, in one folder and those below it
_ENTRY_POINTS = frozenset({"fly", "policy"})  # a pilot file defines one of these functions


@dataclass(frozen=True)
class Entrant:
    name: str
    source: str  # a built-in pilot's name, or an absolute path
    digest: str = ""  # of its file, with those that it draws on
    is_bot: bool = False
    entry_points: frozenset[str] = frozenset()  # all of them, if its file cannot be parsed
    home: Path = Path()  # where its code finds its data
    fault: str = ""  # why it cannot start a game; it then forfeits every game
    entry: UUID = field(default_factory=uuid4, compare=False)  # each tournament loads it anew


def find_entrants(given: Sequence[str]) -> list[Entrant]:
    """In the order of their names.

    A file that is named must load. One that is found in a folder forfeits if it does not, so that
    one student's mistake does not stop a class.
    """
    sources: list[str] = []
    for text in given:
        path = Path(text).expanduser()
        if text.lower() in BUILT_IN:
            sources.append(text.lower())
        elif path.is_dir():
            sources += [str(file.absolute()) for file in _in_folder(path)]
        else:
            load_flyer(str(path))
            sources.append(str(path.absolute()))
    if not 2 <= len(sources) <= MAX_ENTRANTS:
        raise InputError(f"a tournament takes 2 to {MAX_ENTRANTS} entrants, not {len(sources)}")
    ((commonest, times),) = Counter(sources).most_common(1)
    if times > 1:
        raise InputError(f"{commonest} is entered twice")
    return sorted(map(_entrant, _names(sources), sources), key=lambda entrant: entrant.name)


def exceptions_of(pilot: Pilot) -> Counter[str]:
    """Those that a bot has raised in this process so far, by their lines."""
    return Counter(pilot.bot.exceptions if pilot.bot else ())


def format_1_data(entrant: Entrant) -> str:
    """The digest of a bot's or a policy's data by which release 0.2.0 named its games."""
    if not (entrant.is_bot or "policy" in entrant.entry_points):
        return ""
    data = hashlib.sha256()
    for file, path in sorted(data_files(Bundle.of(Path(entrant.source))).items()):
        data.update(b"%b\0%b\0" % (os.fsencode(file), path.read_bytes()))
    return data.hexdigest()


def _entrant(name: str, source: str) -> Entrant:
    if source in BUILT_IN:
        return Entrant(name, source)
    try:
        bundle = Bundle.of(Path(source))
    except InputError as error:
        return Entrant(name, source, fault=str(error))
    defined = top_level_names(bundle) if source.lower().endswith(".py") else set()
    entry_points = _ENTRY_POINTS if defined is None else _ENTRY_POINTS & defined
    return Entrant(name, source, bundle.digest, is_bot(bundle), entry_points, bundle.home)


def _in_folder(top: Path) -> list[Path]:
    """A file that cannot be read is entered, and one that is a part of another is not."""
    if len(files := list(islice(_files_below(top), MAX_FILES + 1))) > MAX_FILES:
        raise InputError(f"{top} holds over {MAX_FILES:,} Python and JSON files")
    parts, able = set(), set()
    for file in files:
        if file.suffix.lower() == ".json":
            if pilot := _champions_pilot(file):
                parts.add(file.parent / pilot)
                able.add(file)
            continue
        if (entrant := _entrant("", str(file))).fault or entrant.is_bot or entrant.entry_points:
            able.add(file)
        if not entrant.fault:
            parts |= {file.parent / name for name in Bundle.of(file).files} - {file}
    if not (entered := [file for file in files if file in able and file not in parts]):
        raise InputError(f"{top} holds no pilot, champion or bot")
    if others := [str(file.relative_to(top)) for file in sorted({*files} - able - parts)]:
        reason = "they are not pilots, champions or bots"
        structlog.get_logger().info("files_left_out", folder=str(top), files=others, reason=reason)
    return entered


def _files_below(folder: Path) -> Iterator[Path]:
    """A run's folder stands for its champion, and a study's for its champions."""
    if (folder / "study.json").is_file() and (folder / "champions").is_dir():
        folder /= "champions"
    if (folder / CHAMPION).is_file() and (folder / "run.sqlite").is_file():
        yield folder / CHAMPION
        return
    for path in sorted(folder.iterdir()):
        is_games = path.name == "matchups" and (folder / "tournament.lock").exists()
        if is_games or path.name.startswith((".", "__")):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_below(path)
        elif path.is_file() and path.suffix.lower() in (".py", ".json"):
            yield path


def _champions_pilot(path: Path) -> str | None:
    """None if this is some other JSON file."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return "unreadable"  # it may be a damaged champion, which its forfeit will show
    is_champion = isinstance(content, dict) and {"pilot", "genes"} <= content.keys()
    return str(content["pilot"]) if is_champion else None


def _names(sources: Sequence[str]) -> list[str]:
    """For each, the shortest of its possible names that no other has."""
    choices = [list(_possible_names(source)) for source in sources]
    uses = Counter(name for names in choices for name in set(names))
    return [next((name for name in names if uses[name] == 1), names[-1]) for names in choices]


def _possible_names(source: str) -> Iterator[str]:
    path = Path(printable(source, "?"))
    short = path.parent if path.name == CHAMPION else path.with_suffix("")
    for depth in range(1, min(len(short.parts), 3) + 1):
        yield "/".join(short.parts[-depth:])
    yield path.name
    yield str(path)
