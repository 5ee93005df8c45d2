"""One pilot against another in the real game."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from agent.xpilot.private import play
from arena.genes import Values
from arena.roster import load_entrant
from arena.setups import Measures
from palpilot.settings import Settings, merge
from palpilot.xpilot_task import private_missions, trial_rules


def real_duel(
    first: str, second: str, settings: Settings
) -> tuple[Callable[[Values, NDArray[np.int64]], Measures], Values]:
    """A function that plays a trial for each row of values and its seed; the first's values."""
    pilot, values = load_entrant(first)
    changes = {"pilot": pilot.name, "live": merge(settings.live, {"opponent": second})}
    settings = settings.model_copy(update=changes).with_presets()
    mission = private_missions(pilot, trial_rules(settings), settings).at(0)
    return partial(play, mission, logbook=False), values
