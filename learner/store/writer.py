"""Writing a run's directory, and reading back what resuming needs.

Writes gather in one transaction until `commit`. A round is always written together with a
checkpoint, so a resumed run never has to guess when a result took effect.
"""

import errno
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from learner.beliefs import Belief, Stretch, Tried
from learner.groups import BeliefNews, Group, Placing, Standing
from learner.optimisers.base import State
from learner.rounds import Failure, Generation, LiveTrial, Round, RoundOutcome, Update
from learner.run import Checkpoint
from learner.simulator import MAP_TEXT, Model, in_brief
from learner.store import database
from learner.store.reader import CHAMPION, DATABASE, History, champion_file
from protocol.champions import ChampionFile, write_champion
from protocol.genomes import Genome, chromosome_id
from protocol.messages import Flight, Job, map_id
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.intervals import standard_error

LOCK = "learner.lock"
PAUSE = "paused"  # live play holds for as long as this file is in the run's directory
_OPTIMISER = "optimiser."  # before the names of its arrays in a checkpoint
_PILOTS = "champion", "runner_up", "proven"  # of a group
# The leases that stay are of trials that were cut short, which count as tries all the same.
_SETTLE_LEASES = "DELETE FROM leases WHERE " + " OR ".join(
    f"EXISTS (SELECT 1 FROM {table} WHERE round = leases.round AND trial = leases.trial"
    " AND agent != '')"
    for table in ("trials", "failures")
)
KEPT_ROWS = 500_000  # of stretches, and of revisions


class Store(History):
    """Holds the directory's lock for as long as it is open."""

    def __init__(self, directory: Path, genome: Genome) -> None:
        self.directory, self._genome = directory, genome
        self._lock = _claim(directory)
        super().__init__(database.Database(directory / DATABASE, "mode=rwc"))
        self._db.rows("PRAGMA journal_mode = WAL")
        self._db.rows("PRAGMA synchronous = FULL")  # a receipt must outlast a power cut
        self._champion_is_due = False
        self._files_due: dict[int, ChampionFile | None] = {}  # by group
        self._kept = Checkpoint([])  # so that only what has changed is written
        self.write_champion = write_champion  # a task may have more to write

    def close(self) -> None:
        """What was not committed is dropped, as in a crash."""
        with suppress(RunError):  # so that run.sqlite is whole by itself, even with readers
            self._db.roll_back()
            self._db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        super().close()
        self._lock.release()

    def commit(self) -> None:
        self._db.commit()
        due = {CHAMPION: self.champion()} if self._champion_is_due else {}
        due |= {champion_file(number): file for number, file in self._files_due.items()}
        try:
            for name, champion in due.items():
                if champion:
                    write = self.write_champion if name == CHAMPION else write_champion
                    write(self.directory / name, champion)
                else:
                    (self.directory / name).unlink(missing_ok=True)
        except OSError as error:
            if error.errno != errno.EMFILE:  # a burst of connections has the files, for a moment
                raise database.write_error(self.directory, error) from None
        else:
            self._champion_is_due, self._files_due = False, {}

    def begin(self, job: Job, settings: Mapping[str, Any], change: str | None = None) -> int:
        """Record a start of the learner, and return how many there have been."""
        db = self._db
        database.migrate(db)
        if not db.value("SELECT 1 FROM run"):
            db.insert("run", job="", settings="", starts=0, state="evolving", pulse=time.time())
        update = "UPDATE run SET job = ?, settings = ?, starts = starts + 1"
        db.rows(update, job.model_dump_json(), json.dumps(settings))
        reached = db.value("SELECT max(generation) FROM checkpoint") or 0
        db.rows("DELETE FROM generations WHERE number > ?", reached)  # they are evolved again
        if change:
            self._accept(change, reached)
        self._champion_is_due, self._files_due = True, dict(self.group_champions())
        self.commit()
        return int(db.value("SELECT starts FROM run"))

    def _accept(self, change: str, generation: int) -> None:
        """A round that is out ends here, unjudged. Its trials are kept, and count for nothing."""
        db, now = self._db, time.time()
        last_round = db.value("SELECT max(number) FROM rounds") or 0
        row = {"after_round": last_round, "after_generation": generation, "description": change}
        db.insert("changes", time=now, **row)
        db.rows("UPDATE rounds SET finished = ? WHERE finished ISNULL", now)
        db.rows("UPDATE checkpoint SET stale = 1")
        db.rows("DELETE FROM beliefs")  # they told how live play differed from another simulator
        db.rows(_SETTLE_LEASES)
        db.rows("DELETE FROM flights")

    @property
    def is_paused(self) -> bool:
        return (self.directory / PAUSE).exists()

    def add_generation(self, generation: Generation, whole: bool, group: int = 0) -> None:
        """With its chromosomes if `whole`, and otherwise its figures alone."""
        self._db.insert(
            "generations",
            "OR REPLACE",
            number=generation.number,
            group_number=group,
            mean_fitness=generation.fitness.mean(),
            best_fitness=generation.fitness.max(),
            standard_error=standard_error(generation.fitness),
            chromosomes=self._genome.pack(generation.chromosomes) if whole else b"",
            fitness=database.to_blob(generation.fitness) if whole else b"",
            biases=database.to_blob(generation.biases) if whole else b"",
        )

    def set_checkpoint(
        self, checkpoint: Checkpoint, file_of: Callable[[Group], ChampionFile | None]
    ) -> None:
        """`file_of` gives a group's champion, if it is to have a file of its own."""
        kept = {group.number: group for group, _ in self._kept.groups}
        for group, optimiser in checkpoint.groups:
            before = vars(kept.pop(group.number, None) or Group(-1, group.league))
            if any(value is not before[name] for name, value in vars(group).items()):
                if group.champion is not before["champion"]:
                    self._files_due[group.number] = file_of(group)
                self._keep_group(group, optimiser)
        for number in kept:
            self._db.rows("DELETE FROM checkpoint WHERE group_number = ?", number)
            self._files_due[number] = None
        for agent in self._kept.placings.keys() - checkpoint.placings.keys():
            self._db.rows("DELETE FROM beliefs WHERE agent = ?", agent)
        rows = [
            self._belief_row(agent, placing)
            for agent, placing in checkpoint.placings.items()
            if placing != self._kept.placings.get(agent) and placing.belief.grounds
        ]
        self._db.insert_all("beliefs", "OR REPLACE", rows)
        self._db.rows("UPDATE run SET main_group = ?", checkpoint.main)
        self._kept = checkpoint

    def _keep_group(self, group: Group, optimiser: State) -> None:
        generation, number = group.generation, group.number
        packed = {name: getattr(group, name) for name in ("league", "tested", *_PILOTS)}
        packed["chromosomes"] = generation.chromosomes
        arrays = {_OPTIMISER + name: array for name, array in optimiser.items()}
        for name, its_rows in packed.items():
            if its_rows is not None:
                arrays[name] = np.frombuffer(self._genome.pack(its_rows), np.uint8)
        arrays |= {"fitness": generation.fitness, "biases": generation.biases}
        arrays |= {"age": np.array(group.age)}
        arrays |= {} if group.biases is None else {"tested_biases": group.biases}
        champion = self._db.value("SELECT champion FROM checkpoint WHERE group_number = ?", number)
        if number in self._files_due:
            champion = (file := self._files_due[number]) and file.model_dump_json()
        self._db.rows("DELETE FROM checkpoint WHERE group_number = ?", number)
        self._db.insert(
            "checkpoint",
            group_number=number,
            generation=generation.number,
            stale=group.stale,
            arrays=database.pack_arrays(arrays),
            model=json.dumps(self._with_map_id(group.model)),
            standing=json.dumps(asdict(group.standing)),
            champion=champion,
        )

    def _belief_row(self, agent: str, placing: Placing) -> dict[str, object]:
        belief = placing.belief
        fields = vars(belief) | {"model": self._with_map_id(belief.model), "scratch": None}
        row = {"agent": agent, "group_number": placing.group, "arenas": placing.arenas}
        return row | {"words": json.dumps(belief.words), "belief": json.dumps(fields)}

    def checkpoint(self) -> Checkpoint | None:
        rows = self._db.rows("SELECT * FROM checkpoint ORDER BY group_number")
        placings = {}
        for row in self._db.rows("SELECT * FROM beliefs"):
            fields = json.loads(row["belief"])
            fields["model"] = self._with_map_text(fields["model"])
            fields["ranges"] = {name: tuple(ends) for name, ends in fields["ranges"].items()}
            fields["trials"] = [Tried(*trial) for trial in fields["trials"]]
            placings[row["agent"]] = Placing(Belief(**fields), row["group_number"], row["arenas"])
        main = self._db.value("SELECT main_group FROM run")
        self._kept = Checkpoint([*map(self._group, rows)], main, placings)
        return self._kept if rows else None

    def _group(self, row: dict[str, Any]) -> tuple[Group, State]:
        arrays = database.unpack_arrays(row["arrays"])
        names = arrays.keys() & {"chromosomes", "league", "tested", *_PILOTS}
        rows = {name: self._genome.unpack(arrays[name].tobytes()) for name in names}
        latest = Generation(
            row["generation"], rows["chromosomes"], arrays["fitness"], arrays["biases"]
        )
        pilots: dict[str, Any] = {name: rows[name][0] for name in rows.keys() & _PILOTS}
        group = Group(
            row["group_number"],
            rows["league"],
            self._with_map_text(json.loads(row["model"])),
            latest,
            age=int(arrays.get("age", latest.number)),
            stale=bool(row["stale"]),
            tested=rows.get("tested"),
            biases=arrays.get("tested_biases"),
            standing=Standing(**json.loads(row["standing"])),
            **pilots,
        )
        own = (name for name in arrays if name.startswith(_OPTIMISER))
        return group, {name.removeprefix(_OPTIMISER): arrays[name] for name in own}

    def _with_map_id(self, model: Model) -> Model:
        return {**model, MAP_TEXT: map_id(str(model[MAP_TEXT]))} if MAP_TEXT in model else model

    def _with_map_text(self, model: Model) -> Model:
        if MAP_TEXT not in model:
            return model
        return {**model, MAP_TEXT: self.map_text(str(model[MAP_TEXT]))}

    def add_revision(self, news: BeliefNews) -> None:
        row = {"agent": news.agent, "group_number": news.placing.group, "changed": news.changed}
        self._add_to_log("revisions", words=json.dumps(news.placing.belief.words), **row)

    def add_stretch(self, stretch: Stretch, fitness: float, trials: float) -> None:
        row = {"agent": stretch.agent, "fitness": fitness, "trials": trials}
        self._add_to_log("stretches", **row, **vars(stretch.flight))

    def _add_to_log(self, table: str, **row: object) -> None:
        self._db.insert(table, time=time.time(), **row)
        self._db.rows(f"DELETE FROM {table} WHERE rowid <= last_insert_rowid() - ?", KEPT_ROWS)

    def add_round(self, round_: Round) -> None:
        distinct: dict[bytes, int] = {}
        packed = map(self._genome.pack, round_.chromosomes)
        places = np.array([distinct.setdefault(row, len(distinct)) for row in packed])
        self._db.insert(
            "rounds",
            number=round_.number,
            generation=round_.generation,
            size=len(places),
            closing_champion=next(iter(distinct)) if round_.closing else None,
            started=time.time(),
            chromosomes=b"".join(distinct),
            places=database.to_blob(places),
            sim_fitness=database.to_blob(round_.sim_fitness),
            seeds=database.to_blob(round_.seeds),
            dealing_order=database.to_blob(round_.order),
        )

    def open_round(self) -> Round | None:
        number = self._db.value("SELECT number FROM rounds WHERE finished ISNULL")
        return self.round(number, self._genome) if number else None

    def finish_round(self, number: int, update: Update | None, generation: int) -> None:
        self._db.rows(_SETTLE_LEASES)
        self._db.update_round(number, finished=time.time(), taken_in_at=generation)
        if update:
            self._db.update_round(
                number,
                biases=database.to_blob(update.biases),
                champion=self._genome.pack(update.champion),
                runner_up=None if update.runner_up is None else self._genome.pack(update.runner_up),
                model=json.dumps(in_brief(update.model)),
                notes=json.dumps(update.notes),
            )

    def last_rounds(self) -> Iterator[RoundOutcome]:
        """From the last that a method learned from, all that ended; oldest first."""
        learned = "champion NOTNULL AND EXISTS (SELECT 1 FROM trials WHERE round = number)"
        first = self._db.value(f"SELECT max(number) FROM rounds WHERE {learned}") or 0
        query = "SELECT * FROM rounds WHERE number >= ? AND finished NOTNULL ORDER BY number"
        for row in self._db.rows(query, first):
            endings = self.endings(row["number"])
            if row["champion"] or (row["closing_champion"] and len(endings) == row["size"]):
                yield self.outcome(self.round(row["number"], self._genome), endings)

    def outcome(self, round_: Round, endings: Mapping[int, LiveTrial | Failure]) -> RoundOutcome:
        return RoundOutcome(round_, [endings[trial] for trial in range(len(endings))])

    def add_lease(self, round_: int, trial: int, agent_id: str, agent: str) -> None:
        row = {"round": round_, "trial": trial, "agent_id": agent_id, "agent": agent}
        self._db.insert("leases", "OR IGNORE", **row)

    def leases(self, round_: int) -> list[tuple[str, str, int]]:
        query = "SELECT agent_id, agent, trial FROM leases WHERE round = ? ORDER BY rowid"
        return list(zip(*self._db.columns(query, round_), strict=True))

    def add_trial(self, round_: Round, index: int, trial: LiveTrial) -> None:
        row = vars(trial) | {"measures": json.dumps(trial.measures)}
        simulated = round_.sim_fitness[index]
        self._db.insert("trials", round=round_.number, trial=index, sim_fitness=simulated, **row)

    def add_failure(
        self, round_: Round, index: int, failure: Failure, genes: Mapping[str, Any]
    ) -> None:
        name = chromosome_id(self._genome.pack(round_.chromosomes[index]))
        row = vars(failure) | {"chromosome": name, "genes": json.dumps(genes)}
        self._db.insert("failures", round=round_.number, trial=index, **row)
        self._champion_is_due = True  # it may be the one that failed

    def has_map(self, name: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM maps WHERE id = ?", name))

    def add_map(self, text: str) -> None:
        self._db.insert("maps", "OR IGNORE", id=map_id(text), text=text)

    def set_champion(self, champion: ChampionFile) -> None:
        file = champion.model_dump_json()
        self._db.insert("champions", "OR REPLACE", round=champion.round, file=file)
        self._champion_is_due = True

    def set_flights(self, champion: str, flights: Mapping[str, Flight]) -> None:
        """Those of agents that have gone stay, until the champion changes."""
        self._db.rows("DELETE FROM flights WHERE champion != ?", champion)
        rows = [
            {"agent_id": agent_id, **vars(flight)}
            for agent_id, flight in flights.items()
            if flight.champion == champion
        ]
        self._db.insert_all("flights", "OR REPLACE", rows)

    def set_state(
        self,
        state: str,
        seconds: float,
        round_seconds_left: float | None,
        agents: Sequence[Mapping[str, object]],
    ) -> None:
        query = "UPDATE run SET state = ?, pulse = ?, seconds = ?, round_seconds_left = ?"
        self._db.rows(query, state, time.time(), seconds, round_seconds_left)
        self._db.rows("DELETE FROM agents")
        self._db.insert_all("agents", "", agents)

    def map_text(self, name: str) -> str:
        return str(self._db.value("SELECT text FROM maps WHERE id = ?", name) or "")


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
