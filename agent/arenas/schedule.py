"""Conditions that change in mid-run."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Schedule(Generic[T]):
    """What holds in each round. Each change builds on those before it."""

    def __init__(
        self,
        first: T,
        changes: Mapping[int, Mapping[str, Any]],
        change: Callable[[T, Mapping[str, Any]], T],
    ) -> None:
        self.stages = {0: first}
        for round_ in sorted(changes):
            self.stages[round_] = change(self.at(round_), changes[round_])

    def at(self, round_: int) -> T:
        return self.stages[max(start for start in self.stages if start <= round_)]
