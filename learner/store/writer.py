"""Writing a run's directory. Writes gather in one transaction until `commit`."""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from learner.optimisers.ga import Generation
from learner.rounds import LiveTrial, Round, Update
from learner.store.reader import CHAMPION, DATABASE, FORMAT, History
from protocol.common.champions import ChampionFile, write_champion
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.messages import Flight, Job, pack_bits

LOCK = "learner.lock"


class Store(History):
    """Holds the directory's lock for as long as it is open."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._lock = _claim(directory)
        super().__init__(sqlite3.connect(directory / DATABASE))
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")  # a receipt must outlast a power cut
        self._unwritten_champion: ChampionFile | None = None

    def close(self) -> None:
        """What was not committed is dropped, as in a crash."""
        super().close()
        self._lock.release()

    def commit(self) -> None:
        self._db.commit()
        if self._unwritten_champion:
            write_champion(self.directory / CHAMPION, self._unwritten_champion)
            self._unwritten_champion = None

    def begin(self, job: Job, settings: Mapping[str, Any]) -> int:
        """Record a start of the learner, and return how many there have been."""
        if not self.rows("PRAGMA user_version")[0]["user_version"]:
            schema = Path(__file__).with_name("schema.sql").read_text()
            self._db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT};")
            self._insert("run", job="", settings="", starts=0, state="evolving", pulse=time.time())
        update = "UPDATE run SET job = ?, settings = ?, starts = starts + 1 RETURNING starts"
        (row,) = self.rows(update, job.model_dump_json(), json.dumps(settings))
        self.commit()
        return int(row["starts"])

    def add_generation(self, generation: Generation) -> None:
        self._insert(
            "generations",
            number=generation.number,
            mean_fitness=generation.fitness.mean(),
            best_fitness=generation.fitness.max(),
            chromosomes=pack_bits(generation.chromosomes),
            fitness=_blob(generation.fitness),
            biases=_blob(generation.biases),
        )

    def open_round(self, round_: Round) -> None:
        self._insert(
            "rounds",
            "OR IGNORE",
            number=round_.number,
            generation=round_.generation,
            size=len(round_.seeds),
            closing_champion=pack_bits(round_.chromosomes[0]) if round_.closing else None,
            started=time.time(),
        )

    def add_lease(self, round_: int, trial: int, agent_id: str, agent: str) -> None:
        self._insert(
            "leases", "OR IGNORE", round=round_, trial=trial, agent_id=agent_id, agent=agent
        )

    def leases(self, round_: int) -> list[tuple[str, str, int]]:
        query = "SELECT agent_id, agent, trial FROM leases WHERE round = ? ORDER BY rowid"
        return [tuple(row) for row in self._db.execute(query, (round_,))]

    def add_trial(self, round_: Round, index: int, trial: LiveTrial) -> None:
        self._insert(
            "trials",
            round=round_.number,
            trial=index,
            agent=trial.agent,
            fitness=trial.fitness,
            sim_fitness=round_.sim_fitness[index],
            bias=trial.bias,
            measures=json.dumps(trial.measures),
        )

    def finish_round(self, number: int, update: Update | None) -> None:
        self._db.execute("DELETE FROM leases")
        self._db.execute("UPDATE rounds SET finished = ? WHERE number = ?", (time.time(), number))
        if update:
            self._db.execute(
                "UPDATE rounds SET biases = ?, champion = ?, newcomers = ?, model = ?, notes = ?"
                " WHERE number = ?",
                (
                    _blob(update.biases),
                    pack_bits(update.champion),
                    None if update.newcomers is None else pack_bits(update.newcomers),
                    json.dumps(update.model),
                    json.dumps(update.notes),
                    number,
                ),
            )

    def set_champion(self, champion: ChampionFile) -> None:
        self._insert(
            "champions", "OR REPLACE", round=champion.round, file=champion.model_dump_json()
        )
        self._unwritten_champion = champion

    def set_flights(self, champion: str, flights: Mapping[str, Flight]) -> None:
        """Those of agents that have gone stay, until the champion changes."""
        self._db.execute("DELETE FROM flights WHERE champion != ?", (champion,))
        for agent_id, flight in flights.items():
            if flight.champion == champion:
                self._insert("flights", "OR REPLACE", agent_id=agent_id, **flight.model_dump())

    def set_state(self, state: str, agents: Iterable[Mapping[str, object]]) -> None:
        self._db.execute("UPDATE run SET state = ?, pulse = ?", (state, time.time()))
        self._db.execute("DELETE FROM agents")
        for agent in agents:
            self._insert("agents", "", **agent)

    def _insert(self, table: str, conflict: str = "", /, **row: object) -> None:
        names, marks = ", ".join(row), ", ".join("?" * len(row))
        self._db.execute(
            f"INSERT {conflict} INTO {table} ({names}) VALUES ({marks})", [*row.values()]
        )


def _claim(directory: Path) -> FileLock:
    lock = FileLock(directory / LOCK, timeout=0, thread_local=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in directory.iterdir()} - {LOCK, "lost+found"}
        if names and DATABASE not in names:
            raise InputError(f"{directory} holds other files; give a new or empty directory")
        lock.acquire()
    except Timeout:
        raise InputError(f"another learner is running in {directory}") from None
    except OSError as error:
        raise InputError(f"cannot keep a run in {directory}: {error.strerror}") from None
    return lock


def _blob(numbers: Values) -> bytes:
    return numbers.astype("<f8").tobytes()
