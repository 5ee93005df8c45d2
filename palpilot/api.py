"""palpilot from a script or a notebook. Keyword arguments are settings, such as `sim={"lag": 2}`.

Bad input raises `InputError`, with the line that the command would have printed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol.common.errors import InputError, RunError

# Each function imports its own work, so that importing this module is quick.
if TYPE_CHECKING:
    from palpilot.launch.logs import Sink
    from palpilot.studies import Results, summarise
    from palpilot.tournaments.duels import DuelScore
    from palpilot.tournaments.results import TournamentResults
    from protocol.common.champions import ChampionFile
    from protocol.common.intervals import Estimate

__all__ = [
    "InputError",
    "RunError",
    "RunResult",
    "duel",
    "report",
    "run",
    "study",
    "summarise",
    "tournament",
]

Place = str | PathLike[str]


@dataclass(frozen=True)
class RunResult:
    champion_file: Path
    champion: ChampionFile
    fitness: Estimate  # the champion's, in fresh live trials
    mean_fitness: list[float]  # of each generation, simulated


def run(directory: Place, *, log: Sink | None = None, **settings: Any) -> RunResult:
    """As `palpilot run`, which it can resume. `log` is called with each log event."""
    from learner.store.reader import CHAMPION, History
    from palpilot.launch.experiment import resolve_run
    from palpilot.launch.local import run_locally
    from palpilot.reports.status import read_status
    from palpilot.settings import RUN_KEYS, load_settings
    from protocol.common.champions import read_champion
    from protocol.common.intervals import Estimate

    folder = _path(directory)
    with _logging(log) as sink:
        given = load_settings(None, (), settings, RUN_KEYS)
        run_locally(resolve_run(given, folder, with_agents=True), sink, should_stop=lambda: False)
    record = read_status(folder)["champion"]
    with closing(History.of(folder)) as history:
        generations = history.generations()
    return RunResult(
        champion_file=folder / CHAMPION,
        champion=read_champion(folder / CHAMPION),
        fitness=Estimate(record["fitness"], *record["fitness_ci"]),
        mean_fitness=[generation.mean_fitness for generation in generations],
    )


def duel(first: Place, second: Place, trials: int | None = None, **settings: Any) -> DuelScore:
    """As `palpilot duel`. With `live={...}`, even an empty one, it plays under live conditions."""
    from palpilot.settings import RUN_KEYS, load_settings
    from palpilot.tournaments import duels

    if {"sim", "live"} <= settings.keys():
        raise InputError("a duel has sim or live conditions, not both")
    chosen = load_settings(None, (), settings, RUN_KEYS)
    with _logging():
        return duels.duel(fspath(first), fspath(second), trials, chosen, "live" in settings)


def tournament(
    *entrants: Place | Iterable[Place],
    maps: Place | Iterable[Place] = (),
    trials: int | None = None,
    all_at_once: bool = False,
    out: Place | None = None,
    **settings: Any,
) -> TournamentResults:
    """As `palpilot tournament`. Without `out`, nothing is written, and there is no page."""
    from palpilot.settings import load_settings
    from palpilot.tournaments.definition import SETTINGS, load_tournament
    from palpilot.tournaments.running import run_tournament

    chosen = load_settings(None, (), settings, SETTINGS)
    if unused := sorted(settings.keys() - SETTINGS):
        raise InputError(f"setting {unused[0]}: it has no effect on a tournament")
    with _logging():
        games = load_tournament(_texts(*entrants), _texts(maps), trials, all_at_once, chosen)
        if out is None:
            return run_tournament(games, None, chosen.threads)
        from palpilot.web.tournament import publish_tournament

        return publish_tournament(games, _path(out), chosen.threads)


def study(source: Place, out: Place, *, ray: str | None = None, **settings: Any) -> Results:
    """As `palpilot study`: a built-in name or a file, with `settings` on top."""
    from palpilot.studies import load_study, run_study

    with _logging():
        return run_study(load_study(fspath(source), settings), _path(out), ray=ray)


def report(source: Place) -> Path:
    """As `palpilot report`. Returns the page."""
    from palpilot.reports import write_report

    with _logging():
        return write_report(_path(source), None)


def __getattr__(name: str) -> object:
    if name != "summarise":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from palpilot.studies import summarise

    return summarise


def _texts(*groups: Place | Iterable[Place]) -> list[str]:
    listed = ([it] if isinstance(it, str | PathLike) else it for it in groups)
    return [fspath(place) for places in listed for place in places]


def _path(place: Place) -> Path:
    return Path(place).expanduser()


@contextmanager
def _logging(sink: Sink | None = None) -> Iterator[Sink]:
    """To the sink alone, if there is one. The caller's own use of structlog is left as it was."""
    import structlog

    from palpilot.launch.logs import configure_logs

    theirs = structlog.get_config() if structlog.is_configured() else None
    sink = sink or (lambda event: None)
    configure_logs("learner", sink)
    try:
        yield sink
    finally:
        structlog.reset_defaults()
        if theirs:
            structlog.configure(**theirs)
