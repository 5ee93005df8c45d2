"""What a tournament's games come to: standings, pairs, forfeits and exceptions.

In each game, an entrant beats every other that has a lower score: kills minus deaths. A forfeit
is a loss to each that did not forfeit.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from palpilot.tournaments.definition import Tournament
from palpilot.tournaments.matchups import GameRecord, Matchup, MatchupRecord
from palpilot.tournaments.ratings import rate, share_won


@dataclass(frozen=True)
class Standing:
    name: str
    rating: float
    rating_ci: tuple[float, float]
    wins: int  # these three count each opponent in each game
    draws: int
    losses: int
    kills: float  # a game, in those that were flown against someone
    deaths: float
    forfeits: int  # games
    source: str


@dataclass(frozen=True)
class PairResult:
    name: str
    opponent: str
    wins: int
    draws: int
    losses: int


@dataclass(frozen=True)
class Problem:
    name: str
    cause: str
    times: int


class PlayedGame(NamedTuple):
    matchup: Matchup
    number: int
    record: GameRecord

    @property
    def scores(self) -> dict[str, float]:
        return {it.name: self.record.score(it.name) for it in self.matchup.competitors}


@dataclass(frozen=True, repr=False)
class TournamentResults:
    standings: list[Standing]  # best first
    pairs: list[PairResult]  # each from both sides, in the order of the standings
    forfeits: list[Problem]
    exceptions: list[Problem]  # that bots raised and flew on from
    games: list[PlayedGame]
    tournament: Tournament
    page: Path | None = None

    def __repr__(self) -> str:
        return f"TournamentResults(standings={self.standings!r})"


def tally(
    tournament: Tournament, played: Sequence[tuple[Matchup, MatchupRecord]]
) -> TournamentResults:
    games = [
        PlayedGame(matchup, number, game)
        for matchup, record in played
        for number, game in zip(matchup.games, record.games, strict=True)
    ]
    pairs = _pairs(games)
    standings = sorted(_standings(tournament, games, pairs), key=lambda it: -round(it.rating, 1))
    exceptions: Counter[tuple[str, str]] = Counter()
    for _, record in played:
        for name, raised in record.exceptions.items():
            exceptions.update({(name, cause): times for cause, times in raised.items()})
    return TournamentResults(
        standings=standings,
        pairs=[pairs[ours.name, theirs.name] for ours, theirs in permutations(standings, 2)],
        forfeits=_problems(Counter(it for game in games for it in game.record.forfeits.items())),
        exceptions=_problems(exceptions),
        games=games,
        tournament=tournament,
    )


def _pairs(games: Sequence[PlayedGame]) -> dict[tuple[str, str], PairResult]:
    shares: defaultdict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    for game in games:
        for (name, ours), (opponent, theirs) in permutations(game.scores.items(), 2):
            shares[name, opponent][share_won(ours, theirs)] += 1
    return {pair: PairResult(*pair, won[1], won[0.5], won[0]) for pair, won in shares.items()}


def _standings(
    tournament: Tournament, games: Sequence[PlayedGame], pairs: dict[tuple[str, str], PairResult]
) -> Iterator[Standing]:
    numbers = {it.name: number for number, it in enumerate(tournament.competitors)}
    scores = (tuple((numbers[name], it) for name, it in game.scores.items()) for game in games)
    records: defaultdict[str, list[GameRecord]] = defaultdict(list)
    for game in games:
        for competitor in game.matchup.competitors:
            records[competitor.name].append(game.record)
    for competitor, rating in zip(tournament.competitors, rate(len(numbers), scores), strict=True):
        name = competitor.name
        own = [pairs[name, other] for other in numbers if other != name]
        flown = [it for it in records[name] if name in it.kills]
        yield Standing(
            name=name,
            rating=rating.mean,
            rating_ci=(rating.low, rating.high),
            wins=sum(it.wins for it in own),
            draws=sum(it.draws for it in own),
            losses=sum(it.losses for it in own),
            kills=fmean([it.kills[name] for it in flown] or [0]),
            deaths=fmean([it.deaths[name] for it in flown] or [0]),
            forfeits=sum(name in it.forfeits for it in records[name]),
            source=competitor.source,
        )


def _problems(counts: Counter[tuple[str, str]]) -> list[Problem]:
    problems = [Problem(name, cause, times) for (name, cause), times in counts.items()]
    return sorted(problems, key=lambda it: (it.name, -it.times))


def standings_in_words(results: TournamentResults) -> list[dict[str, str]]:
    return [
        {
            "place": str(place),
            "name": it.name,
            "rating": f"{it.rating:.0f}",
            "95% interval": "{:.0f} to {:.0f}".format(*it.rating_ci),
            "won": str(it.wins),
            "drawn": str(it.draws),
            "lost": str(it.losses),
            "kills": f"{it.kills:.2f}",
            "deaths": f"{it.deaths:.2f}",
            "forfeits": str(it.forfeits),
        }
        for place, it in enumerate(results.standings, 1)
    ]


def pairs_in_words(results: TournamentResults) -> list[dict[str, str]]:
    """A row for each entrant, and a column for each opponent's place."""
    cells = {(it.name, it.opponent): f"{it.wins}-{it.draws}-{it.losses}" for it in results.pairs}
    places = list(enumerate((it.name for it in results.standings), 1))
    return [
        {"place": str(place), "name": name}
        | {str(column): cells.get((name, opponent), "") for column, opponent in places}
        for place, name in places
    ]


def problems_in_words(problems: Sequence[Problem]) -> list[dict[str, str]]:
    return [{"name": it.name, "times": f"{it.times:,}", "cause": it.cause} for it in problems]
