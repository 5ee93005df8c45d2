"""Reading a run's directory, while its learner runs or after."""

import json
import sqlite3
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from learner.optimisers.ga import Generation
from learner.plan import Plan
from learner.rounds import LiveTrial, RoundResults, Update
from learner.run import make_round
from protocol.common.champions import ChampionFile
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.messages import Job, unpack_bits

FORMAT = 1
DATABASE = "run.sqlite"
CHAMPION = "champion.json"


class History:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._db.row_factory = sqlite3.Row

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        """None if no run has begun there."""
        path = directory / DATABASE
        if not path.is_file():
            return None
        try:
            connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None
        if version == FORMAT:
            return cls(connection)
        connection.close()
        if version:
            raise InputError(f"{path} has format {version}; this palpilot reads format {FORMAT}")
        return None

    @classmethod
    def of(cls, directory: Path) -> Self:
        if history := cls.read(directory):
            return history
        raise InputError(f"{directory} holds no run")

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        """The answer to a query on the tables of schema.sql."""
        try:
            return [dict(row) for row in self._db.execute(query, values)]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise InputError(f"the run's {DATABASE} is damaged: {error}") from None
            raise

    @cached_property
    def job(self) -> Job:
        return Job.model_validate_json(self.rows("SELECT job FROM run")[0]["job"])

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads(self.rows("SELECT settings FROM run")[0]["settings"])
        return settings

    @property
    def generations_done(self) -> int:
        return int(self.rows("SELECT max(number) AS last FROM generations")[0]["last"] or 0)

    def generation(self, number: int) -> Generation:
        (row,) = self.rows("SELECT * FROM generations WHERE number = ?", number)
        chromosomes = unpack_bits(row["chromosomes"], self.job.bits)
        return Generation(number, chromosomes, _floats(row["fitness"]), _floats(row["biases"]))

    def live_trials(self, round_: int) -> dict[int, LiveTrial]:
        rows = self.rows("SELECT * FROM trials WHERE round = ? ORDER BY trial", round_)
        return {
            row["trial"]: LiveTrial(
                row["agent"], row["fitness"], row["bias"], json.loads(row["measures"])
            )
            for row in rows
        }

    def champion(self, round_: int | None = None) -> ChampionFile | None:
        """The champion after that round, or the latest."""
        query = "SELECT file FROM champions WHERE round <= ifnull(?, round) ORDER BY round DESC"
        rows = self.rows(f"{query} LIMIT 1", round_)
        return ChampionFile.model_validate_json(rows[0]["file"]) if rows else None

    def unfinished_closing(self) -> int | None:
        """The generation of a closing round that a stop cut short."""
        query = "SELECT generation FROM rounds WHERE finished ISNULL AND closing_champion NOTNULL"
        return next((row["generation"] for row in self.rows(query)), None)

    def last_rounds(self, plan: Plan, count: int) -> Iterator[tuple[RoundResults, Update | None]]:
        """The last `count` rounds with verdicts, and finished closing ones since; oldest first."""
        judged = "SELECT number FROM rounds WHERE champion NOTNULL ORDER BY number DESC LIMIT ?"
        first = min((row["number"] for row in self.rows(judged, count)), default=0)
        query = "SELECT * FROM rounds WHERE number >= ? AND finished NOTNULL ORDER BY number"
        for row in self.rows(query, first):
            closing = row["closing_champion"] and self._chromosome(row["closing_champion"])
            round_ = make_round(plan, row["number"], self.generation(row["generation"]), closing)
            trials = list(self.live_trials(round_.number).values())
            yield RoundResults(round_, trials), None if round_.closing else self._update(row)

    def _update(self, row: dict[str, Any]) -> Update:
        return Update(
            biases=_floats(row["biases"]),
            champion=self._chromosome(row["champion"]),
            model=json.loads(row["model"]),
            newcomers=unpack_bits(row["newcomers"], self.job.bits) if row["newcomers"] else None,
            notes=json.loads(row["notes"]),
        )

    def _chromosome(self, packed: bytes) -> Any:
        return unpack_bits(packed, self.job.bits)[0]


def _floats(blob: bytes) -> Values:
    return np.frombuffer(blob, "<f8")
