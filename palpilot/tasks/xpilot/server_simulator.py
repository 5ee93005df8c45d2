"""The real game, stepped as fast as it goes, behind the learner's interface."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agent.arenas.xpilot.private import play
from agent.xpilot.setups import ServerSetup
from arena.maps.reader import load_map
from learner.simulator import Knob, Measures, Model
from protocol.common.genes import Values


@dataclass(frozen=True)
class ServerSimulator:
    """It uses one core. Its results do not follow from the seeds, since a server seeds itself."""

    setup: ServerSetup

    @property
    def knobs(self) -> dict[str, Knob]:
        return {}

    @cached_property
    def map_text(self) -> str:
        """It started the server itself, so it knows what a client is told."""
        return load_map(self.setup.conditions.map, self.setup.conditions.walls_only).text

    def is_new_map(self, text: str) -> bool:
        return False  # it is never a learner's simulator

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        setup = replace(self.setup, conditions=self.setup.conditions.changed(model))
        return play(setup, values, seeds, detailed)
