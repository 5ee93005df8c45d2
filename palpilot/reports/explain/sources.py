"""What to explain, and in which game: a named pilot, or a run's champion in the run's own game."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from arena.pilots.loading import Entrant, is_built_in, load_entrant
from learner.plan import Purpose
from learner.store.reader import CHAMPION, DATABASE, History
from palpilot.launch.cores import usable_cores
from palpilot.launch.experiment import stored_settings
from palpilot.reports.champions import conditions_of, setup_for, stored_champion
from palpilot.reports.explain.explanation import Explanation, explain_pilot
from palpilot.settings import Settings, merge, validated
from protocol.common.errors import InputError


def explain_named(
    name: str, given: Settings, trials: int | None, on_progress: Callable[[float], None]
) -> Explanation:
    path = Path(name).expanduser()
    directory = path.parent if path.name == CHAMPION and path.is_file() else path
    if is_built_in(name) or not (directory / DATABASE).is_file():
        if path.is_dir() and not is_built_in(name):
            raise InputError(f"{name} holds no run")
        entrant = load_entrant(name if is_built_in(name) else str(path))
        settings = given.model_copy(update={"pilot": entrant.pilot.name}).with_presets()
        return explain_entrant(entrant, settings, trials, on_progress)
    with closing(History.of(directory)) as history:
        stored, champion = live_settings(history, directory), history.champion()
    if stored.task:
        raise InputError(f"{name} evolved a task of your own, which has no arena to fly in")
    if champion is None:
        raise InputError(f"the run {name} has no champion yet")
    asked = given.given()
    if "opponent" in given.live:
        stored.live.pop("style", None)
    settings = validated(merge(stored.given(), asked))
    return explain_entrant(stored_champion(settings, champion), settings, trials, on_progress)


def live_settings(history: History, directory: Path) -> Settings:
    """Agents that were started by themselves leave no conditions, so the simulator's stand in."""
    stored = stored_settings(history, directory)
    settings = validated(stored)
    if settings.task or "live" in stored:
        return settings
    return validated(stored | {"live": conditions_of(settings, "sim") | {"senses": "client"}})


def explain_entrant(
    entrant: Entrant,
    settings: Settings,
    trials: int | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Explanation:
    setup = setup_for(entrant.pilot, settings, "live", conditions_of(settings, "live"))
    rng, threads = settings.rng(Purpose.MEASURING, 0), settings.threads or usable_cores()
    return explain_pilot(setup, entrant.values, rng, trials, threads, on_progress)
