"""A run's champions, flown again under its simulated conditions."""

import json
import re
import threading
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from arena.game.scenes import play_scenes
from arena.pilots.loading import BUILT_IN
from arena.units import FPS
from learner.store.reader import History
from palpilot.runs.experiment import stored_settings
from palpilot.settings import validated
from palpilot.tasks.xpilot.games import conditions_of, new_game, runs_a_file, stored_champion
from palpilot.web.channel import replay_json
from protocol.champions import ChampionFile
from protocol.plumbing.errors import InputError

MAX_FRAMES = 300 * FPS
MAX_SHIP_FRAMES = 40_000  # a replay of many ships is shorter, which keeps it to some megabytes
MAX_CHAMPIONS = 200  # to choose from; a longer run's are sampled evenly
OWN_OPPONENT = "the run's own"

_one_at_a_time = threading.Lock()


def replay_choices(history: History) -> dict[str, Any] | None:
    """None for a user's own task, which has no arena."""
    settings = validated(history.settings)
    if settings.task:
        return None
    champions = history.champion_rounds()
    spread = np.linspace(0, len(champions) - 1, min(len(champions), MAX_CHAMPIONS))
    return {
        "champions": [champions[round(place)] for place in spread],
        "opponents": [OWN_OPPONENT, *BUILT_IN],
        "runs_a_file": runs_a_file(settings, "sim"),
    }


def replay(directory: Path, round_: int, opponent: str, seed: int) -> str:
    """As JSON. `opponent` is one of the choices or `round N`, and never a path."""
    with closing(History.of(directory)) as history:
        if history.settings.get("task"):
            raise InputError("this run's task has no arena to show")
        settings = json.dumps(stored_settings(history, directory))
        champion = _champion(history, round_)
        if rival := re.fullmatch(r"round (\d{1,18})", opponent):
            opponent = _champion(history, int(rival[1]))
        elif opponent not in (OWN_OPPONENT, *BUILT_IN):
            raise InputError(f"there is no opponent {opponent!r}")
    with _one_at_a_time:
        return _replay(settings, champion, opponent, seed)


def _champion(history: History, round_: int) -> str:
    if champion := history.champion(round_):
        return champion.model_dump_json()
    raise InputError("this run has no champion yet")


@lru_cache(8)
def _replay(stored: str, champion: str, opponent: str, seed: int) -> str:
    """`champion` is a champion file's text, and `opponent` is another or a name."""
    settings = validated(json.loads(stored))
    pilot, values = stored_champion(settings, ChampionFile.model_validate_json(champion))
    conditions = conditions_of(settings, "sim")
    if opponent != OWN_OPPONENT:
        conditions |= {"opponent": opponent if opponent in BUILT_IN else "idle", "style": {}}
    setup = new_game(pilot, settings, "sim", conditions).in_arena()
    if opponent not in (OWN_OPPONENT, *BUILT_IN):
        setup.opponent = stored_champion(settings, ChampionFile.model_validate_json(opponent))
    ships = setup.conditions.ships + setup.conditions.enemies
    frames = min(MAX_FRAMES, MAX_SHIP_FRAMES // ships)
    return replay_json(islice(play_scenes(setup, values, seed), frames))
