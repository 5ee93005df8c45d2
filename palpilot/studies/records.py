"""What a study keeps of each of its runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from learner.simulator import Setting
from protocol.champions import ChampionFile
from protocol.plumbing.models import Strict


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
    baseline: str = ""  # the arm with which the others are compared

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


def columns(place: Place) -> dict[str, Setting]:
    """The cells that name a run in a table."""
    arm: dict[str, Setting] = {"arm": place.arm} if place.arm else {}
    return arm | place.swept | {"method": place.method, "seed": place.seed}
