"""The unit of a tournament's work: a few games among the same entrants on one map.

A game's seed follows from the tournament's seed, the entrants' names, the map and the game's
number. So it is the same whoever else takes part, and on any number of cores.

A tournament's entrants, maps and settings, and the matchups that they come to.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np

from arena.game.conditions import Conditions, Handicaps, Rules
from arena.game.failures import PilotError
from arena.game.scenes import lineup_scenes
from arena.game.setups import Lineup, ShipSetup, world_of
from arena.game.trials import play_lineup
from arena.maps.world import World
from arena.pilots.loading import Flyer, load_flyer, load_pilot
from arena.units import FPS
from palpilot.matches.entrants import MAX_ENTRANTS, Entrant, exceptions_of, find_entrants
from palpilot.settings import Settings
from palpilot.tasks.xpilot.games import new_game
from protocol.bundles import fingerprint
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError
from protocol.plumbing.models import Strict
from protocol.scenes import Scene

CHANCES = 2  # an entrant that forfeits a matchup's first games, this many, forfeits the rest
IDLE = Entrant("idle", "idle")


@dataclass(frozen=True)
class Venue:
    """A map, with the conditions and rules of the games on it."""

    name: str
    digest: str  # of the map's file
    conditions: Conditions
    rules: Rules


@dataclass(frozen=True)
class Matchup:
    entrants: tuple[Entrant, ...]
    venue: Venue
    seed: int
    games: range

    @property
    def key(self) -> str:
        """It names all that decides the results, but the inputs that its record lists."""
        return self.key_with(lambda entrant: "")

    def key_with(self, data: Callable[[Entrant], str]) -> str:
        who = [(it.name, it.digest or it.source, data(it)) for it in self.entrants]
        conditions = self.venue.conditions.model_dump(exclude={"map"}, exclude_defaults=True)
        where = self.venue.name, self.venue.digest, conditions, self.venue.rules.frames
        return hash_of(who, where, self.seed, self.games.start, self.games.stop).hex()[:20]

    def game_seed(self, game: int) -> int:
        names = [it.name for it in self.entrants]
        return int.from_bytes(hash_of(self.seed, names, self.venue.name, game)[:8]) >> 1

    def sides(self, game: int) -> list[Entrant]:
        """Each game moves every entrant on by one place, so a pair swaps sides."""
        first = game % len(self.entrants)
        return [*self.entrants[first:], *self.entrants[:first]]


class GameRecord(Strict):
    """By entrant. One that forfeited has no kills or deaths, and nor has one left by itself."""

    kills: dict[str, int] = {}
    deaths: dict[str, int] = {}
    forfeits: dict[str, str] = {}  # their causes
    absent: list[str] = []  # those that forfeited before the game, and had no ship in it

    def score(self, name: str) -> float:
        if name in self.forfeits:
            return -np.inf
        return self.kills.get(name, 0) - self.deaths.get(name, 0)


class MatchupRecord(Strict):
    format: Literal[1, 2] = 2
    games: list[GameRecord]
    exceptions: dict[str, dict[str, int]]  # that each bot raised and flew on from, with counts
    inputs: dict[str, Seen] = {}  # the files that each entrant had read; not in format 1


def qualify(entrant: Entrant, venue: Venue) -> Entrant:
    """With its fault, if it cannot fly one frame. So nobody waits for it again in every game."""
    fault = entrant.fault
    for seed in range(0 if fault else CHANCES):
        try:
            # A ship by itself would need the frame loop of crowds, which is slow to compile.
            lineup = lineup_of([entrant, IDLE], replace(venue, rules=Rules(frames=1)))
            play_lineup(lineup, np.array([seed]))
        except InputError as error:
            fault = str(error)
        else:
            return entrant
    return replace(entrant, fault=fault)


def play_matchup(matchup: Matchup) -> tuple[str, MatchupRecord]:
    """Returns its key too, since matchups finish in any order."""
    _refuse_changed_files(matchup)
    faults = {it.name: it.fault for it in matchup.entrants if it.fault}
    able = [it for it in matchup.entrants if it.name not in faults]
    before = {it.name: _exceptions(it) for it in able}
    in_python = any(_flyer(it).pilot.board for it in able)
    games = [] if faults or in_python else _played_together(matchup)
    if not games or any(game.forfeits for game in games):
        games = _played_in_turn(matchup, faults)
    raised = {it.name: dict(new) for it in able if (new := _exceptions(it) - before[it.name])}
    return matchup.key, MatchupRecord(games=games, exceptions=raised, inputs=inputs_of(able))


def inputs_of(entrants: Sequence[Entrant]) -> dict[str, Seen]:
    """All that each has read in this process, since it may remember what an earlier game read."""
    reads = {entrant.name: _flyer(entrant).pilot.reads for entrant in entrants}
    return {name: dict(inputs.seen) for name, inputs in reads.items() if inputs}


def replay(matchup: Matchup, game: int, record: GameRecord) -> Iterator[Scene]:
    flying = [it for it in matchup.sides(game) if it.name not in record.absent]
    lineup = lineup_of(flying, matchup.venue)
    return lineup_scenes(lineup, matchup.game_seed(game), on_failure=lambda error: None)


def lineup_of(entrants: Sequence[Entrant], venue: Venue) -> Lineup:
    """Each ship is a team of its own, and all have the same handicaps."""
    conditions = venue.conditions
    ships = tuple(
        ShipSetup(*_flyer(it), team, conditions, conditions.senses, name=it.name)
        for team, it in enumerate(entrants)
    )
    return Lineup(
        _world(conditions.model_dump_json(), venue.digest), ships, venue.rules, conditions.respawn
    )


def _played_together(matchup: Matchup) -> list[GameRecord]:
    """One call for each order of the sides, since a call costs about as much as a game."""
    records: dict[int, GameRecord] = {}
    orders = len(matchup.entrants)
    for first in range(min(orders, len(matchup.games))):
        games = matchup.games[first::orders]
        records |= dict(zip(games, _play_games(matchup, games, {}), strict=True))
    return [records[game] for game in matchup.games]


def _played_in_turn(matchup: Matchup, faults: dict[str, str]) -> list[GameRecord]:
    """The forfeits of the first games decide who flies in the rest."""
    games: list[GameRecord] = []
    for game in matchup.games:
        games += _play_games(matchup, [game], faults)
        if len(games) == CHANCES:
            last = games[-1].forfeits
            faults = {it: last[it] for it in last if all(it in game.forfeits for game in games)}
    return games


def _play_games(matchup: Matchup, games: Sequence[int], faults: dict[str, str]) -> list[GameRecord]:
    """All have the same sides. The ship of a pilot that fails drifts, and the others fly on."""
    forfeits = [dict(faults) for _ in games]
    flying = [it for it in matchup.sides(games[0]) if it.name not in faults]

    def note(error: PilotError) -> None:
        forfeits[error.game].setdefault(flying[error.ship].name, str(error))

    if flying:
        seeds = np.array([*map(matchup.game_seed, games)])
        measures = play_lineup(lineup_of(flying, matchup.venue), seeds, on_failure=note)
    records = []
    for row, failed in enumerate(forfeits):
        scored = {it.name: ship for ship, it in enumerate(flying) if it.name not in failed}
        counts = {
            count: {name: int(measures[count][row, ship]) for name, ship in scored.items()}
            for count in (("kills", "deaths") if len(scored) > 1 else ())
        }
        records.append(GameRecord(**counts, forfeits=failed, absent=list(faults)))
    return records


@lru_cache(16)
def _world(conditions: str, map_digest: str) -> World:
    return world_of(Conditions.model_validate_json(conditions))


def _flyer(entrant: Entrant) -> Flyer:
    return _loaded(entrant.source, entrant.entry)


@lru_cache(2 * MAX_ENTRANTS)
def _loaded(source: str, entry: object) -> Flyer:
    return load_flyer(source)


def _exceptions(entrant: Entrant) -> Counter[str]:
    return exceptions_of(_flyer(entrant).pilot)


def _refuse_changed_files(matchup: Matchup) -> None:
    files = {it.source: it.digest for it in matchup.entrants}
    for path, digest in (files | {matchup.venue.conditions.map: matchup.venue.digest}).items():
        if digest and fingerprint(Path(path)) != digest:
            raise InputError(f"{path} changed in mid-tournament; the same command plays it anew")


def hash_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


CONDITIONS = {
    "map",
    "walls_only",
    "map_rules",
    "respawn",
    "lives",
    "senses",
    *Handicaps.model_fields,
}
MAX_RESULTS = 4_000_000  # one for each pair in each game
USUAL_GAMES = 200  # that two compiled pilots play
USUAL_GAMES_WITH_BOTS = 50  # that each entrant plays in all; a bot is far slower
# A matchup is what Ctrl-C can lose, and what one core takes at a time.
QUICK_MATCHUP, SLOW_MATCHUP = 200, 4


@dataclass(frozen=True)
class Tournament:
    entrants: tuple[Entrant, ...]
    venues: tuple[Venue, ...]
    trials: int  # games of each group on each map
    all_at_once: bool
    seed: int

    @property
    def label(self) -> str:
        """A name for its folder. It stays the same when an entrant's file is mended."""
        names = [it.name for it in self.entrants], [it.name for it in self.venues]
        return hash_of(names, self.all_at_once, self.seed).hex()[:8]

    def matchups(self) -> list[Matchup]:
        groups = [self.entrants] if self.all_at_once else combinations(self.entrants, 2)
        return [
            Matchup(group, venue, self.seed, games)
            for group in groups
            for venue in self.venues
            for games in self._batches(group)
        ]

    def _batches(self, group: Sequence[Entrant]) -> list[range]:
        slow = len(group) > 2 or any(it.is_bot for it in group)
        size, games = SLOW_MATCHUP if slow else QUICK_MATCHUP, range(self.trials)
        return [games[first : first + size] for first in games[::size]]


def load_tournament(
    given: Sequence[str],
    maps: Sequence[str],
    trials: int | None,
    all_at_once: bool,
    settings: Settings,
) -> Tournament:
    """Bad input is refused here, before any game."""
    entrants, venues = find_entrants(given), _venues(maps, settings)
    count = len(entrants)
    if trials is None:
        trials = _usual_trials(entrants, len(venues), all_at_once)
    if trials < 2 or (trials % 2 and not all_at_once):
        raise InputError(f"trials must be 2 or more, and even so that sides swap; not {trials}")
    if trials * len(venues) * math.comb(count, 2) > MAX_RESULTS:
        raise InputError(f"trials, maps and pairs come to more than {MAX_RESULTS:,} results")
    for venue in venues:
        lineup_of([IDLE] * (count if all_at_once else 2), venue)
    return Tournament(tuple(entrants), venues, trials, all_at_once, settings.seed)


def _usual_trials(entrants: Sequence[Entrant], maps: int, all_at_once: bool) -> int:
    rivals = len(entrants) - 1
    if any(it.is_bot for it in entrants):
        games = USUAL_GAMES_WITH_BOTS / (1 if all_at_once else rivals)
    else:
        games = min(USUAL_GAMES, 10 * USUAL_GAMES / rivals)
    return 2 * math.ceil(games / maps / 2)


def _venues(maps: Sequence[str], settings: Settings) -> tuple[Venue, ...]:
    conditions = new_game(load_pilot("idle"), settings, "live", settings.live).conditions
    if unused := sorted(settings.live.keys() - CONDITIONS):
        raise InputError(f"setting live.{unused[0]}: it has no effect on a tournament")
    rules = Rules(frames=round(settings.trial_seconds * FPS))
    venues = {}
    for name in maps or [conditions.map]:
        venue = _venue(name, conditions, rules)
        if venue.name in venues:
            raise InputError(f"two maps are called {venue.name}")
        venues[venue.name] = venue
    return tuple(venues.values())


def _venue(name: str, conditions: Conditions, rules: Rules) -> Venue:
    path = Path(name).expanduser()
    if path.is_file():
        where = conditions.changed({"map": str(path.absolute())})
        return Venue(path.stem, fingerprint(path), where, rules)
    return Venue(name.lower(), "", conditions.changed({"map": name}), rules)
