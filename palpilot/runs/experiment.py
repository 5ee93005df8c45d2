"""A run is one experiment: what a start is given, set against what the run's directory keeps.

Settings are resolved here, once. Files are compared by content and never by path.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import structlog

from arena.bots.marks import evolved_in
from learner.store.reader import History
from palpilot.settings import Scope, Settings, Tree, flatten, merge, validated
from palpilot.settings.files import (
    changed_data,
    is_path,
    keep_files,
    keeps_ace1,
    kept_digest,
    locate_files,
    map_files,
    may_name_a_file,
    with_ace1,
)
from palpilot.tasks.base import load_task, with_task_defaults
from protocol.bundles import ARGUMENTS, Bundle, fingerprint, split_arguments
from protocol.plumbing.errors import InputError

log = structlog.get_logger()


@dataclass(frozen=True)
class ResolvedRun:
    settings: Settings
    directory: Path
    with_agents: bool = False  # whether the live conditions are this process's to decide
    change: str | None = None  # what was accepted
    others_part: Tree = field(default_factory=dict)  # kept for a later `run`, and unused now
    seconds_learnt: float = 0.0

    def keep(self) -> tuple[Tree, Settings]:
        """Copy the files in. Returns the record to store, and settings that name the copies."""
        keys = (Scope.EXPERIMENT if self.with_agents else Scope.LEARNING).keys
        if self.settings.anytime:  # unless it was given a number, the learner plays as many as fit
            keys = keys - ({"closing_trials"} - self.settings.model_fields_set)
        record = keep_files(self.settings.model_dump(mode="json", include=keys), self.directory)
        record["preset"] = self.settings.preset
        located = locate_files(record, self.directory)
        main = located["task"] or located["pilot"]
        if is_path(main) and self.directory / Path(main).name != evolved_in(self.directory):
            Bundle.of(Path(main)).copy_to(self.directory)  # champion.json looks beside itself
        return self.others_part | record, validated(self.settings.given() | located)


class _Difference(NamedTuple):
    refusal: str
    record: str  # of it, once it is accepted
    acceptable: bool


def resolve_run(given: Settings, directory: Path, with_agents: bool = False) -> ResolvedRun:
    """A new run, or the stored one if nothing that was given contradicts it."""
    asked = _with_one_end(given.given())
    if (history := History.read(directory)) is None:
        run = ResolvedRun(validated(asked).with_presets(), directory, with_agents)
    else:
        with history:
            run = _resumed(asked, history, directory, with_agents)
    run = replace(run, settings=with_task_defaults(run.settings))
    if with_agents:
        run.settings.check_schedule()
    return run


def _with_one_end(asked: Tree) -> Tree:
    """A limit in minutes lifts the one in generations, and the reverse, unless both are given."""
    if asked.get("minutes"):
        return {"generations": 0} | asked
    return {"minutes": None} | asked if "generations" in asked else asked


def stored_settings(history: History, directory: Path) -> Tree:
    """A run's settings, naming the copies of the user's files that its directory keeps."""
    stored = locate_files(history.settings, directory)
    for key in ("pilot", "task"):  # format 1 kept this one file, beside the champion
        if history.job.fingerprint and stored[key] == history.job.pilot:
            stored[key] = str(directory.resolve() / Path(history.job.pilot).name)
    return with_ace1(stored) if history.stored_format < 3 else stored


def without_defaults(tree: Tree, keys: Iterable[str]) -> Tree:
    """These settings, less any of these dotted keys whose value would hold if it were not given."""
    given = flatten(tree)
    if not (doubtful := [key for key in keys if given.get(key) is not None]):
        return tree
    settings = validated(tree)
    usual: Tree = {"round_size": settings.population}
    if settings.pilot.lower() == "net":
        from arena.pilots.loading import USUAL_HIDDEN  # slow to import, and a task needs neither
        from palpilot.tasks.xpilot.imitation import USUAL_TEACHER

        usual |= {"hidden": USUAL_HIDDEN, "imitate": USUAL_TEACHER}
    for side in {key.partition(".")[0] for key in doubtful} & {"sim", "live"}:
        conditions = load_task(settings).usual_conditions(side)
        usual |= {f"{side}.{name}": value for name, value in conditions.items()}
    idle = [key for key in doubtful if _same(usual.get(key), given[key], not settings.task)]
    return merge({key: value for key, value in given.items() if key not in idle})


def _resumed(asked: Tree, history: History, directory: Path, with_agents: bool) -> ResolvedRun:
    stored, kept = stored_settings(history, directory), history.settings
    if keeps_ace1(directory, history.stored_format < 3 and with_ace1(kept) != kept):
        asked, kept = with_ace1(asked), with_ace1(kept)
    unused = set() if with_agents else Scope.LIVE.keys
    others = {key: value for key, value in kept.items() if key in unused}
    keys = {*Scope.LEARNING.keys - {"closing_trials"}, *(stored.keys() - others.keys())}
    complete = validated(stored).model_dump(mode="json", include=keys)
    stored = {"preset": stored.get("preset", "paper")} | complete
    if with_agents and "live" not in stored:
        log.warning("live_conditions_unknown", using=asked.get("live", {}))
    accepting = asked.get("accept_changes", False)
    latest = map_files(stored, lambda copy: _latest(copy, accepting))
    wanted = merge(latest, _edited_in_place(stored, directory), asked)
    before = flatten(stored)
    unset = [key for key in flatten(asked) if before.get(key) is None]
    wanted = without_defaults(wanted, unset)
    differences = list(_differences(stored, wanted, history))
    for words, _, acceptable in differences:
        if not (acceptable and accepting):
            remedy = "add --accept-changes to go on with the change, or " if acceptable else ""
            raise InputError(
                f"{directory} holds a different run: {words}; {remedy}start a new run with --dir"
            )
    change = "; ".join(difference.record for difference in differences) or None
    settings = validated(wanted if change else _as_stored(wanted, stored))
    _check_extent(settings, history, directory)
    return ResolvedRun(settings, directory, with_agents, change, others, history.progress.seconds)


def _as_stored(wanted: Tree, stored: Tree) -> Tree:
    """The run's own spellings and copies, unless a file was never kept and must be now."""
    own = flatten(stored)
    kept = (key for key in own if key not in Scope.EXTENT.keys and not _is_lost(key, own[key]))
    return merge(wanted, {key: own[key] for key in kept})


def _latest(kept: str, accepting: bool) -> str:
    """The version of a kept file that a start stands for, when it does not name one."""
    if not (digest := kept_digest(kept)) or not Path(kept).is_file():
        return kept
    origin = named = (bundle := Bundle.of(Path(kept))).origin
    if bundle.arguments and not origin.with_suffix(ARGUMENTS).exists():  # they followed its name
        named = Path(f"{origin} {bundle.files[origin.stem + ARGUMENTS].decode()}")
    if origin != Path(kept) and origin.is_file() and fingerprint(named) != digest:
        if accepting:
            return str(named)
        remedy = "the run goes on with its own copy; --accept-changes takes up the new one"
        log.warning("file_changed", file=str(origin), reason=remedy)
    return kept


def _edited_in_place(stored: Tree, directory: Path) -> Tree:
    """The pilot or task beside the champion, if it is the one that the user chose to mend."""
    key = "task" if stored["task"] else "pilot"
    digest, copy = kept_digest(stored[key]), directory / Path(stored[key]).name
    is_theirs = digest and copy.is_file() and copy != evolved_in(directory)
    return {key: str(copy)} if is_theirs and fingerprint(copy) != digest else {}


def _differences(stored: Tree, wanted: Tree, history: History) -> Iterator[_Difference]:
    before = flatten(stored)
    for key, value in flatten(wanted).items():
        table, was = key.partition(".")[0], before.get(key)
        if table not in stored or table in Scope.EXTENT.keys:
            continue
        olds, news = _listed(was), _listed(value)
        if not may_name_a_file(key.split(".")) or was is None or len(olds) != len(news):
            if not _same(was, value, any_case=not stored["task"]):
                yield _other_value(key, was, value)
            continue
        for old, new in zip(olds, news, strict=True):
            if not (is_path(old) and is_path(new) and split_arguments(new)[0].is_file()):
                if not _same(old, new, any_case=True):
                    yield _other_value(key, old, new)
            elif _digest_then(key, old, history) not in (None, fingerprint(Path(new))):
                words = f"{new}, or a file that it draws on, differs from the run's {key}"
                yield _Difference(words, f"{key}: {Path(new).name} has changed", acceptable=True)
            elif files := changed_data([old]) or Bundle.of(Path(new)).changed_since(
                Path(old).parent
            ):
                words = f"{', '.join(files[:5])}, which its {key} reads, has changed"
                yield _Difference(words, f"{key}: {Path(files[0]).name} has changed", True)


def _digest_then(key: str, path: str, history: History) -> str | None:
    """Format 1 has a digest of the pilot or task alone, so the rest is taken as it is found."""
    if digest := kept_digest(path):
        return digest
    if key in ("pilot", "task"):
        return history.job.fingerprint
    return fingerprint(Path(path)) if Path(path).is_file() else None


def _check_extent(settings: Settings, history: History, directory: Path) -> None:
    reached, last = history.generations_done, history.last_round()
    is_closing = last and last.closing and not last.finished
    if 0 < settings.generations < reached:
        raise InputError(f"{directory} holds a run that is at generation {reached} already")
    if is_closing and settings.generations != history.settings["generations"]:
        raise InputError(f"the run in {directory} is closing; let it finish, then extend it")


def _is_lost(key: str, value: Any) -> bool:
    paths = filter(is_path, _listed(value)) if may_name_a_file(key.split(".")) else ()
    return not all(Path(path).is_file() for path in paths)


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _same(was: Any, value: Any, any_case: bool) -> bool:
    if any_case and isinstance(was, str) and isinstance(value, str):
        return was.lower() == value.lower()
    return bool(np.array_equal(was, value) if isinstance(was, np.ndarray) else was == value)


def _other_value(key: str, was: Any, value: Any) -> _Difference:
    was, acceptable = "not set" if was is None else was, key.partition(".")[0] in Scope.TRIAL.keys
    refusal = f"its {key} is {was}, not {value}"
    return _Difference(refusal, f"{key} was {was}, and is now {value}", acceptable)
