"""Settings: what they are, where they come from, their presets, and the files that they name."""

from palpilot.settings.models import (
    AGENT_KEYS,
    LEARNER_KEYS,
    RUN_KEYS,
    Experiment,
    RunSettings,
    Settings,
    TaskSettings,
    refuse_unknown,
    validated,
)
from palpilot.settings.reading import ENV_PREFIX, assignment, load_settings, read_toml
from palpilot.settings.trees import Tree, flatten, merge, nest

__all__ = [
    "AGENT_KEYS",
    "ENV_PREFIX",
    "LEARNER_KEYS",
    "RUN_KEYS",
    "Experiment",
    "RunSettings",
    "Settings",
    "TaskSettings",
    "Tree",
    "assignment",
    "flatten",
    "load_settings",
    "merge",
    "nest",
    "read_toml",
    "refuse_unknown",
    "validated",
]
