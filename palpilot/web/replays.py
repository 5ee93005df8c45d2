"""A run's champions, flown again under its simulated conditions."""

import json
import re
import threading
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from arena.game.replays import play_scenes
from arena.game.setups import Setup
from arena.pilots.loading import BUILT_IN, Entrant, Pilot, load_pilot
from arena.units import FPS
from learner.store.reader import History
from palpilot.launch.experiment import stored_settings
from palpilot.settings import validated
from palpilot.tasks.xpilot.task import side_conditions, trial_rules
from palpilot.web.channel import scene_data, wall_data
from protocol.common.champions import ChampionFile
from protocol.common.errors import InputError

MAX_FRAMES = 300 * FPS
OWN_OPPONENT = "the run's own"

_one_at_a_time = threading.Lock()


def replay_choices(history: History) -> dict[str, Any] | None:
    """None for a user's own task, which has no arena."""
    settings = validated(history.settings)
    if settings.task:
        return None
    files = [history.job.pilot, str(settings.sim.get("opponent", ""))]
    return {
        "champions": history.champion_rounds(),
        "opponents": [OWN_OPPONENT, *BUILT_IN],
        # Opening a page must not run a Python file that came with a run.
        "runs_a_file": any(name and name.lower() not in BUILT_IN for name in files),
    }


def gene_ranges(history: History) -> dict[str, tuple[float, float]]:
    """Of a built-in pilot's genes. Those of a user's file could be had only by running it."""
    if history.job.pilot not in BUILT_IN:
        return {}
    genes = load_pilot(history.job.pilot).genes
    return {name: (gene.low, gene.high) for name, gene in genes.items()}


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
    pilot = load_pilot(settings.pilot)
    conditions = side_conditions(pilot, "sim", settings.sim)
    if opponent != OWN_OPPONENT:
        name = opponent if opponent in BUILT_IN else "idle"
        conditions = conditions.changed({"opponent": name})
    setup = Setup(pilot, conditions, trial_rules(settings))
    if opponent not in (OWN_OPPONENT, *BUILT_IN):
        setup.opponent = _entrant(pilot, opponent)
    scenes = list(islice(play_scenes(setup, _entrant(pilot, champion).values, seed), MAX_FRAMES))
    return json.dumps({"map": wall_data(scenes[0].wall_map), "scenes": [*map(scene_data, scenes)]})


def _entrant(pilot: Pilot, champion: str) -> Entrant:
    genes = ChampionFile.model_validate_json(champion).genes
    return Entrant(pilot, pilot.genes.parse(pilot.from_table(genes)))
