"""A case of a study: one set of settings, under which methods are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from learner.simulator import Setting
from palpilot.settings import Settings, Tree, merge, validated
from protocol.common.models import Strict


def _method_name(word: object) -> str:
    return str(word).strip().lower().replace("_", "-").replace("randomized", "randomised")


MethodName = Annotated[
    Literal["paper", "adaptive", "sim-only", "randomised", "live-only", "oracle"],
    BeforeValidator(_method_name),
]
NO_LIVE_SIDE = {"sim-only", "randomised"}  # these evolve alike under any live conditions
NO_LIVE_TRIALS = {*NO_LIVE_SIDE, "oracle"}


class Measuring(Strict):
    measure_every: int = Field(5, ge=1)
    population_games: int = Field(2, ge=1, le=1000)  # for each chromosome
    champion_games: int = Field(200, ge=1, le=1_000_000)
    fitness_scale: float = Field(1, gt=0)  # puts trials of unlike lengths on one axis
    round_delay: int = Field(0, ge=0)  # generations for which a round is out, under `anytime`


@dataclass(frozen=True)
class Case:
    """An arm, at one value of each setting that it sweeps."""

    arm: str
    swept: dict[str, Setting]
    methods: tuple[MethodName, ...]
    settings: Settings
    measuring: Measuring
    fleet: dict[str, Tree]  # each agent's changes to `live`
    final_round: bool = False  # whether the last generation has a round, due or not
    method_changes: Mapping[str, Tree] = field(default_factory=dict)  # to the settings

    def for_method(self, method: MethodName) -> Self:
        changes = self.method_changes.get(method)
        return self.changed(changes) if changes else self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return replace(self, settings=validated(merge(self.settings.given(), changes)))

    @property
    def agents(self) -> dict[str, Settings]:
        return {
            name: self.settings.model_copy(update={"live": merge(self.settings.live, changes)})
            for name, changes in (self.fleet or {"agent": {}}).items()
        }

    @property
    def compared_at(self) -> int:
        """The generation of the last round. Later ones give a live method nothing new."""
        last, interval = self.settings.generations, self.settings.interval
        return last if self.final_round else last // interval * interval or last

    def has_round(self, generation: int) -> bool:
        is_final = self.final_round and generation == self.settings.generations
        return is_final or generation % self.settings.interval == 0

    def round_back_at(self, generation: int) -> int:
        """The learner waits for a round that would still be out when the last one is due."""
        if generation == self.compared_at:
            return generation
        return min(generation + self.measuring.round_delay, self.compared_at - 1)

    def measures(self, generation: int) -> bool:
        always = 1, self.compared_at, self.settings.generations
        return generation in always or generation % self.measuring.measure_every == 0
