"""What a study's directory holds: a manifest that lists its runs, and a record of each."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from learner.simulator import Setting
from palpilot.jobs.folders import ResultsFolder, read_stored
from palpilot.settings.files import with_ace1
from protocol.champions import ChampionFile
from protocol.plumbing.errors import InputError
from protocol.plumbing.models import Strict

MANIFEST = "study.json"
RUNS, CHAMPIONS, GIFS = "runs", "champions", "gifs"


class Point(Strict):
    """One measured generation. Both fitness figures come from fresh live games."""

    generation: int
    live_trials: int
    population_fitness: float
    champion_fitness: float
    measures: dict[str, float]  # other means of those games, and what the simulator said

    @property
    def figures(self) -> dict[str, float]:
        return self.measures | {
            "population_fitness": self.population_fitness,
            "champion_fitness": self.champion_fitness,
        }


class RoundRecord(BaseModel):
    round: int
    generation: int
    sim_mean: float
    live_mean: float
    bias_quartiles: tuple[float, float, float]  # of the biases that it gave
    model: dict[str, Setting]
    notes: dict[str, Any]
    cpu_seconds: float  # that the method took to conclude from it
    failures: list[str] = []  # the cause of each trial that gave no fitness


class RunRecord(Strict):
    points: list[Point]
    rounds: list[RoundRecord]
    compared_at: int
    champion: ChampionFile  # of that generation
    cpu_seconds: float

    @property
    def compared(self) -> Point:
        return next(point for point in self.points if point.generation == self.compared_at)


class Place(Strict):
    """Where a run stands in its study."""

    arm: str
    swept: dict[str, Setting]
    method: str
    seed: int

    @property
    def case(self) -> str:
        parts = self.arm, *(f"{key} = {value}" for key, value in self.swept.items())
        return ", ".join(filter(None, parts))


class Manifest(Strict):
    format: Literal[1, 2, 3] = 3  # of the whole directory; in format 2, `ace` means `ace1`
    name: str
    description: str
    baseline: str = ""  # the arm with which the others are compared
    cases: list[dict[str, Any]]  # their settings, for whoever reads the results later
    identities: dict[str, dict[str, Any]] = {}  # what each digest in a run's name stands for
    runs: list[tuple[Place, str]]  # each with the name of its file
    code: str = ""  # a digest of the palpilot that played its first run

    @property
    def keeps_ace1(self) -> bool:
        """If so, it stays in format 2."""
        return self.format == 2 and any(with_ace1(one) != one for one in self.identities.values())

    def identities_by_case(self) -> dict[tuple[str, str], dict[str, Any]]:
        """For each case and method. Format 1 has none."""
        return {
            (place.case, place.method): self.identities[name.rpartition("-")[2]]
            for place, name in (self.runs if self.identities else ())
        }


@dataclass(frozen=True)
class Result:
    place: Place
    record: RunRecord


@dataclass(frozen=True)
class Results:
    name: str
    description: str
    runs: tuple[Result, ...]
    directory: Path = field(compare=False)
    manifest: Manifest = field(compare=False, repr=False)

    def by_case(self) -> list[dict[str, list[Result]]]:
        """For each case, each method's runs in the order of their seeds."""
        cases: dict[tuple[str, str], dict[str, list[Result]]] = {}
        for run in self.runs:
            methods = cases.setdefault((run.place.arm, run.place.case), {})
            methods.setdefault(run.place.method, []).append(run)
        return list(cases.values())

    @property
    def cpu_seconds(self) -> float:
        """Arms that share a run share its record, which counts once."""
        records = {id(run.record): run.record for run in self.runs}
        return sum(record.cpu_seconds for record in records.values())


def read_results(directory: str | Path) -> Results:
    """Of a finished study."""
    directory = Path(directory).expanduser()
    if not (directory / MANIFEST).is_file():
        raise InputError(f"{directory} holds no study")
    manifest = read_stored(Manifest, directory / MANIFEST)
    file = ResultsFolder(directory, "study", RUNS).file
    if missing := sum(not file(name).exists() for _, name in manifest.runs):
        raise InputError(f"{directory} lacks {missing} of its runs; `palpilot study` resumes it")
    record = cache(lambda name: read_stored(RunRecord, file(name)))
    runs = tuple(Result(place, record(name)) for place, name in manifest.runs)
    return Results(manifest.name, manifest.description, runs, directory, manifest)


def columns(place: Place) -> dict[str, Setting]:
    """The cells that name a run in a table."""
    arm: dict[str, Setting] = {"arm": place.arm} if place.arm else {}
    return arm | place.swept | {"method": place.method, "seed": place.seed}
