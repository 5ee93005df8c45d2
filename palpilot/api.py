"""palpilot from a script or a notebook. Keyword arguments are settings, such as `sim={"lag": 2}`.

Bad input raises `InputError`, with the line that the command would have printed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol.plumbing.errors import InputError as InputError
from protocol.plumbing.errors import RunError as RunError

# Each function imports its own work, so that importing this module is quick.
if TYPE_CHECKING:
    from palpilot.logs import Sink
    from palpilot.matches.duels import DuelScore
    from palpilot.matches.standings import TournamentResults
    from palpilot.studies.records import Results
    from palpilot.studies.summary import Comparison
    from protocol.champions import ChampionFile
    from protocol.genes import GeneTable, Values
    from protocol.plumbing.intervals import Estimate

Place = str | PathLike[str]
Player = Place | Callable[[Any], Any]  # a pilot by name or file, or a policy


@dataclass(frozen=True)
class RunResult:
    champion_file: Path
    champion: ChampionFile
    fitness: Estimate  # the champion's, in fresh live trials, or as expected under `live_trials`
    mean_fitness: list[float]  # of each generation, simulated


def run(directory: Place, *, log: Sink | None = None, **settings: Any) -> RunResult:
    """As `palpilot run`, which it can resume. `log` is called with each log event."""
    from learner.store.reader import CHAMPION, History
    from palpilot.runs.experiment import resolve_run
    from palpilot.runs.learner import run_locally
    from palpilot.runs.status import read_status
    from palpilot.settings import load_settings
    from protocol.champions import read_champion
    from protocol.plumbing.intervals import Estimate

    folder = Path(directory).expanduser()
    with _logging(log) as sink:
        given = load_settings(None, (), settings, ())
        run_locally(resolve_run(given, folder, with_agents=True), sink, should_stop=lambda: False)
    record = read_status(folder)["champion"]
    fitness = (record.get("expected") or dict.fromkeys(Estimate._fields, float("nan"))).values()
    if "fitness" in record:
        fitness = [record["fitness"], *record["fitness_ci"]]
    with History.of(folder) as history:
        generations = history.generations()
    means, file = [generation.mean_fitness for generation in generations], folder / CHAMPION
    return RunResult(file, read_champion(file), Estimate(*fitness), means)


def duel(first: Player, second: Player, trials: int | None = None, **settings: Any) -> DuelScore:
    """As `palpilot duel`. With `live={...}`, even an empty one, it plays under live conditions."""
    from arena.pilots.policy import as_names
    from palpilot.matches import duels
    from palpilot.settings import load_settings

    if {"sim", "live"} <= settings.keys():
        raise InputError("a duel has sim or live conditions, not both")
    chosen = load_settings(None, (), settings, ())
    with _logging(), as_names([first, second]) as (a, b):
        return duels.duel(a, b, trials, chosen, "live" in settings)


def evaluate(candidates: Any, trials: int = 16, **settings: Any) -> Values:
    """The mean simulated fitness of each candidate: a row of gene values, or a dict of genes.

    All play the same `trials`, which `seed` picks. With `live={...}`, the live conditions hold.
    """
    from palpilot.matches import evaluation

    with _logging():
        return evaluation.evaluate(candidates, trials, settings)


def genes(**settings: Any) -> GeneTable:
    """Those of the pilot or task, by name. Its `low`, `high` and `defaults` are rows of values."""
    from palpilot.matches.evaluation import evaluation_settings
    from palpilot.tasks.base import load_task

    with _logging():
        return load_task(evaluation_settings(settings)).genes


def tournament(
    *entrants: Player | Iterable[Player],
    maps: Place | Iterable[Place] = (),
    trials: int | None = None,
    all_at_once: bool = False,
    out: Place | None = None,
    **settings: Any,
) -> TournamentResults:
    """As `palpilot tournament`. Without `out`, nothing is written, and there is no page."""
    from arena.pilots.policy import as_names
    from palpilot.matches.matchups import load_tournament
    from palpilot.matches.tournaments import run_tournament
    from palpilot.settings import Scope, script_settings

    chosen = script_settings(settings, Scope.TOURNAMENT, "a tournament")
    players, map_names = _listed(*entrants), [*map(fspath, _listed(maps))]
    processes = 1 if any(map(callable, players)) else chosen.threads  # a function is only here
    with _logging(), as_names(players) as names:
        games = load_tournament(names, map_names, trials, all_at_once, chosen)
        if out is None:
            return run_tournament(games, None, processes)
        from palpilot.web.tournament import publish_tournament

        return publish_tournament(games, Path(out).expanduser(), processes)


def study(
    source: Place | Mapping[str, Any], out: Place, *, ray: str | None = None, **settings: Any
) -> Results:
    """As `palpilot study`: a built-in name, a file or its contents, with `settings` on top."""
    from palpilot.studies import load_study, run_study

    with _logging():
        chosen = load_study(source if isinstance(source, Mapping) else fspath(source), settings)
        results = run_study(chosen, fspath(out), ray=ray)
        if chosen.heading.gif_seconds:
            from palpilot.web.gifs import write_study_gifs

            write_study_gifs(chosen, results)
    return results


def report(source: Place) -> Path:
    """As `palpilot report`. Returns the page."""
    from palpilot.reports import write_report

    with _logging():
        return write_report(Path(source))


def summarise(results: Results) -> list[Comparison]:
    """The lines of a study's summary."""
    from palpilot import studies

    return studies.summarise(results)


def _listed(*groups: Player | Iterable[Player]) -> list[Any]:
    listed = ([one] if isinstance(one, str | PathLike) or callable(one) else one for one in groups)
    return [member for group in listed for member in group]


def _logging(sink: Sink | None = None) -> AbstractContextManager[Sink]:
    from palpilot.logs import logging_to

    return logging_to(sink)
