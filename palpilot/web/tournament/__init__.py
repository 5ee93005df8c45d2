"""A tournament's page: one file, with its tables and replays inside it."""

import gzip
import re
from base64 import b64encode
from dataclasses import replace
from itertools import combinations, islice, pairwise
from pathlib import Path
from statistics import median

import structlog

from arena.units import FPS
from palpilot import __version__
from palpilot.jobs.folders import Progress
from palpilot.jobs.guard import Failures, Spread
from palpilot.matches.matchups import Tournament, replay
from palpilot.matches.standings import (
    PlayedGame,
    TournamentResults,
    pairs_in_words,
    problems_in_words,
    standings_in_words,
)
from palpilot.matches.tournaments import PAGE, REPLAYS, run_tournament
from palpilot.web.server import replay_json
from protocol.plumbing.files import write_whole

PLAYER = Path(__file__).with_name("player.js")
MAX_REPLAYS = 32
MAX_REPLAY_FRAMES = 120 * FPS + 1  # with the start
SCORING = (
    "A game goes to the higher score, which is kills minus deaths. An entrant rated 400 above"
    " another wins ten games to its one. Kills and deaths are means for a game."
)
_IMPORT = re.compile(r'from "(\.[\w./]*/)([\w.]+)"')


def publish_tournament(
    tournament: Tournament, out: Path, cores: int | None, progress: Progress | None = None
) -> TournamentResults:
    """Play the tournament in `out`, and write its page there."""

    def publish(results: TournamentResults, spread: Spread) -> None:
        (out / REPLAYS).mkdir(exist_ok=True)
        files = [(out / REPLAYS / _replay_name(game), game) for game in _games_to_replay(results)]
        missing = [(file, game) for file, game in files if not file.exists()]
        if missing:
            structlog.get_logger().info("recording_replays", games=len(missing))
        list(spread(_write_replay, missing))
        files = [(file, game) for file, game in files if file.exists()]
        replays = [(_title(game), b64encode(file.read_bytes()).decode()) for file, game in files]
        write_whole(out / PAGE, _page(results, replays))

    return replace(run_tournament(tournament, out, cores, progress, publish), page=out / PAGE)


def _games_to_replay(results: TournamentResults) -> list[PlayedGame]:
    """A typical game of each pair on each map. If they are too many, of neighbours in the table."""
    tournament, names = results.tournament, [row.name for row in results.standings if row.started]
    groups: list[tuple[str, ...]] = list(combinations(names, 2))
    if tournament.all_at_once:
        groups = [tuple(names)]
    elif len(groups) * len(tournament.maps) > MAX_REPLAYS:
        groups = list(pairwise(names))
    flown: dict[tuple[frozenset[str], str], list[PlayedGame]] = {}
    for game in results.games:
        if game.record.kills:
            flown.setdefault((frozenset(game.scores), game.matchup.map_name), []).append(game)
    return [
        _typical(games, group[0])
        for group in groups
        for map_name in tournament.maps
        if (games := flown.get((frozenset(group), map_name)))
    ][:MAX_REPLAYS]


def _typical(games: list[PlayedGame], name: str) -> PlayedGame:
    """One in which this entrant has about its median score."""
    scores = [game.record.kills.get(name, 0) - game.record.deaths.get(name, 0) for game in games]
    middle = median(scores)
    return games[min(range(len(games)), key=lambda game: abs(scores[game] - middle))]


def _replay_name(game: PlayedGame) -> str:
    """With the release, since only that release's page is sure to draw its scenes."""
    return f"{game.matchup.key()}-{game.number}-{__version__}.json.gz"


def _write_replay(job: tuple[Path, PlayedGame], failures: Failures = (), *_: None) -> None:
    if failures:  # an entrant that came through the game has failed in its replay
        return
    file, game = job
    text = replay_json(islice(replay(*game), MAX_REPLAY_FRAMES))
    write_whole(file, gzip.compress(text.encode(), 6, mtime=0))


def _title(game: PlayedGame) -> str:
    names = list(game.record.kills)
    who = " against ".join(names) if len(names) == 2 else f"All {len(names)}"
    return f"{who}, on {game.matchup.map_name}"


def _page(results: TournamentResults, replays: list[tuple[str, str]]) -> str:
    """Each replay is a title, and its scenes as JSON, gzipped, in base 64."""
    from palpilot.reports.page import Page, Section, render  # which workers need not load

    tables = {
        "Standings": (SCORING, standings_in_words(results)),
        "Pairs": ("Games won, drawn and lost against each place.", pairs_in_words(results)),
        "Students": ("Each one's entrant, or why none played.", results.tournament.submissions),
        "Forfeits": ("A forfeit counts as a loss.", problems_in_words(results.forfeits)),
        "Exceptions": ("Bots raised these, and flew on.", problems_in_words(results.exceptions)),
    }
    sections = [
        Section(title.lower(), title, text, tables={title: rows})
        for title, (text, rows) in tables.items()
        if rows
    ]
    first, second, *_ = results.standings
    lead = "clear" if first.rating_ci[0] > second.rating_ci[1] else "not yet clear"
    result = f"{first.name} comes first. Its lead over {second.name} is {lead}."
    result = result if second.started else "Fewer than two entrants started, so none is rated."
    facts = {"results": results, "fps": FPS, "replays": replays, "scripts": _scripts(PLAYER)}
    return render(Page("Tournament", result, sections, "web/tournament/page.html", facts))


def _scripts(path: Path) -> dict[str, str]:
    """A script and all that it imports, each as a data address under the name of its file."""
    text = path.read_text("utf-8")
    inlined = b64encode(_IMPORT.sub(r'from "\2"', text).encode()).decode()
    scripts = {path.name: f"data:text/javascript;base64,{inlined}"}
    for folder, name in _IMPORT.findall(text):
        scripts |= _scripts(path.parent / folder / name)
    return scripts
