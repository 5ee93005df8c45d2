"""One pilot against another, over many trials."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import SERVER_ROBOT
from arena.game.fitness import Measures
from arena.game.setups import Setup
from arena.game.trials import play_lineup
from arena.pilots.loading import load_entrant
from learner.plan import Purpose, draw_seeds
from palpilot.launch.cores import usable_cores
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


def duel_setup(first: str, second: str, settings: Settings, live: bool) -> tuple[Setup, Values]:
    """The game, and the first pilot's gene values."""
    side, given = ("live", settings.live) if live else ("sim", settings.sim)
    pilot, values = load_entrant(first)
    conditions = side_conditions(pilot, side, merge(given, {"opponent": second}))
    rules = trial_rules(settings.model_copy(update={"pilot": pilot.name}).with_presets())
    return Setup(pilot, conditions, rules), values


def duel(first: str, second: str, trials: int | None, settings: Settings, live: bool) -> DuelScore:
    pilots = [load_entrant(name).pilot for name in {first, second} if name.lower() != SERVER_ROBOT]
    raised_before = sum(map(exceptions_of, pilots), Counter())
    if trials is None:
        trials = USUAL_TRIALS_WITH_A_BOT if any(it.board for it in pilots) else USUAL_TRIALS
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"a duel takes 2 to {MAX_TRIALS:,} trials, not {trials}")
    seeds = draw_seeds(settings.rng(Purpose.MEASURING, 0), trials)
    on_a_server = live and settings.live_arena == "xpilot"
    a, b = (_on_a_server if on_a_server else _in_the_arena)(first, second, settings, live, seeds)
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
        exceptions=dict(sum(map(exceptions_of, pilots), Counter()) - raised_before),
    )


def _in_the_arena(
    first: str, second: str, settings: Settings, live: bool, seeds: NDArray[np.int64]
) -> tuple[Measures, Measures]:
    """Each side's measures, as the mean of its ships."""
    setup, values = duel_setup(first, second, settings, live)
    if not setup.conditions.enemies:
        raise InputError("setting enemies: a duel needs one or more")
    lineup, threads = setup.lineup(values), settings.threads or usable_cores()
    sides: tuple[list[Measures], list[Measures]] = [], []
    for batch in np.split(seeds, range(BATCH, len(seeds), BATCH)):
        measures = play_lineup(lineup, batch, threads)
        split = {name: np.hsplit(measures[name], [setup.conditions.ships]) for name in _KEPT}
        for side, batches in enumerate(sides):
            batches.append({name: both[side].mean(axis=1) for name, both in split.items()})
    a, b = ({name: np.concatenate([it[name] for it in side]) for name in _KEPT} for side in sides)
    return a, b


def _on_a_server(
    first: str, second: str, settings: Settings, live: bool, seeds: NDArray[np.int64]
) -> tuple[Measures, Measures]:
    """The second side's measures are what the first one's client saw."""
    play, values = real_duel(first, second, settings)
    a = play(np.broadcast_to(values, (len(seeds), len(values))), seeds)
    shot_down = a["deaths"] - a["wall_deaths"] - a["collisions"]
    return a, {"kills": shot_down, "deaths": a["enemy_deaths"]}
