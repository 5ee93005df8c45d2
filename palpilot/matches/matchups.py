"""A tournament's entrants, maps and settings, and the matchups that they come to.

A matchup is the unit of work: a few games among the same entrants on one map. A game's seed follows
from the tournament's seed, the entrants' names, the map and the game's number. So it is the same
whoever else takes part, and on any number of cores.

Users' code plays under guard. An entrant that brings its process down forfeits that game, which is
then played without it.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, cast

import numpy as np

from arena.game.conditions import Conditions, Handicaps, Rules
from arena.game.failures import PilotError
from arena.game.scenes import lineup_scenes
from arena.game.setups import Lineup, ShipSetup, world_of
from arena.game.trials import play_lineup
from arena.maps.world import World
from arena.pilots.loading import Flyer, load_flyer, load_pilot, observing_pilot
from arena.pilots.policy import Observation, Policy, PolicyDriver
from palpilot.jobs.folders import digest_of
from palpilot.jobs.guard import Failures, Turn, checkpoint, in_player
from palpilot.jobs.pool import in_parent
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
        who = [(one.name, one.digest or one.origin, data(one)) for one in self.entrants]
        conditions = self.conditions.model_dump(exclude={"map"}, exclude_defaults=True)
        where = self.map_name, self.map_digest, conditions, self.rules.frames
        return digest_of(who, where, self.seed, self.games.start, self.games.stop, digits=20)

    def game_seed(self, game: int) -> int:
        names = [entrant.name for entrant in self.entrants]
        return int(digest_of(self.seed, names, self.map_name, game), 16) >> 1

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


class MatchupRecord(Strict):
    format: Literal[1, 2] = 2
    games: list[GameRecord]
    exceptions: dict[str, dict[str, int]]  # that each bot raised and flew on from, with counts
    inputs: dict[str, Seen] = {}  # the files that each entrant had read; not in format 1


def qualify(matchup: Matchup, entrant: Entrant, failures: Failures = (), *_: None) -> Entrant:
    """With its fault, if it cannot fly one frame. A file that the user named must at least load."""
    faults = [cause for _user, cause in failures]
    if not entrant.student and not faults:
        _flyer(entrant)
    for seed in range(len(faults), CHANCES):
        try:
            # A ship by itself would need the frame loop of crowds, which is slow to compile.
            lineup = replace(matchup, rules=Rules(frames=1)).lineup([entrant, IDLE])
            play_lineup(lineup, np.array([seed]))
            reads = _flyer(entrant).pilot.reads
            return replace(entrant, inputs=dict(reads.seen) if reads else {})
        except InputError as error:
            faults.append(str(error))
    return replace(entrant, fault=faults[-1])


def play_matchup(
    matchup: Matchup, failures: Failures = (), saved: MatchupRecord | None = None
) -> dict[str, MatchupRecord]:
    """By its key, since matchups finish in any order. The first games decide who flies in the rest.

    Compiled pilots take one call for each order of the sides, since a call costs about a game. If
    that fails they take one for each game, to find which it was, and that failure does not count.
    """
    _refuse_changed_files(matchup)
    record = saved or MatchupRecord(games=[], exceptions={})
    names = {entrant.number: entrant.name for entrant in matchup.entrants}
    compiled = not any(entrant.in_python for entrant in matchup.entrants)
    while rest := matchup.games[len(record.games) :]:
        first, last, *_ = (*record.games[:CHANCES], GameRecord(), GameRecord())
        faults = {name: cause for name, cause in last.forfeits.items() if name in first.forfeits}
        at_once = compiled and len(record.games) == CHANCES
        faults |= {names[number]: cause for number, cause in failures[at_once:]}
        _play(matchup, rest if at_once and not failures else rest[:1], faults, record)
        failures = []
        checkpoint(record)
    return {matchup.key(): record}


def replay(matchup: Matchup, game: int, record: GameRecord) -> Iterator[Scene]:
    lineup = matchup.lineup([one for one in matchup.sides(game) if one.name not in record.absent])
    return lineup_scenes(lineup, matchup.game_seed(game), on_failure=lambda error: None)


def _play(matchup: Matchup, games: range, faults: dict[str, str], record: MatchupRecord) -> None:
    """Add these games to the record, with all that each entrant has read in this process."""
    pilots, played = {}, dict[int, GameRecord]()
    for entrant in [entrant for entrant in matchup.entrants if entrant.name not in faults]:
        try:
            pilots[entrant.name] = _flyer(entrant).pilot
        except InputError as error:
            faults[entrant.name] = str(error)
    before = {name: exceptions_of(pilot) for name, pilot in pilots.items()}
    calls = min(len(games), len(matchup.entrants))
    for alike in (games[call::calls] for call in range(calls)):
        played.update(zip(alike, _play_games(matchup, alike, faults), strict=True))
    record.games.extend(played[game] for game in games)
    for name, pilot in pilots.items():
        if new := exceptions_of(pilot) - before[name]:
            record.exceptions[name] = dict(new + Counter(record.exceptions.get(name)))
        if pilot.reads:
            record.inputs.setdefault(name, {}).update(pilot.reads.seen)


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


@lru_cache(2 * MAX_ENTRANTS)
def _flyer(entrant: Entrant) -> Flyer:
    """Under guard, a user's code runs only in its turns. A bot's own process keeps its time."""
    if in_player.is_set() and entrant.is_function:  # it stays with its state, and is asked there
        asked: Any = SimpleNamespace(decide=partial(in_parent, _decide, entrant.source))
        pilot = replace(observing_pilot(), policy=asked, board=partial(PolicyDriver, asked))
        return Flyer(pilot, pilot.genes.defaults)
    turn = Turn(entrant.number) if in_player.is_set() and entrant.is_code else None
    with turn or nullcontext():
        pilot, values = load_flyer(entrant.source)
    if turn and pilot.policy:
        pilot.policy.turn = turn
    elif turn and pilot.fly:
        with suppress(InputError):  # if it does not compile, its first game will say so
            words = np.array([pilot.address, turn.counter])  # as `call_pilot` takes them
            vars(pilot := replace(pilot)).update(address=-words.ctypes.data, kept_alive=words)
    return Flyer(pilot, values)


def _decide(source: str, inputs: Observation) -> object:
    return cast(Policy, _flyer(replace(IDLE, source=source)).pilot.policy).decide(inputs)


def _refuse_changed_files(matchup: Matchup) -> None:
    files = {entrant.source: entrant.digest for entrant in matchup.entrants}
    for path, digest in (files | {matchup.conditions.map: matchup.map_digest}).items():
        if digest and fingerprint(Path(path)) != digest:
            raise InputError(f"{path} changed in mid-tournament; the same command plays it anew")


@dataclass(frozen=True)
class Tournament:
    entrants: tuple[Entrant, ...]
    missing: tuple[Entrant, ...]  # a blank for each student who has no entrant
    maps: dict[str, Matchup]  # for each one's name, a matchup with no entrants yet
    asked_trials: int | None
    all_at_once: bool
    seed: int

    @property
    def starters(self) -> tuple[Entrant, ...]:
        """The games are those that there would be without the others."""
        return tuple(entrant for entrant in self.entrants if not entrant.fault)

    @property
    def trials(self) -> int:
        """The games of each group on each map."""
        rivals = max(len(self.starters) - 1, 1)
        if any(entrant.is_bot for entrant in self.starters):
            games = USUAL_GAMES_WITH_BOTS / (1 if self.all_at_once else rivals)
        else:
            games = min(USUAL_GAMES, 10 * USUAL_GAMES / rivals)
        usual = 2 * math.ceil(games / len(self.maps) / 2)
        return usual if self.asked_trials is None else self.asked_trials

    @property
    def submissions(self) -> list[dict[str, str]]:
        """Each student's entrants, and the reason if there is none or if one cannot start."""
        entries = (entry for entry in (*self.entrants, *self.missing) if entry.student)
        rows = sorted((entry.student, entry.name, entry.fault) for entry in entries)
        return [dict(zip(("student", "entrant", "reason"), row, strict=True)) for row in rows]

    @property
    def label(self) -> str:
        """A name for its folder. It stays the same when an entrant's file is mended."""
        names = [entrant.name for entrant in self.entrants], list(self.maps)
        return digest_of(names, self.all_at_once, self.seed, digits=8)

    def matchups(self) -> Iterator[Matchup]:
        games, ships = range(self.trials), len(self.starters) if self.all_at_once else 2
        for group in combinations(self.starters, max(ships, 2)):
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
    (entrants, missing), on_maps = find_entrants(given), _on_maps(maps, settings)
    tournament = Tournament((*entrants,), (*missing,), on_maps, trials, all_at_once, settings.seed)
    count, trials = len(entrants), tournament.trials
    if trials < 2 or (trials % 2 and not all_at_once):
        raise InputError(f"trials must be 2 or more, and even so that sides swap; not {trials}")
    if trials * len(on_maps) * math.comb(count, 2) > MAX_RESULTS:
        raise InputError(f"trials, maps and pairs come to more than {MAX_RESULTS:,} results")
    for empty in on_maps.values():
        empty.lineup([IDLE] * (count if all_at_once else 2))
    return tournament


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
