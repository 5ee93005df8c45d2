"""A tournament from start to finish.

Its folder keeps each finished matchup under the matchup's key. So a stopped tournament resumes, and
a late or mended entrant costs only its own games. A matchup is played again if a file that an
entrant read has changed, or if it had a forfeit, whose cause may have passed.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from joblib import cpu_count

from palpilot.jobs.folders import Progress, ResultsFolder, read_stored
from palpilot.jobs.guard import Spread, guarding
from palpilot.jobs.pool import in_processes
from palpilot.matches.entrants import format_1_data
from palpilot.matches.matchups import (
    IDLE,
    Matchup,
    MatchupRecord,
    Tournament,
    play_matchup,
    qualify,
)
from palpilot.matches.standings import Problem, TournamentResults, tally
from palpilot.settings.files import keeps_ace1
from protocol.inputs import WRITTEN, Inputs
from protocol.plumbing.files import Row, write_csv, write_whole

MATCHUPS, REPLAYS, PAGE = "matchups", "replays", "index.html"
_TABLES = "standings", "pairs", "games", "forfeits", "exceptions", "submissions"
# Its name has quotes where a student's file is called ace too.
_ACE_IN_FORMAT_1 = re.compile(rb"""\{"format": ?1,.*"'?ace'?":""")


def run_tournament(
    tournament: Tournament,
    out: Path | None,
    cores: int | None,
    progress: Progress | None = None,
    publish: Callable[[TournamentResults, Spread], None] = lambda results, spread: None,
) -> TournamentResults:
    """Play the games that `out` lacks, and write its tables. With no `out`, nothing is kept."""
    qualifying = partial(qualify, next(iter(tournament.maps.values())))
    cores = cores or cpu_count()
    coders = [entrant for entrant in tournament.starters if entrant.is_code]
    with TemporaryDirectory(prefix="palpilot-") as scratch:
        folder = ResultsFolder(out or Path(scratch), "tournament", MATCHUPS)
        outputs = MATCHUPS, PAGE, *(f"{table}.csv" for table in _TABLES)
        folder.claim(outputs, is_ours=(folder.path / MATCHUPS).is_dir())
        with folder.lock(), guarding(cores, partial(qualifying, IDLE)) as spread:
            if all(entrant.is_function for entrant in coders):  # there is nobody to guard against
                spread = partial(in_processes, processes=cores)
            tried = {entrant.name: entrant for entrant in spread(qualifying, coders)}
            stored = (folder.file(key).read_bytes() for key in folder.finished())
            if keeps_ace1(folder.path, any(map(_ACE_IN_FORMAT_1.match, stored))):
                aces = (one for one in tournament.entrants if one.source == "ace")
                tried |= {ace.name: replace(ace, source="ace1") for ace in aces}
            entrants = tuple(tried.get(entrant.name, entrant) for entrant in tournament.entrants)
            results = _play(replace(tournament, entrants=entrants), folder, spread, progress)
            if out:
                _write_tables(out, results)
                publish(results, spread)
    return results


def _play(
    tournament: Tournament, folder: ResultsFolder, spread: Spread, progress: Progress | None
) -> TournamentResults:
    matchups = {matchup.key(): matchup for matchup in tournament.matchups()}
    kept = _kept(folder, matchups)
    missing = {key: matchup for key, matchup in matchups.items() if key not in kept}
    for replay in folder.path.glob(f"{REPLAYS}/*"):  # of games that may now go otherwise
        if replay.name.partition("-")[0] in missing:
            replay.unlink()
    sizes = {key: len(matchup.games) for key, matchup in matchups.items()}
    records = kept | folder.fill(sizes, kept, spread(play_matchup, [*missing.values()]), progress)
    for file in {file for key in missing for file in _changed(missing[key], records[key])}:
        reason = "it changed in mid-tournament; the same command plays those games again"
        structlog.get_logger().warning("file_changed", file=file, reason=reason)
    return tally(tournament, [(matchup, records[key]) for key, matchup in matchups.items()])


def _kept(folder: ResultsFolder, matchups: dict[str, Matchup]) -> dict[str, MatchupRecord]:
    stored, old_data, kept = folder.finished(), cache(format_1_data), {}
    for key, matchup in matchups.items() if stored else ():
        if (name := key if key in stored else matchup.key(old_data)) not in stored:
            continue
        record = read_stored(MatchupRecord, folder.file(name))
        if any(game.forfeits for game in record.games) or _changed(matchup, record):
            continue
        if record.format == 2 or _stands_from_format_1(matchup, record, folder.file(name)):
            kept[key] = record
    return kept


def _stands_from_format_1(matchup: Matchup, record: MatchupRecord, path: Path) -> bool:
    """It lists no inputs. It takes on those that loading shows, unless one is newer than it."""
    inputs = {entrant.name: entrant.inputs for entrant in matchup.entrants if entrant.inputs}
    files = [
        Path(Inputs(entrant.home).locate(name))
        for entrant in matchup.entrants
        for name, digest in entrant.inputs.items()
        if digest != WRITTEN
    ]
    if any(file.is_file() and file.stat().st_mtime > path.stat().st_mtime for file in files):
        return False
    if path.stem == matchup.key():  # else its name has a digest of the data, and goes on counting
        record = record.model_copy(update={"format": 2, "inputs": inputs})
        write_whole(path, record.model_dump_json())
    return True


def _changed(matchup: Matchup, record: MatchupRecord) -> list[str]:
    inputs = [Inputs(one.home, seen=record.inputs.get(one.name, {})) for one in matchup.entrants]
    return [file for own in inputs for file in own.changed().values()]


def _write_tables(out: Path, results: TournamentResults) -> None:
    standings = [*map(asdict, results.standings)]
    for place, row in enumerate(standings, 1):
        row["place"] = place
        row["rating_low"], row["rating_high"] = row.pop("rating_ci")
    first = "place", "name", "rating", "rating_low", "rating_high"
    write_csv(out / "standings.csv", standings, first)
    write_csv(out / "pairs.csv", [asdict(pair) for pair in results.pairs])
    write_csv(out / "games.csv", list(_game_rows(results)))
    for name, problems in ("forfeits", results.forfeits), ("exceptions", results.exceptions):
        write_csv(out / f"{name}.csv", [*map(asdict, problems)], [*Problem.__annotations__])
    write_csv(out / "submissions.csv", results.tournament.submissions)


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
