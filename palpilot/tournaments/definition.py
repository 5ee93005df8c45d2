"""A tournament's entrants, maps and settings, and the matchups that they come to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from arena.game.conditions import Conditions, Handicaps, Rules
from arena.pilots.loading import load_pilot
from arena.units import FPS
from palpilot.settings import Settings
from palpilot.tasks.xpilot.task import side_conditions
from palpilot.tournaments.competitors import Competitor, find_competitors
from palpilot.tournaments.matchups import IDLE, Matchup, Venue, hash_of, lineup_of
from protocol.common.errors import InputError
from protocol.common.sources import fingerprint

SETTINGS = {"seed", "threads", "trial_seconds", "live"}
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
    competitors: tuple[Competitor, ...]
    venues: tuple[Venue, ...]
    trials: int  # games of each group on each map
    all_at_once: bool
    seed: int

    @property
    def label(self) -> str:
        """A name for its folder. It stays the same when an entrant's file is mended."""
        names = [it.name for it in self.competitors], [it.name for it in self.venues]
        return hash_of(names, self.all_at_once, self.seed).hex()[:8]

    def matchups(self) -> list[Matchup]:
        groups = [self.competitors] if self.all_at_once else combinations(self.competitors, 2)
        return [
            Matchup(group, venue, self.seed, games)
            for group in groups
            for venue in self.venues
            for games in self._batches(group)
        ]

    def _batches(self, group: Sequence[Competitor]) -> list[range]:
        slow = len(group) > 2 or any(it.is_bot for it in group)
        size, games = SLOW_MATCHUP if slow else QUICK_MATCHUP, range(self.trials)
        return [games[first : first + size] for first in games[::size]]


def load_tournament(
    entrants: Sequence[str],
    maps: Sequence[str],
    trials: int | None,
    all_at_once: bool,
    settings: Settings,
) -> Tournament:
    """Bad input is refused here, before any game."""
    competitors, venues = find_competitors(entrants), _venues(maps, settings)
    count = len(competitors)
    if trials is None:
        trials = _usual_trials(competitors, len(venues), all_at_once)
    if trials < 2 or (trials % 2 and not all_at_once):
        raise InputError(f"trials must be 2 or more, and even so that sides swap; not {trials}")
    if trials * len(venues) * math.comb(count, 2) > MAX_RESULTS:
        raise InputError(f"trials, maps and pairs come to more than {MAX_RESULTS:,} results")
    for venue in venues:
        lineup_of([IDLE] * (count if all_at_once else 2), venue)
    return Tournament(tuple(competitors), venues, trials, all_at_once, settings.seed)


def _usual_trials(competitors: Sequence[Competitor], maps: int, all_at_once: bool) -> int:
    rivals = len(competitors) - 1
    if any(it.is_bot for it in competitors):
        games = USUAL_GAMES_WITH_BOTS / (1 if all_at_once else rivals)
    else:
        games = min(USUAL_GAMES, 10 * USUAL_GAMES / rivals)
    return 2 * math.ceil(games / maps / 2)


def _venues(maps: Sequence[str], settings: Settings) -> tuple[Venue, ...]:
    conditions = side_conditions(load_pilot("idle"), "live", settings.live)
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
