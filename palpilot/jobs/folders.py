"""A folder of results, which holds finished jobs by key. It locks, resumes and reports progress.

Each job's record is a file, written whole when the job ends. So a command that was stopped loses
only the jobs in hand, and the same command plays only those that the folder lacks.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from protocol.plumbing.errors import InputError, explain
from protocol.plumbing.files import write_whole

Progress = Callable[[int, int], None]  # the work that is done, and all of it
_Stored = TypeVar("_Stored", bound=BaseModel)


@dataclass(frozen=True)
class ResultsFolder:
    path: Path
    kind: str  # what it holds, such as "study"
    jobs: str = ""  # the folder within it that holds the records

    def claim(self, outputs: Iterable[str], is_ours: bool) -> None:
        """Make the folder. Unless it is ours already, it may hold no match for these patterns."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; a {self.kind} needs a directory")
        if not is_ours and (taken := [file for name in outputs for file in self.path.glob(name)]):
            raise InputError(f"{taken[0]} is not a {self.kind}'s; choose another directory")
        self.path.mkdir(parents=True, exist_ok=True)

    def lock(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.path / f"{self.kind}.lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another {self.kind} is running in {self.path}") from None

    def file(self, key: str) -> Path:
        return self.path / self.jobs / f"{key}.json"

    def finished(self) -> set[str]:
        return {file.stem for file in (self.path / self.jobs).glob("*.json")}

    def fill(
        self,
        sizes: Mapping[str, int],
        kept: Collection[str],
        played: Generator[Mapping[str, _Stored], None, None],
        progress: Progress | None,
    ) -> dict[str, _Stored]:
        """Store the records as they are played, and return them. `sizes` has each job's work."""
        total, done = sum(sizes.values()), sum(sizes[key] for key in kept)
        records: dict[str, _Stored] = {}
        progress = progress or (lambda done, total: None)
        progress(done, total)
        (self.path / self.jobs).mkdir(exist_ok=True)
        with closing(played):
            for batch in played:
                for key, record in batch.items():
                    write_whole(self.file(key), record.model_dump_json())
                    records[key], done = record, done + sizes[key]
                progress(done, total)
        return records


def digest_of(*parts: object, digits: int = 16) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:digits]


def read_stored(model: type[_Stored], path: Path) -> _Stored:
    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged or of another version: {explain(error)}") from None
