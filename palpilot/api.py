"""palpilot from a script or a notebook. Keyword arguments are settings, such as `sim={"lag": 2}`.

Bad input raises `InputError`, with the line that the command would have printed.
"""

from contextlib import closing
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from learner.store.reader import CHAMPION, History
from palpilot.launch.learner import resolve_settings
from palpilot.launch.local import run_locally
from palpilot.launch.logs import Sink, configure_logs
from palpilot.reports import write_report
from palpilot.reports.status import read_status
from palpilot.settings import RUN_KEYS, load_settings
from palpilot.studies import Results, load_study, run_study, summarise
from palpilot.tournaments import duels
from palpilot.tournaments.duels import DuelScore
from protocol.common.champions import ChampionFile, read_champion
from protocol.common.errors import InputError, RunError
from protocol.common.intervals import Estimate

__all__ = ["InputError", "RunError", "RunResult", "duel", "report", "run", "study", "summarise"]

Place = str | PathLike[str]


@dataclass(frozen=True)
class RunResult:
    champion_file: Path
    champion: ChampionFile
    fitness: Estimate  # the champion's, in fresh live trials
    mean_fitness: list[float]  # of each generation, simulated


def run(directory: Place, *, log: Sink = lambda event: None, **settings: Any) -> RunResult:
    """As `palpilot run`, which it can resume. `log` is called with each log event."""
    folder = Path(directory)
    configure_logs("learner", log)
    chosen = resolve_settings(load_settings(None, (), settings, RUN_KEYS), folder)
    run_locally(chosen, folder, log, should_stop=lambda: False)
    record = read_status(folder)["champion"]
    with closing(History.of(folder)) as history:
        rows = history.rows("SELECT mean_fitness FROM generations ORDER BY number")
    return RunResult(
        champion_file=folder / CHAMPION,
        champion=read_champion(folder / CHAMPION),
        fitness=Estimate(record["fitness"], *record["fitness_ci"]),
        mean_fitness=[row["mean_fitness"] for row in rows],
    )


def duel(first: Place, second: Place, trials: int = 1000, **settings: Any) -> DuelScore:
    """As `palpilot duel`. With `live={...}`, even an empty one, it plays under live conditions."""
    if {"sim", "live"} <= settings.keys():
        raise InputError("a duel has sim or live conditions, not both")
    chosen = load_settings(None, (), settings, RUN_KEYS)
    return duels.duel(fspath(first), fspath(second), trials, chosen, "live" in settings)


def study(source: Place, out: Place, *, ray: str | None = None, **settings: Any) -> Results:
    """As `palpilot study`: a built-in name or a file, with `settings` on top."""
    return run_study(load_study(fspath(source), settings), Path(out), ray=ray)


def report(source: Place) -> Path:
    """As `palpilot report`. Returns the page."""
    return write_report(Path(source), None)
