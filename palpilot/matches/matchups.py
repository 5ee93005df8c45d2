"""A tournament's entrants, maps and settings, and the matchups that they come to.

A matchup is the unit of work: a few games among the same entrants on one map. A game's seed follows
from the tournament's seed, the entrants' names, the map and the game's number. So it is the same
whoever else takes part, and on any number of cores.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, product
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
from palpilot.matches.entrants import MAX_ENTRANTS, Entrant, exceptions_of, find_entrants
from palpilot.settings import Settings
from palpilot.tasks.xpilot.games import new_game
from protocol.bundles import fingerprint
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError
from protocol.plumbing.models import Strict
from protocol.scenes import Scene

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
CHANCES = 2  # an entrant that forfeits a matchup's first games, this many, forfeits the rest
IDLE = Entrant("idle", "idle")


@dataclass(frozen=True)
class Matchup:
    map_name: str
    map_digest: str  # of its file, if it has one
    conditions: Conditions
    rules: Rules
    seed: int
    entrants: tuple[Entrant, ...] = ()
    games: range = range(0)

    def key(self, data: Callable[[Entrant], str] = lambda entrant: "") -> str:
        """It names all that decides the results, but the inputs that its record lists."""
        who = [(one.name, one.digest or one.source, data(one)) for one in self.entrants]
        conditions = self.conditions.model_dump(exclude={"map"}, exclude_defaults=True)
        where = self.map_name, self.map_digest, conditions, self.rules.frames
        return _hash_of(who, where, self.seed, self.games.start, self.games.stop).hex()[:20]

    def game_seed(self, game: int) -> int:
        names = [entrant.name for entrant in self.entrants]
        return int.from_bytes(_hash_of(self.seed, names, self.map_name, game)[:8]) >> 1

    def lineup(self, flying: Sequence[Entrant]) -> Lineup:
        """Each ship is a team of its own, and all have the same handicaps."""
        conditions = self.conditions
        ships = tuple(
            ShipSetup(*_flyer(entrant), team, conditions, conditions.senses, name=entrant.name)
            for team, entrant in enumerate(flying)
        )
        world = _world(conditions.model_dump_json(), self.map_digest)
        return Lineup(world, ships, self.rules, conditions.respawn)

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


def qualify(entrant: Entrant, matchup: Matchup) -> Entrant:
    """With its fault, if it cannot fly one frame. So nobody waits for it again in every game."""
    fault = entrant.fault
    for seed in range(0 if fault else CHANCES):
        try:
            # A ship by itself would need the frame loop of crowds, which is slow to compile.
            lineup = replace(matchup, rules=Rules(frames=1)).lineup([entrant, IDLE])
            play_lineup(lineup, np.array([seed]))
            return entrant
        except InputError as error:
            fault = str(error)
    return replace(entrant, fault=fault)


def play_matchup(matchup: Matchup) -> dict[str, MatchupRecord]:
    """By its key, since matchups finish in any order."""
    _refuse_changed_files(matchup)
    faults = {entrant.name: entrant.fault for entrant in matchup.entrants if entrant.fault}
    able = [entrant for entrant in matchup.entrants if not entrant.fault]
    pilots = {entrant.name: _flyer(entrant).pilot for entrant in able}
    before = {name: exceptions_of(pilot) for name, pilot in pilots.items()}
    games = _play(matchup, faults, in_python=any(pilot.board for pilot in pilots.values()))
    raised = {
        name: dict(new) for name in pilots if (new := exceptions_of(pilots[name]) - before[name])
    }
    return {matchup.key(): MatchupRecord(games=games, exceptions=raised, inputs=inputs_of(able))}


def inputs_of(entrants: Sequence[Entrant]) -> dict[str, Seen]:
    """All that each has read in this process, since it may remember what an earlier game read."""
    reads = {entrant.name: _flyer(entrant).pilot.reads for entrant in entrants}
    return {name: dict(inputs.seen) for name, inputs in reads.items() if inputs}


def replay(matchup: Matchup, game: int, record: GameRecord) -> Iterator[Scene]:
    lineup = matchup.lineup([one for one in matchup.sides(game) if one.name not in record.absent])
    return lineup_scenes(lineup, matchup.game_seed(game), on_failure=lambda error: None)


def _play(matchup: Matchup, faults: dict[str, str], in_python: bool) -> list[GameRecord]:
    """The forfeits of the first games decide who flies in the rest.

    Compiled pilots take one call for each order of the sides, since a call costs about a game.
    """
    first, rest = matchup.games[:CHANCES], matchup.games[CHANCES:]
    records = {game: _play_games(matchup, [game], faults)[0] for game in first}
    earlier, last = records[first[0]].forfeits, records[first[-1]].forfeits
    faults = {name: cause for name, cause in last.items() if name in earlier}
    calls = len(rest) if in_python else min(len(rest), len(matchup.entrants))
    for games in (rest[call::calls] for call in range(calls)):
        records |= dict(zip(games, _play_games(matchup, games, faults), strict=True))
    return [records[game] for game in matchup.games]


def _play_games(matchup: Matchup, games: Sequence[int], faults: dict[str, str]) -> list[GameRecord]:
    """All have the same sides. The ship of a pilot that fails drifts, and the others fly on."""
    forfeits = [dict(faults) for _ in games]
    flying = [entrant for entrant in matchup.sides(games[0]) if entrant.name not in faults]

    def note(error: PilotError) -> None:
        forfeits[error.game].setdefault(flying[error.ship].name, str(error))

    if flying:
        seeds = np.array([*map(matchup.game_seed, games)])
        measures = play_lineup(matchup.lineup(flying), seeds, on_failure=note)
    records = []
    for row, failed in enumerate(forfeits):
        scored = {one.name: ship for ship, one in enumerate(flying) if one.name not in failed}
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


def _refuse_changed_files(matchup: Matchup) -> None:
    files = {entrant.source: entrant.digest for entrant in matchup.entrants}
    for path, digest in (files | {matchup.conditions.map: matchup.map_digest}).items():
        if digest and fingerprint(Path(path)) != digest:
            raise InputError(f"{path} changed in mid-tournament; the same command plays it anew")


def _hash_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


@dataclass(frozen=True)
class Tournament:
    entrants: tuple[Entrant, ...]
    maps: dict[str, Matchup]  # for each one's name, a matchup with no entrants yet
    trials: int  # games of each group on each map
    all_at_once: bool
    seed: int

    @property
    def label(self) -> str:
        """A name for its folder. It stays the same when an entrant's file is mended."""
        names = [entrant.name for entrant in self.entrants], list(self.maps)
        return _hash_of(names, self.all_at_once, self.seed).hex()[:8]

    def matchups(self) -> Iterator[Matchup]:
        games = range(self.trials)
        for group in [self.entrants] if self.all_at_once else combinations(self.entrants, 2):
            slow = len(group) > 2 or any(entrant.is_bot for entrant in group)
            size = SLOW_MATCHUP if slow else QUICK_MATCHUP
            for empty, first in product(self.maps.values(), games[::size]):
                yield replace(empty, entrants=group, games=games[first : first + size])


def load_tournament(
    given: Sequence[str],
    maps: Sequence[str],
    trials: int | None,
    all_at_once: bool,
    settings: Settings,
) -> Tournament:
    """Bad input is refused here, before any game."""
    entrants, on_maps = find_entrants(given), _on_maps(maps, settings)
    count = len(entrants)
    if trials is None:
        trials = _usual_trials(entrants, len(on_maps), all_at_once)
    if trials < 2 or (trials % 2 and not all_at_once):
        raise InputError(f"trials must be 2 or more, and even so that sides swap; not {trials}")
    if trials * len(on_maps) * math.comb(count, 2) > MAX_RESULTS:
        raise InputError(f"trials, maps and pairs come to more than {MAX_RESULTS:,} results")
    for empty in on_maps.values():
        empty.lineup([IDLE] * (count if all_at_once else 2))
    return Tournament(tuple(entrants), on_maps, trials, all_at_once, settings.seed)


def _usual_trials(entrants: Sequence[Entrant], maps: int, all_at_once: bool) -> int:
    rivals = len(entrants) - 1
    if any(entrant.is_bot for entrant in entrants):
        games = USUAL_GAMES_WITH_BOTS / (1 if all_at_once else rivals)
    else:
        games = min(USUAL_GAMES, 10 * USUAL_GAMES / rivals)
    return 2 * math.ceil(games / maps / 2)


def _on_maps(maps: Sequence[str], settings: Settings) -> dict[str, Matchup]:
    game = new_game(load_pilot("idle"), settings, "live", settings.live)
    if unused := sorted(settings.live.keys() - CONDITIONS):
        raise InputError(f"setting live.{unused[0]}: it has no effect on a tournament")
    on_maps = {}
    for given in maps or [game.conditions.map]:
        name, digest, where = given.lower(), "", given
        if (path := Path(given).expanduser()).is_file():
            name, digest, where = path.stem, fingerprint(path), str(path.absolute())
        if name in on_maps:
            raise InputError(f"two maps are called {name}")
        conditions = game.conditions.changed({"map": where})
        on_maps[name] = Matchup(name, digest, conditions, game.rules, settings.seed)
    return on_maps
