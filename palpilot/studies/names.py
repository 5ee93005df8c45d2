"""The names of a study's runs: METHOD-SEED-DIGEST.

The digest covers what the case sets to other than its default, and the contents of its files. So
it stays the same when files move, and when a later release adds a setting.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from palpilot.settings import Tree, flatten
from palpilot.settings.files import is_path, map_text, may_name_a_file
from palpilot.settings.models import LIVE_KEYS
from palpilot.studies.cases import Case
from palpilot.studies.files import StudyFiles


def run_name(method: str, seed: int, digest: str) -> str:
    return f"{method}-{seed}-{digest}"


def identity(case: Case, files: StudyFiles) -> Tree:
    """All that decides the results of a case's run, but its method and seed, by dotted key."""
    tree = case.settings.model_dump(mode="json", exclude_defaults=True)
    tree |= case.measuring.model_dump(exclude_defaults=True)
    if case.final_round and case.settings.generations % case.settings.interval:
        tree["final_round"] = True
    if case.fleet:
        agents = enumerate(case.fleet.items(), 1)
        tree["fleet"] = {str(place): {"name": name, "live": it} for place, (name, it) in agents}
    return flatten(files.by_content(tree if case.settings.task else map_text(tree, _in_lower_case)))


def _in_lower_case(key: Sequence[str], text: str) -> str:
    """The game's built-in names, which are read in any case."""
    return text.lower() if may_name_a_file(key) and not is_path(text) else text


def simulation_digest(case: Case) -> str:
    """Cases with the same one have the same evolution, under a method with no live side."""
    return digest_of(case.settings.model_dump(exclude=LIVE_KEYS))


def format_1_digest(case: Case) -> str:
    """The digest by which release 0.1.0 named the case's runs."""
    agents = []
    for name, settings in case.agents.items():
        given = flatten(settings.model_dump(mode="json", exclude_defaults=True))
        for key, value in given.items():
            is_file_key = key.split(".")[-1] in ("pilot", "task", "map", "opponent")
            if is_file_key and os.path.isfile(str(value)):  # noqa: PTH113 (it never raises)
                given[key] = hashlib.sha256(Path(value).read_bytes()).hexdigest()
        agents.append((name, given))
    measuring = {"measure_every", "population_games", "champion_games", "fitness_scale"}
    return digest_of("0.1.0", agents, case.measuring.model_dump(include=measuring))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]
