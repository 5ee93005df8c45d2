"""A tournament from start to finish.

Its folder keeps each finished matchup under the matchup's key. So a stopped tournament resumes, and
a late or mended entrant costs only its own games. A matchup is played again if a file that an
entrant read has changed, or if it had a forfeit, whose cause may have passed.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, fields, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from palpilot.jobs.folders import Progress, ResultsFolder, read_stored
from palpilot.jobs.pool import in_processes
from palpilot.matches.entrants import format_1_data
from palpilot.matches.matchups import (
    Matchup,
    MatchupRecord,
    Tournament,
    inputs_of,
    play_matchup,
    qualify,
)
from palpilot.matches.standings import Problem, TournamentResults, tally
from protocol.inputs import WRITTEN, Inputs
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import Row, write_csv, write_whole
from protocol.plumbing.processes import usable_cores

MATCHUPS, REPLAYS, PAGE = "matchups", "replays", "index.html"
_TABLES = "standings.csv", "pairs.csv", "games.csv", "forfeits.csv", "exceptions.csv"
_Records = Iterator[tuple[str, MatchupRecord]]  # with their keys


def run_tournament(
    tournament: Tournament, out: Path | None, cores: int | None, progress: Progress | None = None
) -> TournamentResults:
    """Play the games that `out` lacks, and write its tables. With no `out`, nothing is kept."""
    with TemporaryDirectory(prefix="palpilot-") as scratch:
        folder = ResultsFolder(out or Path(scratch), "tournament", MATCHUPS)
        folder.claim([MATCHUPS, PAGE, *_TABLES], is_ours=(folder.path / MATCHUPS).is_dir())
        with folder.lock():
            results = _play(tournament, folder, cores or usable_cores(), progress)
            if out:
                _write_tables(out, results)
    return results


def _play(
    tournament: Tournament, folder: ResultsFolder, cores: int, progress: Progress | None
) -> TournamentResults:
    matchups = {matchup.key(): matchup for matchup in tournament.matchups()}
    kept = dict(_kept(folder, matchups))
    missing = {key: matchup for key, matchup in matchups.items() if key not in kept}
    for replay in folder.path.glob(f"{REPLAYS}/*"):  # of games that may now go otherwise
        if replay.name.partition("-")[0] in missing:
            replay.unlink()
    sizes = {key: len(matchup.games) for key, matchup in matchups.items()}
    played = in_processes(play_matchup, _qualified([*missing.values()], cores), cores)
    records = kept | folder.fill(sizes, kept, played, progress)
    for file in {file for key in missing for file in _changed(missing[key], records[key])}:
        reason = "it changed in mid-tournament; the same command plays those games again"
        structlog.get_logger().warning("file_changed", file=file, reason=reason)
    return tally(tournament, [(matchup, records[key]) for key, matchup in matchups.items()])


def _qualified(matchups: list[Matchup], cores: int) -> list[Matchup]:
    entered = {entrant.name: entrant for matchup in matchups for entrant in matchup.entrants}
    if from_files := [entrant for entrant in entered.values() if entrant.digest]:
        tried = in_processes(partial(qualify, matchup=matchups[0]), from_files, cores)
        entered |= {entrant.name: entrant for entrant in tried}
    return [
        replace(matchup, entrants=tuple(entered[entrant.name] for entrant in matchup.entrants))
        for matchup in matchups
    ]


def _kept(folder: ResultsFolder, matchups: dict[str, Matchup]) -> _Records:
    stored, old_data = folder.finished(), cache(format_1_data)
    for key, matchup in matchups.items() if stored else ():
        if (name := key if key in stored else matchup.key(old_data)) not in stored:
            continue
        record = read_stored(MatchupRecord, folder.file(name))
        if any(game.forfeits for game in record.games) or _changed(matchup, record):
            continue
        if record.format == 1 and any(entrant.digest for entrant in matchup.entrants):
            with suppress(InputError):  # an entrant that no longer loads will forfeit
                yield from _from_format_1(matchup, record, folder.file(name))
        else:
            yield key, record


def _from_format_1(matchup: Matchup, record: MatchupRecord, path: Path) -> _Records:
    """It lists no inputs. It takes on those that loading shows, unless one is newer than it."""
    inputs, key = inputs_of(matchup.entrants), matchup.key()
    files = [
        Path(Inputs(entrant.home).locate(name))
        for entrant in matchup.entrants
        for name, digest in inputs.get(entrant.name, {}).items()
        if digest != WRITTEN
    ]
    if not any(file.is_file() and file.stat().st_mtime > path.stat().st_mtime for file in files):
        if path.stem == key:  # else its name has a digest of the data, and goes on counting
            record = record.model_copy(update={"format": 2, "inputs": inputs})
            write_whole(path, record.model_dump_json())
        yield key, record


def _changed(matchup: Matchup, record: MatchupRecord) -> list[str]:
    inputs = [Inputs(one.home, seen=record.inputs.get(one.name, {})) for one in matchup.entrants]
    return [file for own in inputs for file in own.changed().values()]


def _write_tables(out: Path, results: TournamentResults) -> None:
    write_csv(out / "standings.csv", list(_standing_rows(results)))
    write_csv(out / "pairs.csv", [asdict(pair) for pair in results.pairs])
    write_csv(out / "games.csv", list(_game_rows(results)))
    heading = [field.name for field in fields(Problem)]
    write_csv(out / "forfeits.csv", [*map(asdict, results.forfeits)], heading)
    write_csv(out / "exceptions.csv", [*map(asdict, results.exceptions)], heading)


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
                "map": matchup.map_name,
                "side": side,
                "name": entrant.name,
                "kills": record.kills.get(entrant.name),
                "deaths": record.deaths.get(entrant.name),
                "forfeit": record.forfeits.get(entrant.name),
            }
