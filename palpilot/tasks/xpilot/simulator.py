"""The Xpilot arena as the learner's simulator.

Beside the keys of `Conditions`, a model may hold a map's text, and genes for the opponent as text.
"""

import base64
from copy import copy
from functools import lru_cache
from typing import Self

import numpy as np

from arena.game.conditions import Handicaps
from arena.game.practice import practise
from arena.game.setups import Setup, world_of
from arena.game.trials import play
from arena.maps.reader import parse_map
from arena.pilots.loading import Flyer
from learner.simulator import (
    MAP_TEXT,
    PRACTICE,
    SLOPES,
    Knob,
    Measures,
    Model,
    Seeds,
    Setting,
    Simulator,
)
from protocol.genes import Values

OPPONENT_GENES = "opponent_genes"
_KEPT_SETUPS, _KEPT_MAPS = 256, 32


def genes_as_text(values: Values) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _knobs(setup: Setup) -> dict[str, Knob]:
    """They are read from live play, never searched for, so none lists other values."""
    own = setup.conditions
    starts = {name: getattr(own, name) for name in (*Handicaps.model_fields, "senses", "map")}
    starts["shot_speed"] = own.shot_speed or float(setup.world.shot_speed)
    if setup.opponent.pilot.control == "pilot":  # one in Python cannot be asked what it would do
        starts["opponent"] = own.opponent
    return {name: Knob.among(start, ()) for name, start in starts.items()}


class ArenaSimulator(Simulator):
    def __init__(self, setup: Setup, threads: int) -> None:
        self.setup, self._threads = setup, threads
        self._rival: Flyer | None = None
        self._setup_for = lru_cache(_KEPT_SETUPS)(self._new_setup)
        self._on_map = lru_cache(_KEPT_MAPS)(self._new_setup_on_map)
        self.knobs = _knobs(setup)

    def against(self, values: Values) -> Self:
        other = copy(self)
        other._rival = Flyer(self.setup.pilot, values)
        return other

    def setup_for(self, model: Model) -> Setup:
        return self._setup_for(tuple(model.items()))

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        setup = self.setup_for({key: model[key] for key in model if key != PRACTICE})
        if self._rival:
            setup = copy(setup)
            setup.opponent = self._rival
        if PRACTICE not in model:
            return play(setup, values, seeds, self._threads)
        measures, slopes = practise(setup, values, seeds, float(model[PRACTICE]), self._threads)
        return measures | {SLOPES: slopes}

    def _new_setup(self, model: tuple[tuple[str, Setting], ...]) -> Setup:
        changes = dict(model)
        text, genes = (str(changes.pop(key, "")) for key in (MAP_TEXT, OPPONENT_GENES))
        conditions = self.setup.conditions.changed(changes)
        setup = self._on_map(conditions.map, text).under(conditions)
        if genes:
            setup, pilot = copy(setup), setup.opponent.pilot
            values = np.frombuffer(base64.b64decode(genes), "<f4").astype(np.float64)
            setup.opponent = Flyer(pilot, pilot.genes.within_range(values))
        return setup

    def _new_setup_on_map(self, name: str, text: str) -> Setup:
        """Building a map's tables is slow, so the setups on one map share them."""
        base = self.setup
        setup = base.under(base.conditions.changed({"map": name}))
        if text:
            setup = copy(setup)
            setup.map = parse_map(text)
            setup.world = world_of(setup.conditions, setup.map)
        return setup
