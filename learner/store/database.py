"""The SQLite file of a run: opening it, its errors in plain words, and arrays as blobs."""

import errno
import io
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocol.common.errors import InputError, RunError

_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class Database:
    def __init__(self, path: Path, parameters: str) -> None:
        """`parameters` are those of an SQLite URI, such as `mode=ro`."""
        self.path, self._writing = path, "mode=ro" not in parameters
        with self._plain_errors():
            self._connection = sqlite3.connect(f"{path.resolve().as_uri()}?{parameters}", uri=True)
        self._connection.row_factory = sqlite3.Row

    @property
    def format(self) -> int:
        """0 until a run has begun."""
        return int(self.value("PRAGMA user_version"))

    def rows(self, statement: str, *values: object) -> list[dict[str, Any]]:
        with self._plain_errors():
            return [dict(row) for row in self._connection.execute(statement, values)]

    def columns(self, statement: str, *values: object) -> list[list[Any]]:
        with self._plain_errors():
            cursor = self._connection.execute(statement, values)
            rows = cursor.fetchall()
        return [[row[place] for row in rows] for place in range(len(cursor.description))]

    def each(self, statement: str, *values: object) -> Iterator[Any]:
        """The first column of one row at a time, for more than should be held in memory."""
        with self._plain_errors():
            yield from (row[0] for row in self._connection.execute(statement, values))

    def column(self, statement: str, *values: object) -> list[Any]:
        return list(self.each(statement, *values))

    def value(self, statement: str, *values: object) -> Any:
        return next(iter(self.column(statement, *values)), None)

    def insert(self, table: str, conflict: str = "", /, **row: object) -> None:
        self.insert_all(table, conflict, [row])

    def insert_all(self, table: str, conflict: str, rows: Sequence[Mapping[str, object]]) -> None:
        """They all have the same columns, in the same order."""
        if not rows:
            return
        names, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
        statement = f"INSERT {conflict} INTO {table} ({names}) VALUES ({marks})"
        with self._plain_errors():
            self._connection.executemany(statement, [tuple(row.values()) for row in rows])

    def update_round(self, number: int, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.rows(f"UPDATE rounds SET {changes} WHERE number = ?", *columns.values(), number)

    def begin_with(self, script: str) -> None:
        """Run these statements in a transaction that stays open."""
        with self._plain_errors():
            self._connection.executescript(f"BEGIN; {script}")

    def commit(self) -> None:
        with self._plain_errors():
            self._connection.commit()

    def roll_back(self) -> None:
        with self._plain_errors():
            self._connection.rollback()

    def detach(self) -> None:
        """Go on with a temporary copy, which may be changed without touching the file."""
        copy = sqlite3.connect("")
        with self._plain_errors():
            self._connection.backup(copy)
        self._connection.close()
        self._connection, copy.row_factory = copy, sqlite3.Row

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGE:
                raise InputError(f"{self.path} is damaged: {error}") from None
            if self._writing:
                raise write_error(self.path.parent, error) from None
            raise RunError(f"cannot read {self.path}: {error}") from None


def write_error(directory: Path, cause: object) -> RunError:
    if getattr(cause, "errno", None) == errno.EMFILE:  # ZeroMQ accepts all who come, at once
        cause = "no more files can be opened, and each agent takes one; raise `ulimit -Hn`"
    return RunError(
        f"cannot write the run in {directory}: {cause}. "
        "All that was acknowledged is kept; start again to resume"
    )


def to_blob(numbers: NDArray[Any]) -> bytes:
    return numbers.astype("<f8" if numbers.dtype.kind == "f" else "<i8").tobytes()


def floats(blob: bytes) -> NDArray[np.float64]:
    return np.frombuffer(blob, "<f8")


def integers(blob: bytes) -> NDArray[np.int64]:
    return np.frombuffer(blob, "<i8")


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack_arrays(blob: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        return dict(arrays)
