"""A tournament from start to finish.

Its folder keeps each finished matchup under the matchup's key. So a stopped tournament resumes, and
a late or mended entrant costs only its own games. A matchup is played again if a file that an
entrant read has changed, or if it had a forfeit, whose cause may have passed.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, fields, replace
from functools import cache, partial
from pathlib import Path

import structlog

from palpilot.jobs.folders import read_stored
from palpilot.jobs.pool import in_processes
from palpilot.matches.entrants import Entrant, format_1_data
from palpilot.matches.matchups import (
    Matchup,
    MatchupRecord,
    Tournament,
    inputs_of,
    play_matchup,
    qualify,
)
from palpilot.matches.standings import Problem, TournamentResults, tally
from protocol.bundles import Bundle
from protocol.inputs import WRITTEN, changed_files, locate
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import Row, write_csv, write_whole
from protocol.plumbing.processes import usable_cores

MATCHUPS, PAGE = "matchups", "index.html"
_TABLES = "standings", "pairs", "games", "forfeits", "exceptions"

Progress = Callable[[int, int], None]  # games done, and in all


def run_tournament(
    tournament: Tournament, out: Path | None, cores: int | None, progress: Progress | None = None
) -> TournamentResults:
    """Play the games that `out` lacks, and write its tables. With no `out`, nothing is kept."""
    matchups = {matchup.key: matchup for matchup in tournament.matchups()}
    records = dict(_kept(out, matchups)) if out else {}
    missing = [matchup for key, matchup in matchups.items() if key not in records]
    total = sum(len(it.games) for it in matchups.values())
    done = total - sum(len(it.games) for it in missing)
    progress = progress or (lambda done, total: None)
    progress(done, total)
    cores = cores or usable_cores()
    with closing(in_processes(play_matchup, _qualified(missing, cores), cores)) as finished:
        for key, record in finished:
            records[key] = record
            if out:
                write_whole(out / MATCHUPS / f"{key}.json", record.model_dump_json())
            done += len(record.games)
            progress(done, total)
    homes = cache(_home)
    for file in {file for it in missing for file in _changed(it, records[it.key], homes)}:
        reason = "it changed in mid-tournament; the same command plays those games again"
        structlog.get_logger().warning("file_changed", file=file, reason=reason)
    results = tally(tournament, [(matchup, records[key]) for key, matchup in matchups.items()])
    if out:
        _write_tables(out, results)
    return results


def _qualified(matchups: list[Matchup], cores: int) -> list[Matchup]:
    entered = {it.name: it for matchup in matchups for it in matchup.entrants}
    if from_files := [it for it in entered.values() if it.digest]:
        with closing(
            in_processes(partial(qualify, venue=matchups[0].venue), from_files, cores)
        ) as done:
            entered |= {it.name: it for it in done}
    return [
        replace(matchup, entrants=tuple(entered[it.name] for it in matchup.entrants))
        for matchup in matchups
    ]


def _kept(out: Path, matchups: dict[str, Matchup]) -> Iterator[tuple[str, MatchupRecord]]:
    if not (out / MATCHUPS).is_dir():
        outputs = MATCHUPS, PAGE, *(f"{name}.csv" for name in _TABLES)
        if taken := [name for name in outputs if (out / name).exists()]:
            raise InputError(f"{out / taken[0]} is not a tournament's; choose another directory")
        (out / MATCHUPS).mkdir()
    stored = {path.stem: path for path in (out / MATCHUPS).glob("*.json")}
    homes, old_data = cache(_home), cache(format_1_data)
    for key, matchup in matchups.items() if stored else ():
        if not (path := stored.get(key) or stored.get(matchup.key_with(old_data))):
            continue
        record = read_stored(MatchupRecord, path)
        if any(game.forfeits for game in record.games):
            continue
        if record.format == 1 and any(entrant.digest for entrant in matchup.entrants):
            with suppress(InputError):  # an entrant that no longer loads will forfeit
                yield from _from_format_1(matchup, record, path)
        elif not _changed(matchup, record, homes):
            yield key, record


def _from_format_1(
    matchup: Matchup, record: MatchupRecord, path: Path
) -> Iterator[tuple[str, MatchupRecord]]:
    """It lists no inputs. It takes on those that loading shows, unless one is newer than it."""
    inputs = inputs_of(matchup.entrants)
    files = [
        Path(locate(name, _home(entrant)))
        for entrant in matchup.entrants
        for name, digest in inputs.get(entrant.name, {}).items()
        if digest != WRITTEN
    ]
    if not any(file.is_file() and file.stat().st_mtime > path.stat().st_mtime for file in files):
        if path.stem == matchup.key:  # else its name has a digest of the data, and goes on counting
            record = record.model_copy(update={"format": 2, "inputs": inputs})
            write_whole(path, record.model_dump_json())
        yield matchup.key, record


def _changed(
    matchup: Matchup, record: MatchupRecord, homes: Callable[[Entrant], Path]
) -> list[str]:
    return [
        file
        for entrant in matchup.entrants
        if (seen := record.inputs.get(entrant.name))
        for file in changed_files(seen, homes(entrant))
    ]


def _home(entrant: Entrant) -> Path:
    return Bundle.of(Path(entrant.source)).code.origin.parent


def _write_tables(out: Path, results: TournamentResults) -> None:
    write_csv(out / "standings.csv", list(_standing_rows(results)))
    write_csv(out / "pairs.csv", [asdict(it) for it in results.pairs])
    write_csv(out / "games.csv", list(_game_rows(results)))
    heading = [field.name for field in fields(Problem)]
    write_csv(out / "forfeits.csv", [asdict(it) for it in results.forfeits], heading)
    write_csv(out / "exceptions.csv", [asdict(it) for it in results.exceptions], heading)


def _standing_rows(results: TournamentResults) -> Iterator[Row]:
    for place, standing in enumerate(results.standings, 1):
        row = asdict(standing)
        low, high = row.pop("rating_ci")
        first = {"place": place, "name": standing.name, "rating": standing.rating}
        yield first | {"rating_low": low, "rating_high": high} | row


def _game_rows(results: TournamentResults) -> Iterator[Row]:
    for count, (matchup, number, record) in enumerate(results.games, 1):
        for side, entrant in enumerate(matchup.sides(number), 1):
            yield {
                "game": count,
                "map": matchup.venue.name,
                "side": side,
                "name": entrant.name,
                "kills": record.kills.get(entrant.name),
                "deaths": record.deaths.get(entrant.name),
                "forfeit": record.forfeits.get(entrant.name),
            }
