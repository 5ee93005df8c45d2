"""The Xpilot arena as the learner's simulator."""

import math
from copy import copy
from functools import lru_cache
from typing import Self

import numpy as np
import structlog
from numpy.typing import NDArray

from arena.game.setups import Setup, world_of
from arena.game.trials import play
from arena.maps.reader import parse_map
from arena.pilots.loading import Flyer, load_pilot
from arena.senses.flight_stats import HABITS
from arena.units import DEGREES_PER_HEADING
from learner.simulator import MAP_TEXT, Knob, Measures, Model, Setting, StandIn
from protocol.genes import Values
from protocol.plumbing.errors import InputError

OPPONENTS = ("sel", "robot", "expert", "idle")  # the kinds that a live enemy may be taken for
STAND_IN = "standin"


KEPT_SETUPS, KEPT_MAPS = 256, 32


class ArenaSimulator:
    def __init__(self, setup: Setup, threads: int) -> None:
        self.setup, self._threads = setup, threads
        self._rival: Flyer | None = None
        self._setup_for = lru_cache(KEPT_SETUPS)(self._new_setup)
        self._on_map = lru_cache(KEPT_MAPS)(self._new_setup_on_map)

    @property
    def map_text(self) -> str:
        return self.setup.map.text

    def is_new_map(self, text: str) -> bool:
        try:
            return not self._on_map(self.setup.conditions.map, text).map.plays_like(self.setup.map)
        except InputError as error:
            structlog.get_logger().warning("reported_map_unusable", reason=str(error))
            return False

    def against(self, values: Values) -> Self:
        other = copy(self)
        other._rival = Flyer(self.setup.pilot, values)
        return other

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

    @property
    def stand_in(self) -> StandIn:
        genes = load_pilot(STAND_IN).genes
        ranges = {f"style.{name}": (gene.low, gene.high) for name, gene in genes.items()}
        return StandIn(
            {"opponent": STAND_IN, "enemy.turn_limit": genes["turn_rate"].high}, ranges, HABITS
        )

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        setup = self._setup_for(tuple(model.items()))
        if self._rival:
            setup = copy(setup)
            setup.opponent = self._rival
        return play(setup, values, seeds, self._threads, flight_stats=detailed)

    def _new_setup(self, model: tuple[tuple[str, Setting], ...]) -> Setup:
        changes = dict(model)
        text = str(changes.pop(MAP_TEXT, ""))
        conditions = self.setup.conditions.changed(changes)
        return self._on_map(conditions.map, text).under(conditions)

    def _new_setup_on_map(self, name: str, text: str) -> Setup:
        """Building a map's tables is slow, so the setups on one map share them."""
        base = self.setup
        setup = base.under(base.conditions.changed({"map": name}))
        if text:
            setup = copy(setup)
            setup.map = parse_map(text)
            setup.world = world_of(setup.conditions, setup.map)
        return setup
