"""What a run needs from a method. All its functions are pure."""

from collections.abc import Sequence
from typing import Protocol

from learner.rounds import RoundResults, Update
from protocol.bias import Biasing


class Method(Protocol):
    @property
    def biasing(self) -> Biasing:
        """How its biases correct simulated fitness."""
        ...

    @property
    def rounds_remembered(self) -> int: ...

    def conclude(self, rounds: Sequence[RoundResults], last: Update | None) -> Update:
        """From the latest rounds, oldest first. Each has at least one trial."""
        ...
