"""The SQLite file of a run: opening it, its errors in plain words, and arrays as blobs.

`migrate` brings the database of an earlier release up to today's format, one format at a time. A
step speaks only of its own two formats, and calls nothing that a later release may change.
"""

import errno
import io
import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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


def migrate(database: Database) -> None:
    """Each step is one transaction, so an interrupted one leaves the older format whole."""
    if (found := database.format) > FORMAT:
        raise InputError(f"{database.path} has format {found}; this palpilot reads up to {FORMAT}")
    for version in range(found, FORMAT):
        _STEPS[version](database)
        database.rows(f"PRAGMA user_version = {version + 1}")
        database.commit()


def _from_1(database: Database) -> None:
    """Format 1 had no checkpoint, and worked out a round's trials from its generation."""
    database.begin_with("""
        ALTER TABLE run ADD seconds REAL NOT NULL DEFAULT 0;
        ALTER TABLE run ADD round_seconds_left REAL;
        ALTER TABLE agents ADD activity TEXT NOT NULL DEFAULT '';
        ALTER TABLE generations ADD standard_error REAL NOT NULL DEFAULT 0;
        ALTER TABLE trials ADD map TEXT NOT NULL DEFAULT '';
        ALTER TABLE rounds ADD runner_up BLOB;
        ALTER TABLE rounds ADD maps TEXT;
        ALTER TABLE rounds ADD taken_in_at INTEGER;
        ALTER TABLE rounds ADD chromosomes BLOB;
        ALTER TABLE rounds ADD places BLOB;
        ALTER TABLE rounds ADD sim_fitness BLOB;
        ALTER TABLE rounds ADD seeds BLOB;
        ALTER TABLE rounds ADD dealing_order BLOB;
        CREATE INDEX trial_figures ON trials (round, agent, fitness, sim_fitness);
        CREATE TABLE checkpoint (
            generation INTEGER NOT NULL, stale INTEGER NOT NULL, arrays BLOB NOT NULL);
        CREATE TABLE changes (after_round INTEGER NOT NULL, after_generation INTEGER NOT NULL,
            time REAL NOT NULL, description TEXT NOT NULL);
        CREATE TABLE failures (round INTEGER NOT NULL, trial INTEGER NOT NULL, agent TEXT NOT NULL,
            chromosome TEXT NOT NULL, genes TEXT NOT NULL, cause TEXT NOT NULL,
            vetoed INTEGER NOT NULL, PRIMARY KEY (round, trial));
        CREATE TABLE maps (id TEXT PRIMARY KEY, text TEXT NOT NULL);
        UPDATE rounds SET maps = '[]', taken_in_at = generation WHERE champion NOTNULL;
    """)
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
    database.begin_with("""
        ALTER TABLE run ADD main_group INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE generations ADD group_number INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE checkpoint ADD group_number INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE checkpoint ADD model TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE checkpoint ADD standing TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE checkpoint ADD champion TEXT;
        CREATE TABLE beliefs (agent TEXT PRIMARY KEY, group_number INTEGER NOT NULL,
            arenas INTEGER NOT NULL, words TEXT NOT NULL, belief TEXT NOT NULL);
        CREATE TABLE revisions (time REAL NOT NULL, agent TEXT NOT NULL,
            group_number INTEGER NOT NULL, changed INTEGER NOT NULL, words TEXT NOT NULL);
        CREATE INDEX revisions_of_agent ON revisions (agent);
        CREATE TABLE stretches (time REAL NOT NULL, agent TEXT NOT NULL, champion TEXT NOT NULL,
            seconds REAL NOT NULL, kills INTEGER NOT NULL, deaths INTEGER NOT NULL,
            fitness REAL NOT NULL, trials REAL NOT NULL);
        CREATE INDEX stretches_of_agent ON stretches (agent);
    """)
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


_STEPS: dict[int, Callable[[Database], None]] = {1: _from_1, 2: _from_2}
