"""What a tournament's games come to: standings, pairs, forfeits and exceptions.

In each game, an entrant beats every other that has a lower score: kills minus deaths. A forfeit
is a loss, and of two who both forfeit, neither gains on the other. An entrant that never started
plays no game, and comes last.

Ratings are on the Elo scale, from Bradley and Terry's model (1952), fitted by `choix`: an entrant
rated 400 points above another wins ten games to its one. A draw is half a win each way. All games
count alike, so the order in which they were played changes nothing. Each entrant also gets half a
win and half a loss, spread over its opponents (Jeffreys's prior). So one that won every game has a
finite rating, and a 95% interval that admits that it might have lost.

An interval's width comes from the model's information. Its shape is that of Jeffreys's interval
for a share of wins, since a run of wins sets a floor to a rating but hardly a ceiling. The pairs in
a game of many ships are not independent, so there an interval is widened to what the spread
between whole games shows (the sandwich estimate).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from choix import ilsr_pairwise_dense
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betaincinv, expit, logit

from palpilot.matches.matchups import GameRecord, Matchup, MatchupRecord, Tournament
from protocol.plumbing.intervals import Estimate, student_factor

AVERAGE = 1500
POINTS = 400 / math.log(10)  # for one unit of the model's log-odds
PRIOR_GAMES = 0.5
FORFEIT = -math.inf  # as a score

Scores = tuple[tuple[int, float], ...]  # of one game: each entrant's number, with its score
Matrix = NDArray[np.float64]


def rate(entrants: int, games: Iterable[Scores]) -> list[Estimate]:
    if entrants < 2:
        return [Estimate(AVERAGE, AVERAGE, AVERAGE)] * entrants
    alike = Counter(map(_as_places, games))
    counts, wins = np.array([*alike.values()], float), _wins(entrants, [*alike])
    prior = PRIOR_GAMES * (1 - np.eye(entrants)) / (entrants - 1)
    table = (wins @ counts).reshape(entrants, entrants) + prior
    strengths = ilsr_pairwise_dense(table, max_iter=10_000, tol=1e-6)  # log-odds, with a mean of 0
    chances = expit(np.subtract.outer(strengths, strengths))
    weights = (table + table.T) * chances * chances.T
    # Only differences of strength show in games. The added constant pins their mean.
    covariance = np.linalg.inv(_laplacian(weights) + 1 / entrants) - 1 / entrants
    # A draw varies less than a win or a loss does. The floor is for draws that came by luck.
    draws = ((wins == 0.5) @ counts).reshape(entrants, entrants)
    noise = np.maximum(weights - draws / 4, weights / 3)
    variances = (covariance @ _laplacian(noise) @ covariance).diagonal()
    margins = _reaches(weights, chances) * np.sqrt(variances)
    if any(len(game) > 2 for game in alike):
        pulls = covariance @ _surprises(wins, chances)  # of each game, on each strength
        played = int(counts.sum())
        errors = np.sqrt(pulls**2 @ counts * played / (played - 1))
        margins = np.maximum(margins, student_factor(played) * errors)
    # The prior pulls far entrants together, so an interval also allows for one half as strong.
    freer = ilsr_pairwise_dense(table - prior / 2, 0, strengths, max_iter=10_000, tol=1e-4)
    low, high = np.sort([strengths, freer], axis=0)
    ends = np.column_stack([strengths, low - margins[0], high + margins[1]])
    return [Estimate(*row) for row in (AVERAGE + POINTS * ends).tolist()]


def share_won(ours: float, theirs: float) -> float:
    return 0.5 if ours == theirs else float(ours > theirs)


def _as_places(game: Scores) -> Scores:
    """Only the order of the scores matters, so many games are alike. A forfeit is 0."""
    levels = sorted({FORFEIT, *(score for _, score in game)})
    return tuple(sorted((entrant, levels.index(score)) for entrant, score in game))


def _wins(entrants: int, games: Sequence[Scores]) -> csr_array:
    """A column for each game: its table of wins by [winner, loser], flattened."""
    cells = np.fromiter(
        (
            (first * entrants + second, column, share_won(ours, theirs))
            for column, game in enumerate(games)
            for (first, ours), (second, theirs) in permutations(game, 2)
            if ours and ours >= theirs
        ),
        [("row", np.int32), ("column", np.int32), ("share", np.float64)],
    )
    return csr_array((cells["share"], (cells["row"], cells["column"])), (entrants**2, len(games)))


def _laplacian(by_pair: Matrix) -> Matrix:
    laplacian: Matrix = np.diag(by_pair.sum(axis=1)) - by_pair
    return laplacian


def _reaches(weights: Matrix, chances: Matrix) -> Matrix:
    """The standard errors below each strength, and above it: 1.96, if wins and losses are many."""
    information = weights.sum(axis=1)
    share = (weights * chances).sum(axis=1) / information
    # The wins and losses against one opponent that would tell as much.
    ends = betaincinv(information / (1 - share), information / share, [[0.025], [0.975]])
    reaches: Matrix = np.abs(logit(ends) - logit(share)) * np.sqrt(information)
    return reaches


def _surprises(wins: csr_array, chances: Matrix) -> Matrix:
    """By [entrant, game]: its wins there, less those that the model expects."""
    cells = wins.tocoo()
    winners, losers = np.divmod(cells.row, len(chances))
    unexpected = cells.data * chances[losers, winners]
    surprises = np.zeros((len(chances), wins.shape[1]))
    np.add.at(surprises, (winners, cells.col), unexpected)
    np.subtract.at(surprises, (losers, cells.col), unexpected)
    return surprises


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
    started: bool = True  # if not, it has no rating, and that is given as 0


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
        entrants, kills, deaths = self.matchup.entrants, self.record.kills, self.record.deaths
        leads = {one.name: kills.get(one.name, 0) - deaths.get(one.name, 0) for one in entrants}
        return leads | dict.fromkeys(self.record.forfeits, FORFEIT)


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
    standings = sorted(_standings(tournament, games, pairs), key=lambda row: -round(row.rating, 1))
    ranked = [pairs[ours.name, theirs.name] for ours, theirs in permutations(standings, 2)]
    forfeits = Counter(one for game in games for one in game.record.forfeits.items())
    groups = 1 if tournament.all_at_once else len(tournament.entrants) - 1
    missed = groups * len(tournament.maps) * tournament.trials
    for one in (entrant for entrant in tournament.entrants if entrant.fault):
        standings.append(Standing(one.name, 0, (0, 0), 0, 0, 0, 0, 0, missed, one.origin, False))
        forfeits[one.name, one.fault] = missed
    exceptions: Counter[tuple[str, str]] = Counter()
    for name, raised in (one for _, record in played for one in record.exceptions.items()):
        exceptions.update({(name, cause): times for cause, times in raised.items()})
    problems = _problems(forfeits), _problems(exceptions)
    return TournamentResults(standings, ranked, *problems, games, tournament)


def _pairs(games: Sequence[PlayedGame]) -> dict[tuple[str, str], PairResult]:
    shares: defaultdict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    for game in games:
        for (name, ours), (opponent, theirs) in permutations(game.scores.items(), 2):
            shares[name, opponent][share_won(ours, theirs) if ours > FORFEIT else 0] += 1
    return {pair: PairResult(*pair, won[1], won[0.5], won[0]) for pair, won in shares.items()}


def _standings(
    tournament: Tournament, games: Sequence[PlayedGame], pairs: dict[tuple[str, str], PairResult]
) -> Iterator[Standing]:
    numbers = {entrant.name: number for number, entrant in enumerate(tournament.starters)}
    scores = (tuple((numbers[name], own) for name, own in game.scores.items()) for game in games)
    records: defaultdict[str, list[GameRecord]] = defaultdict(list)
    for game in games:
        for entrant in game.matchup.entrants:
            records[entrant.name].append(game.record)
    for entrant, rating in zip(tournament.starters, rate(len(numbers), scores), strict=True):
        name = entrant.name
        own = [pairs[name, other] for other in numbers if other != name]
        flown = [game for game in records[name] if name in game.kills]
        yield Standing(
            name=name,
            rating=rating.mean,
            rating_ci=(rating.low, rating.high),
            wins=sum(pair.wins for pair in own),
            draws=sum(pair.draws for pair in own),
            losses=sum(pair.losses for pair in own),
            kills=fmean([game.kills[name] for game in flown] or [0]),
            deaths=fmean([game.deaths[name] for game in flown] or [0]),
            forfeits=sum(name in game.forfeits for game in records[name]),
            source=entrant.origin,
        )


def _problems(counts: Counter[tuple[str, str]]) -> list[Problem]:
    problems = [Problem(name, cause, times) for (name, cause), times in counts.items()]
    return sorted(problems, key=lambda problem: (problem.name, -problem.times))


def standings_in_words(results: TournamentResults) -> list[dict[str, str]]:
    return [
        {
            "place": str(place),
            "name": row.name,
            "rating": f"{row.rating:.0f}" if row.started else "none",
            "95% interval": "{:.0f} to {:.0f}".format(*row.rating_ci) if row.started else "",
            "won": str(row.wins),
            "drawn": str(row.draws),
            "lost": str(row.losses),
            "kills": f"{row.kills:.2f}",
            "deaths": f"{row.deaths:.2f}",
            "forfeits": str(row.forfeits),
        }
        for place, row in enumerate(results.standings, 1)
    ]


def pairs_in_words(results: TournamentResults) -> list[dict[str, str]]:
    """A row for each entrant, and a column for each opponent's place."""
    cells = {
        (row.name, row.opponent): f"{row.wins}-{row.draws}-{row.losses}" for row in results.pairs
    }
    places = list(enumerate((row.name for row in results.standings if row.started), 1))
    return [
        {"place": str(place), "name": name}
        | {str(column): cells.get((name, opponent), "") for column, opponent in places}
        for place, name in places
    ]


def problems_in_words(problems: Sequence[Problem]) -> list[dict[str, str]]:
    return [{"name": row.name, "times": f"{row.times:,}", "cause": row.cause} for row in problems]
