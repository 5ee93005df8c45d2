"""The real game, stepped as fast as it goes, behind the learner's interface."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agent.xpilot.missions import Mission
from agent.xpilot.private import play
from arena.genes import Bits
from learner.simulator import Knob, Measures, Model


@dataclass(frozen=True)
class RealGame:
    """It uses one core. Its results do not follow from the seeds, since a server seeds itself."""

    mission: Mission

    @property
    def knobs(self) -> dict[str, Knob]:
        return {}

    def score(
        self, chromosomes: Bits, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        mission = replace(self.mission, conditions=self.mission.conditions.changed(model))
        return play(mission, mission.pilot.genome.decode(chromosomes), seeds, detailed)
