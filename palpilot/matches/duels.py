"""One pilot against another, over many trials.

A trial runs on one pilot's clock, which its deaths shorten, and that favours the other pilot. So
each seed is played twice, and the pilots change places. A pilot's figures come from the leg on its
own clock, as in a run, and the lead from both legs.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from joblib import cpu_count

from agent.xpilot.arenas.private import play
from arena.game.conditions import SERVER_ROBOT, Handicaps
from arena.game.fitness import Measures
from arena.game.setups import Game, Lineup
from arena.game.trials import play_lineup
from arena.pilots.loading import Pilot, load_flyer
from learner.plan import Purpose, draw_seeds
from learner.simulator import Seeds, join_trials
from palpilot.jobs.pool import in_processes
from palpilot.matches.entrants import exceptions_of
from palpilot.settings import Settings
from palpilot.tasks.xpilot.games import Side, named_game
from palpilot.tasks.xpilot.real_server import on_servers
from protocol.genes import Values
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate

MAX_TRIALS = 10_000_000
USUAL_TRIALS, USUAL_TRIALS_WITH_A_BOT = 1000, 100
BATCH = 10_000  # trials whose every measure is held at once
LEAST_TRIALS_A_PROCESS = 10  # with a bot; fewer would not repay its start
_KEPT = "frames", "fitness", "kills", "deaths"


class Leg(NamedTuple):
    """Trials on one side's clock. Each side's measures are the means of its ships."""

    own: Measures
    other: Measures  # in the same frames

    @property
    def lead(self) -> Values:
        own, other = (side["kills"] - side["deaths"] for side in self)
        return own - other


@dataclass(frozen=True)
class SideScore:
    """Means for a trial."""

    fitness: Estimate | None  # None if it could not take the first place on a real server
    kills: float
    deaths: float


@dataclass(frozen=True)
class DuelScore:
    """Means for a trial: the first pilot's, and under `b` the second's, each on its own clock."""

    trials: int
    frames: int  # of all the first pilot's trials
    fitness: Estimate
    kills: float
    deaths: float
    b: SideScore
    lead: Estimate  # the first pilot's kills minus deaths, less the second's, over both legs
    exceptions: dict[str, int]  # that bots raised and flew on from, with their counts

    @property
    def winner(self) -> Literal["a", "b"] | None:
        """None if it is too close to tell: the interval of the lead holds 0."""
        return "a" if self.lead.low > 0 else "b" if self.lead.high < 0 else None


class _Duel(NamedTuple):
    first: str
    second: str
    settings: Settings
    side: Side
    on_a_server: bool
    threads: int  # of each process
    folder: Path  # that relative paths start from; a worker may have begun in another


def duel(first: str, second: str, trials: int | None, settings: Settings, live: bool) -> DuelScore:
    pilots = _pilots(first, second)
    if trials is None:
        trials = USUAL_TRIALS_WITH_A_BOT if any(pilot.board for pilot in pilots) else USUAL_TRIALS
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"a duel takes 2 to {MAX_TRIALS:,} trials, not {trials}")
    seeds = draw_seeds(settings.rng(Purpose.MEASURING, 0), trials)
    cores = settings.threads or cpu_count()
    on_a_server = live and settings.live_arena == "xpilot"
    processes = 1 if on_a_server else _processes_for(pilots, trials, cores)
    side: Side = "live" if live else "sim"
    game = _Duel(first, second, settings, side, on_a_server, cores // processes, Path.cwd())
    shares = list(enumerate(np.array_split(seeds, processes)))
    played = sorted(in_processes(partial(_play_share, game), shares, processes))
    _, parts, raised = zip(*played, strict=True)
    legs = [*map(_joined, zip(*parts, strict=True))]
    a, b = legs[0].own, legs[1].own if legs[1:] else legs[0].other
    lead = (legs[0].lead - legs[1].lead) / 2 if legs[1:] else legs[0].lead
    return DuelScore(
        trials=trials,
        frames=int(a["frames"].sum()),
        fitness=estimate(a["fitness"]),
        kills=float(a["kills"].mean()),
        deaths=float(a["deaths"].mean()),
        b=SideScore(
            fitness=estimate(b["fitness"]) if "fitness" in b else None,
            kills=float(b["kills"].mean()),
            deaths=float(b["deaths"].mean()),
        ),
        lead=estimate(lead, step=1),
        exceptions=dict(sum(raised, Counter())),
    )


def _pilots(*names: str) -> list[Pilot]:
    return [load_flyer(name).pilot for name in set(names) if name.lower() != SERVER_ROBOT]


def _processes_for(pilots: list[Pilot], trials: int, cores: int) -> int:
    """Python takes part in each frame of a bot's game, so threads can only take turns.

    A policy may be a function of this process, and so stays in it.
    """
    apart = any(pilot.bot for pilot in pilots) and not any(pilot.policy for pilot in pilots)
    return max(1, min(cores, trials // LEAST_TRIALS_A_PROCESS)) if apart else 1


def _play_share(duel: _Duel, share: tuple[int, Seeds]) -> tuple[int, list[Leg], Counter[str]]:
    """With the number of this share of the trials, and the exceptions that bots raised in it."""
    number, seeds = share
    play = _on_a_server if duel.on_a_server else _in_the_arena
    with chdir(duel.folder):
        pilots = _pilots(duel.first, duel.second)
        before = sum(map(exceptions_of, pilots), Counter())
        legs = play(duel, seeds)
    return number, legs, sum(map(exceptions_of, pilots), Counter()) - before


def _joined(parts: Sequence[Leg]) -> Leg:
    return Leg(*map(join_trials, zip(*parts, strict=True)))


def _in_the_arena(duel: _Duel, seeds: Seeds) -> list[Leg]:
    game, values = named_game(duel.first, duel.settings, duel.side, duel.second)
    if not game.conditions.enemies:
        raise InputError("setting enemies: a duel needs one or more")
    lineup = game.in_arena().lineup(values)
    batches = np.split(seeds, range(BATCH, len(seeds), BATCH))
    legs = lineup, _return_leg(duel, lineup)
    return [_joined([_play_leg(leg, batch, duel.threads) for batch in batches]) for leg in legs]


def _return_leg(duel: _Duel, lineup: Lineup) -> Lineup:
    """The same ships with their places changed, on the map and rules of the second as first."""
    given = getattr(duel.settings, duel.side)
    unstyled = {key: value for key, value in given.items() if key != "style"}
    settings = duel.settings.model_copy(update={duel.side: unstyled})
    home, values = named_game(duel.second, settings, duel.side, duel.first)
    ships = [
        replace(ship, timed=not ship.timed, team={0: 1, 1: 0}.get(ship.team, ship.team))
        for ship in sorted(lineup.ships, key=lambda ship: ship.timed)
    ]
    return replace(home.in_arena().lineup(values), ships=tuple(ships))


def _play_leg(lineup: Lineup, seeds: Seeds, threads: int) -> Leg:
    measures = play_lineup(lineup, seeds, threads)
    timed = np.array([ship.timed for ship in lineup.ships])
    own, other = (
        {name: measures[name][:, side].mean(axis=1) for name in _KEPT} for side in (timed, ~timed)
    )
    return Leg(own, other)


def _on_a_server(duel: _Duel, seeds: Seeds) -> list[Leg]:
    """There is no return leg for the server's robot, or for enemies in several teams."""
    game, values = named_game(duel.first, duel.settings, "live", duel.second)
    on_servers(game, duel.settings.model_copy(update={"xpilot": ()}))
    legs, usual = [_play_real_leg(game, values, seeds)], game.conditions
    if game.opponent and usual.enemy_teams == 1:
        places = {"opponent": duel.first, "ships": usual.enemies, "enemies": usual.ships}
        ours = usual.model_dump(include={*Handicaps.model_fields})
        changed = usual.changed(places | dict(usual.enemy) | {"enemy": ours, "style": {}})
        pilot, values = game.opponent
        legs.append(_play_real_leg(Game(pilot, changed, game.rules), values, seeds))
    return legs


def _play_real_leg(game: Game, values: Values, seeds: Seeds) -> Leg:
    """The other side's measures are what our clients saw."""
    own = play(game, np.broadcast_to(values, (len(seeds), len(values))), seeds)
    ships, enemies = game.conditions.ships, game.conditions.enemies
    shot_down = ships * (own["deaths"] - own["wall_deaths"] - own["collisions"])
    return Leg(own, {"kills": shot_down / enemies, "deaths": own["enemy_deaths"] / enemies})
