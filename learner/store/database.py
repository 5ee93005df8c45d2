"""The SQLite file of a run: opening it, its errors in plain words, and arrays as blobs.

Formats only ever add to `schema.sql`. So `migrate` gives a database of any earlier release, or an
empty one, whatever it lacks, and a step for each format then fills in what that format left out.
"""

import errno
import io
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.intervals import standard_error

FORMAT = 3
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

    def value(self, statement: str, *values: object) -> Any:
        return next(self.each(statement, *values), None)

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


def migrate(database: Database) -> None:
    """In a transaction that stays open, so an interrupted one leaves the older format whole."""
    if (found := database.format) > FORMAT:
        raise InputError(f"{database.path} has format {found}; this palpilot reads up to {FORMAT}")
    if found < FORMAT:
        database.rows("BEGIN")
        _complete_schema(database)
        for step in [_from_1, _from_2][found - 1 :] if found else ():
            step(database)
        database.rows(f"PRAGMA user_version = {FORMAT}")


def _complete_schema(database: Database) -> None:
    with closing(sqlite3.connect(":memory:")) as today:
        today.executescript(Path(__file__).with_name("schema.sql").read_text())
        for name, sql in today.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL"):
            if not database.value("SELECT 1 FROM sqlite_master WHERE name = ?", name):
                database.rows(sql)
            present = {*database.each("SELECT name FROM pragma_table_info(?)", name)}
            for _, column, kind, needed, default, _ in today.execute(f"PRAGMA table_info({name})"):
                if column not in present:
                    rule = " NOT NULL" * needed + (f" DEFAULT {default}" if default else "")
                    database.rows(f"ALTER TABLE {name} ADD {column} {kind}{rule}")


def _from_1(database: Database) -> None:
    """Format 1 had no checkpoint, and worked out a round's trials from its generation."""
    database.rows("UPDATE rounds SET maps = '[]', taken_in_at = generation WHERE champion NOTNULL")
    for row in database.rows("SELECT number, fitness FROM generations"):
        query = "UPDATE generations SET standard_error = ? WHERE number = ?"
        database.rows(query, standard_error(floats(row["fitness"])), row["number"])
    _spell_out_rounds(database)
    _make_checkpoint(database)


def _spell_out_rounds(database: Database) -> None:
    seed = json.loads(database.value("SELECT settings FROM run"))["seed"]
    live_trials, closing_trials, dealing = 2, 3, 4  # the numbers of their random streams
    for round_ in database.rows("SELECT number, generation, size, closing_champion FROM rounds"):
        size, generation, closing = round_["size"], round_["generation"], round_["closing_champion"]
        (tested,) = database.rows("SELECT * FROM generations WHERE number = ?", generation)
        purpose = closing_trials if closing else live_trials
        seeds = np.random.default_rng([purpose, generation, seed])
        order = np.random.default_rng([dealing, generation, seed])
        database.update_round(
            round_["number"],
            chromosomes=closing or tested["chromosomes"],
            places=to_blob(np.zeros(size, int) if closing else np.arange(size)),
            sim_fitness=to_blob(np.zeros(size)) if closing else tested["fitness"],
            seeds=to_blob(seeds.integers(2**63, size=size, dtype=np.int64)),
            dealing_order=to_blob(order.permutation(size)),
        )


def _make_checkpoint(database: Database) -> None:
    for last in database.rows("SELECT * FROM generations ORDER BY number DESC LIMIT 1"):
        query = "SELECT biases FROM rounds WHERE generation = ? AND champion NOTNULL"
        new_biases = database.value(query, last["number"])
        population = np.frombuffer(last["chromosomes"], np.uint8)
        arrays: dict[str, NDArray[Any]] = {
            "chromosomes": population,
            "fitness": floats(last["fitness"]),
            "biases": floats(new_biases or last["biases"]),
            "league": population[:0],
            "newcomers_due": np.array(new_biases is not None),
            "optimiser.population": population,
        }
        database.insert(
            "checkpoint", generation=last["number"], stale=False, arrays=pack_arrays(arrays)
        )


def _from_2(database: Database) -> None:
    """Format 2 had one group, and took its champion, biases and model from its last round."""
    judged = "SELECT rounds.*, arrays FROM rounds, checkpoint WHERE rounds.champion NOTNULL"
    for last in database.rows(f"{judged} ORDER BY number DESC LIMIT 1"):
        places, arrays = integers(last["places"]), unpack_arrays(last["arrays"])
        packed = {name: last[name] for name in ("champion", "runner_up") if last[name]}
        arrays |= {name: np.frombuffer(blob, np.uint8) for name, blob in packed.items()}
        distinct = np.frombuffer(last["chromosomes"], np.uint8).reshape(-1, len(last["champion"]))
        arrays |= {"tested": distinct[places].ravel(), "tested_biases": floats(last["biases"])}
        maps = [name for name in json.loads(last["maps"]) if name]
        model = json.loads(last["model"]) | ({"map_text": maps[0]} if maps else {})
        change = "UPDATE checkpoint SET arrays = ?, model = ?"
        database.rows(change, pack_arrays(arrays), json.dumps(model))
