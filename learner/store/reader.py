"""Reading a run's directory, while its learner runs or after. Reading never changes it.

A `History` answers each question with plain records. Figures that pool rounds take only those
since the last accepted change.
"""

import json
from bisect import bisect_left
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic_core import from_json

from learner.rounds import Failure, Generation, LiveTrial, Round
from learner.simulator import MAP_TEXT, Model, in_brief
from learner.store.database import FORMAT, Database, floats, integers, migrate, unpack_arrays
from protocol.champions import ChampionFile
from protocol.genes import Values
from protocol.genomes import Genome
from protocol.messages import Job
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.intervals import Estimate, student_factor

DATABASE = "run.sqlite"
CHAMPION = "champion.json"
_LAST_CHANGE = "(SELECT ifnull(max(after_round), 0) FROM changes)"
_SET_ASIDE = f"failures WHERE agent != '' AND round > {_LAST_CHANGE}"


class Progress(NamedTuple):
    state: str  # as the learner last wrote it, at `pulse`; it may have died since
    pulse: float
    seconds: float  # for which learners have worked on this run
    round_seconds_left: float | None


class GenerationFigures(NamedTuple):
    number: int
    mean_fitness: float
    best_fitness: float
    standard_error: float  # of the mean
    population: int
    group_number: int  # of the agents that it was evolved for

    @property
    def estimate(self) -> Estimate:
        mean, margin = self.mean_fitness, student_factor(self.population) * self.standard_error
        return Estimate(mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class RoundSummary:
    number: int
    generation: int
    size: int
    closing: bool
    started: float
    finished: float | None
    judged: bool  # a method has concluded from it
    model: Model
    notes: dict[str, Any]
    changes_before: int  # no figure may pool rounds that differ in this


class TrialFigures(NamedTuple):
    """Of one round's trials that gave a fitness, a row each."""

    agents: list[str]
    fitness: Values
    sim_fitness: Values
    biases: Values


class AgentTotals(NamedTuple):
    trials: int = 0
    compared: int = 0  # those of them that have a simulated fitness, since the last change
    live: float = 0.0  # the sum of their fitness
    simulated: float = 0.0


class FailedTrial(NamedTuple):
    round: int
    agent: str
    chromosome: str  # its id
    genes: dict[str, Any]
    cause: str
    vetoed: bool


class AcceptedChange(NamedTuple):
    after_round: int
    after_generation: int
    time: float
    description: str


def champion_file(group: int) -> str:
    """Within the run's directory."""
    return f"champion-{group}.json"


class History(AbstractContextManager["History"]):
    def __init__(self, database: Database, stored_format: int = FORMAT) -> None:
        self._db, self.stored_format = database, stored_format

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        """One consistent view of the run. None if no run has begun there."""
        path = directory / DATABASE
        if not path.is_file():
            return None
        database, version = _open_to_read(path)
        if not version:
            database.close()
            return None
        if version != FORMAT:
            database.detach()
            migrate(database)
            database.commit()
        database.rows("BEGIN")
        return cls(database, version)

    @classmethod
    def of(cls, directory: Path) -> Self:
        if history := cls.read(directory):
            return history
        raise InputError(f"{directory} holds no run")

    def close(self) -> None:
        self._db.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def job(self) -> Job:
        return Job.model_validate_json(self._db.value("SELECT job FROM run"))

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._db.value("SELECT settings FROM run")))

    @property
    def progress(self) -> Progress:
        (row,) = self._db.rows(f"SELECT {', '.join(Progress._fields)} FROM run")
        return Progress(**row)

    def changes(self) -> list[AcceptedChange]:
        rows = self._db.rows("SELECT * FROM changes ORDER BY rowid")
        return [AcceptedChange(**row) for row in rows]

    @property
    def generations_done(self) -> int:
        return int(self._db.value("SELECT max(number) FROM generations") or 0)

    def generations(self, at_most: int | None = None) -> list[GenerationFigures]:
        """Those that are kept, or so many of them evenly spread, with the first and the last."""
        columns = "number, mean_fitness, best_fitness, standard_error, group_number"
        query = f"SELECT {columns} FROM generations"
        last = self.generations_done
        if at_most is None or last <= at_most:
            rows = self._db.rows(f"{query} ORDER BY number")
        else:
            wanted = json.dumps(np.linspace(1, last, at_most).round().astype(int).tolist())
            nearest = "SELECT min(number) FROM generations WHERE number >= value"
            among = f"SELECT ({nearest}) FROM json_each(?)"
            rows = self._db.rows(f"{query} WHERE number IN ({among}) ORDER BY number", wanted)
        population = self.settings["population"]
        return [GenerationFigures(population=population, **row) for row in rows]

    def whole_generations(self) -> list[int]:
        """The numbers of those whose population is kept."""
        whole = "length(chromosomes) OR number IN (SELECT generation FROM checkpoint)"
        return [*self._db.each(f"SELECT number FROM generations WHERE {whole} ORDER BY number")]

    def population(self, number: int, genome: Genome) -> Generation | None:
        """None if only that generation's figures are kept. The checkpoint's is always whole."""
        query = "SELECT * FROM generations WHERE number = ? AND length(chromosomes)"
        for row in self._db.rows(query, number):
            chromosomes = genome.unpack(row["chromosomes"])
            return Generation(number, chromosomes, floats(row["fitness"]), floats(row["biases"]))
        if blob := self._db.value("SELECT arrays FROM checkpoint WHERE generation = ?", number):
            arrays = unpack_arrays(blob)
            chromosomes = genome.unpack(arrays["chromosomes"].tobytes())
            return Generation(number, chromosomes, arrays["fitness"], arrays["biases"])
        return None

    def rounds(self) -> list[RoundSummary]:
        """All of them, the open one included."""
        return self._rounds("ORDER BY number")

    def last_round(self, judged: bool = False) -> RoundSummary | None:
        """With `judged`, the last that a method has concluded from."""
        which = "WHERE champion NOTNULL" if judged else ""
        return next(iter(self._rounds(f"{which} ORDER BY number DESC LIMIT 1")), None)

    @property
    def rounds_judged(self) -> int:
        return int(self._db.value("SELECT count(*) FROM rounds WHERE champion NOTNULL"))

    def _rounds(self, which: str) -> list[RoundSummary]:
        changes = [change.after_round for change in self.changes()]
        return [
            RoundSummary(
                closing=bool(row.pop("closing")),
                judged=bool(row.pop("judged")),
                model=from_json(row.pop("model") or "{}"),
                notes=from_json(row.pop("notes") or "{}"),
                changes_before=bisect_left(changes, row["number"]),
                **row,
            )
            for row in self._db.rows(
                "SELECT number, generation, size, closing_champion NOTNULL AS closing, started,"
                f" finished, champion NOTNULL AS judged, model, notes FROM rounds {which}"
            )
        ]

    def trials_ended(self, round_: int) -> int:
        """With a fitness or without."""
        count = "SELECT count(*) FROM {} WHERE round = ?"
        return sum(self._db.value(count.format(table), round_) for table in ("trials", "failures"))

    @property
    def tries(self) -> int:
        """The live trials that began in rounds that have ended, whatever became of them."""
        tables = "trials WHERE 1", "leases WHERE 1", "failures WHERE agent != '' AND NOT vetoed"
        ended = "round <= (SELECT max(number) FROM rounds WHERE finished NOTNULL)"
        return sum(self._db.value(f"SELECT count(*) FROM {table} AND {ended}") for table in tables)

    def live_trials(self, round_: int) -> dict[int, LiveTrial]:
        query = "SELECT trial, agent, fitness, bias, measures FROM trials WHERE round = ?"
        return {
            row.pop("trial"): LiveTrial(measures=from_json(row.pop("measures")), **row)
            for row in self._db.rows(f"{query} ORDER BY trial", round_)
        }

    def endings(self, round_: int) -> dict[int, LiveTrial | Failure]:
        """Of the round's trials so far."""
        endings: dict[int, LiveTrial | Failure] = {**self.live_trials(round_)}
        for row in self._db.rows("SELECT * FROM failures WHERE round = ?", round_):
            endings[row["trial"]] = Failure(row["agent"], row["cause"], bool(row["vetoed"]))
        return endings

    def round(self, number: int, genome: Genome) -> Round:
        (row,) = self._db.rows("SELECT * FROM rounds WHERE number = ?", number)
        return Round(
            number=number,
            generation=row["generation"],
            closing=row["closing_champion"] is not None,
            chromosomes=genome.unpack(row["chromosomes"])[integers(row["places"])],
            sim_fitness=floats(row["sim_fitness"]),
            seeds=integers(row["seeds"]),
            order=integers(row["dealing_order"]),
        )

    def measure_names(self) -> list[str]:
        """Of all trials, in the order in which they first came."""
        measures: dict[str, float] = {}
        for text in self._db.each("SELECT measures FROM trials ORDER BY round, trial"):
            measures |= from_json(text)
        return list(measures)

    def trial_figures(self, round_: int) -> TrialFigures:
        query = (
            "SELECT agent, fitness, sim_fitness, bias FROM trials WHERE round = ? ORDER BY trial"
        )
        agents, *figures = self._db.columns(query, round_)
        return TrialFigures(agents, *map(np.array, figures))

    def live_means_before(self, round_: int) -> tuple[float | None, float | None]:
        """Of the first and of the last judged round before that one."""
        mean = (
            "SELECT avg(fitness) FROM trials WHERE round = (SELECT {}(number) FROM rounds"
            f" WHERE champion NOTNULL AND number > {_LAST_CHANGE} AND number < ?)"
        )
        first, last = (self._db.value(mean.format(end), round_) for end in ("min", "max"))
        return first, last

    def failures(self) -> list[FailedTrial]:
        """The first of each chromosome that is set aside."""
        query = f"SELECT {', '.join(FailedTrial._fields)} FROM {_SET_ASIDE} ORDER BY rowid"
        return [
            FailedTrial(genes=json.loads(row.pop("genes")), vetoed=bool(row.pop("vetoed")), **row)
            for row in self._db.rows(query)
        ]

    def champion(self, round_: int | None = None) -> ChampionFile | None:
        """The champion after that round, or the latest. One that is set aside does not count."""
        query = "SELECT file FROM champions WHERE round <= ifnull(?, round) ORDER BY round DESC"
        file = self._db.value(f"{query} LIMIT 1", round_)
        champion = ChampionFile.model_validate_json(file) if file else None
        failed = f"SELECT 1 FROM {_SET_ASIDE} AND chromosome = ?"
        if champion and round_ is None and self._db.value(failed, champion.id):
            return None
        return champion

    def champion_rounds(self) -> list[dict[str, int]]:
        """The `round` and `generation` of each champion, as its file gives them."""
        generation = "json_extract(file, '$.generation') AS generation"
        return self._db.rows(f"SELECT round, {generation} FROM champions ORDER BY round")

    def closing_trials(self, champion: ChampionFile) -> list[LiveTrial]:
        """Those that the latest champion has played since the last round. They selected nothing."""
        numbers = self._db.each(
            "SELECT number FROM rounds WHERE closing_champion NOTNULL AND number > ?"
            " AND number > (SELECT ifnull(max(number), 0) FROM rounds WHERE champion NOTNULL)"
            f" AND number > {_LAST_CHANGE} ORDER BY number",
            champion.round,
        )
        return [trial for number in numbers for trial in self.live_trials(number).values()]

    def flown(self, champion: ChampionFile) -> dict[str, float]:
        """Its `seconds`, `kills` and `deaths` outside trials, over all arenas."""
        sums = "total(seconds) AS seconds, total(kills) AS kills, total(deaths) AS deaths"
        (totals,) = self._db.rows(f"SELECT {sums} FROM flights WHERE champion = ?", champion.id)
        return totals

    def agents(self) -> list[dict[str, Any]]:
        """Those that the learner knows of, with the columns of the table `agents`."""
        return self._db.rows("SELECT * FROM agents")

    def beliefs(self) -> dict[str, dict[str, Any]]:
        """The latest about each agent, in words. Its `grounds` say how sure it is."""
        query = (
            "SELECT agent, words AS beliefs, json_extract(belief, '$.grounds') AS grounds,"
            " json_extract(belief, '$.ranges') AS ranges, group_number AS 'group' FROM beliefs"
        )
        return {
            row.pop("agent"): row | {key: from_json(row[key]) for key in ("beliefs", "ranges")}
            for row in self._db.rows(query)
        }

    def revisions(self, agent: str, most: int) -> list[tuple[float, list[str]]]:
        """The latest times that its conditions changed, and what was then believed."""
        query = "SELECT time, words FROM revisions WHERE agent = ? AND changed ORDER BY rowid DESC"
        rows = self._db.rows(f"{query} LIMIT ?", agent, most)
        return [(row["time"], from_json(row["words"])) for row in reversed(rows)]

    def live_play(self, agent: str, most: int) -> list[Values]:
        """Times, sums of fitness and counts of trials: of its latest flight, or else its rounds."""
        flown = "SELECT time, fitness, trials FROM stretches WHERE agent = ?1 ORDER BY rowid DESC"
        tried = (
            "SELECT ifnull(finished, started), total(fitness), count(*) FROM rounds"
            " CROSS JOIN trials ON round = number AND agent = ?1 WHERE closing_champion ISNULL"
            " GROUP BY number ORDER BY number DESC"
        )
        columns = self._db.columns(f"{flown} LIMIT ?2", agent, most)
        if not any(columns[-1]):
            columns = self._db.columns(f"{tried} LIMIT ?2", agent, most)
        return [np.array(column[::-1]) for column in columns]

    def main_model(self) -> tuple[dict[str, Any], list[str] | None]:
        """Of the group with the most arenas, and its words if they were stored."""
        query = "SELECT model, standing FROM checkpoint, run WHERE group_number = main_group"
        for row in self._db.rows(query):
            model = from_json(row["model"])
            model.pop(MAP_TEXT, None)
            return in_brief(model), from_json(row["standing"]).get("words")
        return {}, []

    def group_champions(self) -> dict[int, ChampionFile]:
        """Under `adaptive`, those that `champion_file` names."""
        rows = self._db.rows("SELECT group_number, champion FROM checkpoint WHERE champion NOTNULL")
        read = ChampionFile.model_validate_json
        return {row["group_number"]: read(row["champion"]) for row in rows}

    def agent_totals(self, rounds: range) -> dict[str, AgentTotals]:
        """Of each agent that has played in these rounds."""
        # Closing trials are of the champion alone, and are not simulated.
        within = "number BETWEEN ?1 AND ?2"
        closing = f"SELECT number FROM rounds WHERE {within} AND closing_champion NOTNULL"
        compared = f"FILTER (WHERE round NOT IN ({closing}) AND round > {_LAST_CHANGE})"
        agents, *totals = self._db.columns(
            f"SELECT agent, count(*), count(*) {compared}, total(fitness) {compared},"
            f" total(sim_fitness) {compared} FROM trials WHERE round BETWEEN ?1 AND ?2"
            " GROUP BY agent",
            rounds.start,
            rounds.stop - 1,
        )
        return dict(zip(agents, map(AgentTotals, *totals), strict=True))


def _open_to_read(path: Path) -> tuple[Database, int]:
    """With its format."""
    database = Database(path, "mode=ro")
    try:
        return database, database.format
    except RunError:
        database.close()
        if path.with_name(f"{path.name}-wal").exists():
            raise
    # SQLite makes files beside a database even to read it, unless told that nobody writes to it.
    database = Database(path, "mode=ro&immutable=1")
    return database, database.format
