"""Presets: a setting whose value brings other defaults with it."""

from collections.abc import Mapping
from typing import Any

from palpilot.settings.trees import Tree, merge

HOME = "home"  # in a pilot's preset: its conditions on either side, which its champions have too

# By the setting and the value that call for them. An earlier one wins, and may call for a later.
PRESETS: dict[str, dict[str, Tree]] = {
    "method": {"paper": {"champion": "method"}},
    "preset": {
        "paper": {},
        "strong": {
            "pilot": "net",
            "optimiser": "es",
            "population": 128,
            "sim_trials": 1,
            "sim": {"senses": "client"},
            "method": "adaptive",
            "anytime": True,
            "champion": "contest",
            "round_size": 64,
            "interval": 100,
            "generations": 2000,
        },
    },
    "pilot": {
        "rules": {
            "population": 128,
            "generations": 145,
            "fitness": "survival",
            "trial_seconds": 300.0,
            HOME: {"map": "bar", "opponent": "robot"},
        },
    },
}

# A preset gives none of these to a task file.
GAME_KEYS = {"pilot", "hidden", "imitate", "fitness", "trial_seconds", "sim"}


def with_presets(given: Mapping[str, Any]) -> Tree:
    """The given settings, over the defaults of each preset that they call for."""
    tree = dict(given)
    for key, presets in PRESETS.items():
        preset = presets.get(str(tree.get(key)).lower(), {})
        left_out = {HOME, *(GAME_KEYS if tree.get("task") else ())}
        tree = merge({name: it for name, it in preset.items() if name not in left_out}, tree)
    return tree


def home_conditions(pilot: str) -> Tree:
    return dict(PRESETS["pilot"].get(pilot, {}).get(HOME, {}))
