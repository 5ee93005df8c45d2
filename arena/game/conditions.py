"""Conditions, which may differ between two arenas, and a trial's rules, which may not."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from arena.units import FPS
from protocol.common.models import AnyCase, Strict

MAX_LAG = 32
MAX_JITTER = 15
KILL_POINTS = 1000
DEATH_FRAMES = 20 * FPS  # taken off the clock


class Conditions(Strict):
    map: str = "box"
    walls_only: bool = False
    opponent: str = "sel"
    style: dict[str, float] = {}  # values for the opponent's genes
    senses: Annotated[Literal["exact", "client"], AnyCase] = "exact"
    # The rest affect the learning ship alone.
    lag: int = Field(0, ge=0, le=MAX_LAG)
    jitter: int = Field(0, ge=0, le=MAX_JITTER)
    every: int = Field(1, ge=1, le=FPS)
    drop: float = Field(0, ge=0, lt=1)
    power: float = Field(45, ge=5, le=55)
    turn_limit: float = Field(15, ge=0, le=180)
    shot_speed: float | None = Field(None, ge=1, le=1000)  # None: the map's

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With keys such as `lag` or `style.aim_error` set anew. A new opponent drops the style."""
        fields = self.model_dump()
        if changes.get("opponent", self.opponent) != self.opponent:
            fields["style"] = {}
        for key, value in changes.items():
            if key.startswith("style."):
                fields["style"] = fields["style"] | {key.removeprefix("style."): value}
            else:
                fields[key] = value
        return self.model_validate(fields)


class Rules(Strict):
    """`combat`: a point a frame alive and 1,000 a kill, on a clock that deaths shorten.

    `survival`: one life from a fixed base, scored as its frames squared.
    """

    fitness: Annotated[Literal["combat", "survival"], AnyCase] = "combat"
    frames: int = Field(120 * FPS, ge=1, le=1_000_000)

    @property
    def best_fitness(self) -> float:
        if self.fitness == "survival":
            return float(self.frames**2)
        return self.frames + KILL_POINTS * (self.frames // (3 * FPS) + 1)
