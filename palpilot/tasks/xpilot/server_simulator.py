"""The real game, stepped as fast as it goes, behind the learner's interface."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agent.arenas.xpilot.private import play
from agent.xpilot.setups import ServerSetup
from learner.simulator import Knob, Measures, Model
from protocol.common.genes import Values


@dataclass(frozen=True)
class ServerSimulator:
    """It uses one core. Its results do not follow from the seeds, since a server seeds itself."""

    setup: ServerSetup

    @property
    def knobs(self) -> dict[str, Knob]:
        return {}

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        setup = replace(self.setup, conditions=self.setup.conditions.changed(model))
        return play(setup, values, seeds, detailed)
