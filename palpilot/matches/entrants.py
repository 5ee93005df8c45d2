"""Who takes part in a tournament, and under what name. Finding them runs none of their files."""

import ast
import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID, uuid4

import structlog

from arena.bots.files import data_files, is_bot
from arena.pilots.loading import BUILT_IN, Pilot, load_flyer
from learner.store.reader import CHAMPION
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError

MAX_ENTRANTS = 200
MAX_FILES = 10_000  # looked at, in one folder and those below it
_ENTRY_POINTS = {"fly", "policy"}  # a pilot file defines one of these functions


@dataclass(frozen=True)
class Entrant:
    name: str
    source: str  # a built-in pilot's name, or an absolute path
    digest: str = ""  # of its file, with those that it draws on
    is_bot: bool = False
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
    return sorted(map(_entrant, _names(sources), sources), key=lambda it: it.name)


def exceptions_of(pilot: Pilot) -> Counter[str]:
    """Those that a bot has raised in this process so far, by their lines."""
    return Counter(pilot.bot.exceptions if pilot.bot else ())


def _entrant(name: str, source: str) -> Entrant:
    if source in BUILT_IN:
        return Entrant(name, source)
    try:
        sources = Bundle.of(Path(source))
        return Entrant(name, source, sources.digest, is_bot(sources))
    except InputError as error:
        return Entrant(name, source, fault=str(error))


def format_1_data(entrant: Entrant) -> str:
    """The digest of a bot's or a policy's data by which release 0.2.0 named its games."""
    if not entrant.digest:
        return ""
    sources = Bundle.of(Path(entrant.source))
    is_policy = not entrant.source.lower().endswith(".json") and "policy" in _defined(sources)
    if not (entrant.is_bot or is_policy):
        return ""
    data = hashlib.sha256()
    for file, path in sorted(data_files(sources).items()):
        data.update(b"%b\0%b\0" % (os.fsencode(file), path.read_bytes()))
    return data.hexdigest()


def _in_folder(top: Path) -> list[Path]:
    files = []
    for count, file in enumerate(_files_below(top)):
        if count == MAX_FILES:
            raise InputError(f"{top} holds over {MAX_FILES:,} Python and JSON files")
        files.append(file)
    pilot_of = {it: _champions_pilot(it) for it in files if it.suffix.lower() == ".json"}
    evolved = {it.parent / pilot for it, pilot in pilot_of.items() if pilot}
    imported = {module for it in files if it not in pilot_of for module in _imported_by(it)}
    parts = evolved | imported
    files = [it for it in files if it not in parts]
    entered = [it for it in files if (pilot_of[it] if it in pilot_of else _may_fly(it))]
    if not entered:
        raise InputError(f"{top} holds no pilot, champion or bot")
    if others := [str(it.relative_to(top)) for it in files if it not in entered]:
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


def _imported_by(path: Path) -> list[Path]:
    try:
        return [path.parent / file for file in Bundle.of(path).files if file != path.name]
    except InputError:
        return []


def _may_fly(path: Path) -> bool:
    """False for a module that only helps others. A file that cannot be read is entered."""
    try:
        sources = Bundle.of(path)
        return is_bot(sources) or bool(_defined(sources))
    except InputError:
        return True


def _defined(sources: Bundle) -> set[str]:
    """The entry points that a Python file defines; all of them, if it cannot be parsed."""
    try:
        statements = ast.parse(sources.files[sources.path.name]).body
    except (SyntaxError, ValueError, RecursionError):
        return _ENTRY_POINTS
    names = {getattr(it, "name", "") for it in statements}
    names |= {getattr(name, "id", "") for it in statements for name in getattr(it, "targets", ())}
    return names & _ENTRY_POINTS


def _names(sources: Sequence[str]) -> list[str]:
    """For each, the shortest of its possible names that no other has."""
    choices = [list(_possible_names(source)) for source in sources]
    uses = Counter(name for names in choices for name in set(names))
    return [next((it for it in names if uses[it] == 1), names[-1]) for names in choices]


def _possible_names(source: str) -> Iterator[str]:
    path = Path("".join(char if char.isprintable() else "?" for char in source))
    short = path.parent if path.name == CHAMPION else path.with_suffix("")
    for depth in range(1, min(len(short.parts), 3) + 1):
        yield "/".join(short.parts[-depth:])
    yield path.name
    yield str(path)
