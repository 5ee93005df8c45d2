"""The Xpilot arena as the learner's simulator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arena.genes import Bits
from arena.setups import Setup
from arena.trials import play
from learner.simulator import Knob, Measures, Model


@dataclass(frozen=True)
class ArenaSimulator:
    setup: Setup
    threads: int

    @property
    def knobs(self) -> dict[str, Knob]:
        return {}

    def score(
        self, chromosomes: Bits, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        values = self.setup.pilot.genome.decode(chromosomes)
        setup = self.setup.under(self.setup.conditions.changed(model))
        return play(setup, values, seeds, self.threads, logbook=detailed)
