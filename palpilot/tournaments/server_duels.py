"""One pilot against another in the real game."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from agent.arenas.xpilot.private import play
from arena.game.fitness import Measures
from arena.pilots.loading import load_entrant
from palpilot.settings import Settings, merge
from palpilot.tasks.xpilot.task import private_setups, trial_rules
from protocol.common.genes import Values


def real_duel(
    first: str, second: str, settings: Settings
) -> tuple[Callable[[Values, NDArray[np.int64]], Measures], Values]:
    """A function that plays a trial for each row of values and its seed; the first's values."""
    pilot, values = load_entrant(first)
    changes = {"pilot": pilot.name, "live": merge(settings.live, {"opponent": second})}
    settings = settings.model_copy(update=changes).with_presets()
    setup = private_setups(pilot, trial_rules(settings), settings).at(0)
    return partial(play, setup, flight_stats=False), values
