"""Fitness biasing, as in Parker and Fritzsche (2011), section III, and its control."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learner.rounds import RoundResults, Update
from protocol.bias import Biasing


@dataclass(frozen=True)
class FitnessBiasing:
    """The agents' biases stand, and the best live trial wins."""

    biasing: Biasing
    rounds_remembered = 1

    def conclude(self, rounds: Sequence[RoundResults], last: Update | None) -> Update:
        latest = rounds[-1]
        return Update(
            biases=np.array([trial.bias for trial in latest.trials]),
            champion=latest.round.chromosomes[latest.measures["fitness"].argmax()],
        )


@dataclass(frozen=True)
class NoCorrection:
    """It trusts the simulator, and takes nothing from live trials."""

    biasing: Biasing
    rounds_remembered = 1

    def conclude(self, rounds: Sequence[RoundResults], last: Update | None) -> Update:
        round_ = rounds[-1].round
        neutral = np.full(len(round_.seeds), self.biasing.neutral)
        return Update(neutral, round_.chromosomes[round_.sim_fitness.argmax()])
