"""The Xpilot arena as the learner's simulator."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_pilot
from arena.units import DEGREES_PER_HEADING
from learner.simulator import Knob, Measures, Model
from protocol.common.genes import Values

OPPONENTS = ("sel", "robot", "expert", "idle")  # the kinds that a live enemy may be taken for


@dataclass(frozen=True)
class ArenaSimulator:
    setup: Setup
    threads: int

    @property
    def knobs(self) -> dict[str, Knob]:
        now = self.setup.conditions
        opponent = now.opponent
        shot_speed = now.shot_speed or float(self.setup.world.shot_speed)
        # A ship turns by whole headings, so only one limit for each is worth trying.
        turn_limits = [math.ceil(steps * DEGREES_PER_HEADING) for steps in range(1, 13)]
        knobs = {
            "lag": Knob.among(now.lag, range(13)),
            "jitter": Knob.among(now.jitter, range(7)),
            "every": Knob.among(now.every, range(1, 7)),
            "drop": Knob.among(now.drop, [share / 20 for share in range(17)]),
            "senses": Knob.among(now.senses, ["exact", "client"]),
            "power": Knob.among(now.power, [power / 2 for power in range(10, 111, 5)]),
            "turn_limit": Knob.among(now.turn_limit, turn_limits),
            "shot_speed": Knob.among(shot_speed, range(5, 46)),
            "opponent": Knob.among(opponent, OPPONENTS),
        }
        for name, gene in load_pilot("sel").genes.items():
            start = now.style.get(name, gene.default) if opponent == "sel" else gene.default
            values = np.linspace(gene.low, gene.high, 22)[1:].tolist()
            knobs[f"style.{name}"] = Knob.among(start, values, only_if=("opponent", "sel"))
        return knobs

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        setup = self.setup.under(self.setup.conditions.changed(model))
        return play(setup, values, seeds, self.threads, flight_stats=detailed)
