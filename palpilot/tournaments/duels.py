"""One pilot against another, over many trials."""

from collections import Counter
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import SERVER_ROBOT
from arena.game.fitness import Measures
from arena.game.setups import Setup
from arena.game.trials import play_lineup
from arena.pilots.loading import Pilot, load_entrant
from learner.plan import Purpose, draw_seeds
from palpilot.launch.cores import usable_cores
from palpilot.launch.pool import in_processes
from palpilot.settings import Settings, merge
from palpilot.tasks.xpilot.task import side_conditions, trial_rules
from palpilot.tournaments.competitors import exceptions_of
from palpilot.tournaments.server_duels import real_duel
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.intervals import Estimate, estimate

MAX_TRIALS = 10_000_000
USUAL_TRIALS, USUAL_TRIALS_WITH_A_BOT = 1000, 100
BATCH = 10_000  # trials whose every measure is held at once
LEAST_TRIALS_A_PROCESS = 10  # with a bot; fewer would not repay its start
_KEPT = "frames", "fitness", "kills", "deaths"


@dataclass(frozen=True)
class SideScore:
    """Means for a trial."""

    fitness: Estimate | None  # a real server does not show enough of the enemy to give it
    kills: float
    deaths: float


@dataclass(frozen=True)
class DuelScore:
    """Means for a trial: the first pilot's, and under `b` the second's in the same frames."""

    trials: int
    frames: int  # of all trials
    fitness: Estimate
    kills: float
    deaths: float
    b: SideScore
    lead: Estimate  # the first pilot's kills minus deaths, less the second's
    exceptions: dict[str, int]  # that bots raised and flew on from, with their counts

    @property
    def winner(self) -> Literal["a", "b"] | None:
        """None if it is too close to tell: the interval of the lead holds 0."""
        return "a" if self.lead.low > 0 else "b" if self.lead.high < 0 else None


class _Duel(NamedTuple):
    first: str
    second: str
    settings: Settings
    live: bool
    threads: int  # of each process
    folder: Path  # that relative paths start from; a worker may have begun in another


class _Played(NamedTuple):
    number: int  # of this share of the trials
    a: Measures
    b: Measures
    exceptions: Counter[str]


def duel_setup(first: str, second: str, settings: Settings, live: bool) -> tuple[Setup, Values]:
    """The game, and the first pilot's gene values."""
    side, given = ("live", settings.live) if live else ("sim", settings.sim)
    pilot, values = load_entrant(first)
    conditions = side_conditions(pilot, side, merge(given, {"opponent": second}))
    rules = trial_rules(settings.model_copy(update={"pilot": pilot.name}).with_presets())
    return Setup(pilot, conditions, rules), values


def duel(first: str, second: str, trials: int | None, settings: Settings, live: bool) -> DuelScore:
    pilots = _pilots(first, second)
    if trials is None:
        trials = USUAL_TRIALS_WITH_A_BOT if any(it.board for it in pilots) else USUAL_TRIALS
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"a duel takes 2 to {MAX_TRIALS:,} trials, not {trials}")
    seeds = draw_seeds(settings.rng(Purpose.MEASURING, 0), trials)
    cores = settings.threads or usable_cores()
    processes = 1 if _is_on_a_server(settings, live) else _processes_for(pilots, trials, cores)
    game = _Duel(first, second, settings, live, cores // processes, Path.cwd())
    shares = list(enumerate(np.array_split(seeds, processes)))
    played = sorted(in_processes(partial(_play_share, game), shares, processes))
    a, b = _joined([it.a for it in played]), _joined([it.b for it in played])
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
        lead=estimate(a["kills"] - a["deaths"] - b["kills"] + b["deaths"]),
        exceptions=dict(sum((it.exceptions for it in played), Counter())),
    )


def _pilots(*names: str) -> list[Pilot]:
    return [load_entrant(name).pilot for name in set(names) if name.lower() != SERVER_ROBOT]


def _is_on_a_server(settings: Settings, live: bool) -> bool:
    return live and settings.live_arena == "xpilot"


def _processes_for(pilots: list[Pilot], trials: int, cores: int) -> int:
    """Python takes part in each frame of a bot's game, so threads can only take turns.

    A policy may be a function of this process, and so stays in it.
    """
    apart = any(it.bot for it in pilots) and not any(it.policy for it in pilots)
    return max(1, min(cores, trials // LEAST_TRIALS_A_PROCESS)) if apart else 1


def _play_share(duel: _Duel, share: tuple[int, NDArray[np.int64]]) -> _Played:
    number, seeds = share
    play = _on_a_server if _is_on_a_server(duel.settings, duel.live) else _in_the_arena
    with chdir(duel.folder):
        pilots = _pilots(duel.first, duel.second)
        before = sum(map(exceptions_of, pilots), Counter())
        a, b = play(duel, seeds)
    return _Played(number, a, b, sum(map(exceptions_of, pilots), Counter()) - before)


def _joined(parts: list[Measures]) -> Measures:
    return {name: np.concatenate([it[name] for it in parts]) for name in parts[0]}


def _in_the_arena(duel: _Duel, seeds: NDArray[np.int64]) -> tuple[Measures, Measures]:
    """Each side's measures, as the mean of its ships."""
    setup, values = duel_setup(duel.first, duel.second, duel.settings, duel.live)
    if not setup.conditions.enemies:
        raise InputError("setting enemies: a duel needs one or more")
    lineup = setup.lineup(values)
    sides: tuple[list[Measures], list[Measures]] = [], []
    for batch in np.split(seeds, range(BATCH, len(seeds), BATCH)):
        measures = play_lineup(lineup, batch, duel.threads)
        split = {name: np.hsplit(measures[name], [setup.conditions.ships]) for name in _KEPT}
        for side, batches in enumerate(sides):
            batches.append({name: both[side].mean(axis=1) for name, both in split.items()})
    return _joined(sides[0]), _joined(sides[1])


def _on_a_server(duel: _Duel, seeds: NDArray[np.int64]) -> tuple[Measures, Measures]:
    """The second side's measures are what the first one's client saw."""
    play, values = real_duel(duel.first, duel.second, duel.settings)
    a = play(np.broadcast_to(values, (len(seeds), len(values))), seeds)
    shot_down = a["deaths"] - a["wall_deaths"] - a["collisions"]
    return a, {"kills": shot_down, "deaths": a["enemy_deaths"]}
