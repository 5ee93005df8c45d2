"""An explanation's figures: measured once, for the console, JSON and the page alike."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arena.game.setups import Setup
from arena.game.trials import play
from arena.units import FPS
from learner.plan import draw_seeds
from palpilot.reports.explain.behaviour import Behaviour, observe_behaviour
from palpilot.reports.explain.importance import Importance, measure_importance
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.intervals import Estimate, estimate

MAX_TRIALS = 10_000
USUAL_TRIALS, FEWEST_TRIALS = 200, 20
NO_RULE = "(unnamed)"

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Explanation:
    setup: Setup
    trials: int
    fitness: Estimate
    kills: float  # in a trial
    deaths: float
    behaviour: Behaviour
    importance: list[Importance]

    @property
    def subject(self) -> str:
        """What `importance` is of."""
        return "input" if self.setup.pilot.inputs else "gene"

    def rule_rows(self) -> Rows:
        """The most followed first. Empty for a pilot that names no rules."""
        names, frames = self.setup.pilot.rules, Counter[str]()
        if not names:
            return []

        def name_of(rule: int) -> str:
            return str(names[rule]) if 0 <= rule < len(names) else NO_RULE

        frames.update(dict.fromkeys(map(str, names), 0))
        for rule, count in self.behaviour.rule_frames.items():
            frames[name_of(rule)] += count
        deaths = Counter(name_of(death.rule) for death in self.behaviour.deaths)
        return [
            {
                "rule": name,
                "share_of_frames": count / max(1, frames.total()),
                "share_of_deaths": deaths[name] / max(1, deaths.total()),
            }
            for name, count in frames.most_common()
        ]

    def cause_rows(self) -> Rows:
        causes = Counter(death.cause for death in self.behaviour.deaths)
        return [
            {
                "cause": cause,
                "share_of_deaths": count / causes.total(),
                "per_trial": count / self.trials,
            }
            for cause, count in causes.most_common()
        ]

    def importance_rows(self) -> Rows:
        return [
            {self.subject: name, "fitness_lost": mean, "low": low, "high": high, "about": about}
            for name, about, (mean, low, high) in self.importance
        ]

    def whereabouts(self) -> dict[str, float]:
        """How much of the map it uses, and how long a life lasts."""
        visits = np.sort(self.behaviour.visits, axis=None)[::-1]
        favourites = int(np.searchsorted(np.cumsum(visits), visits.sum() / 2)) + 1
        open_blocks = int((self.setup.map.shapes == 0).sum())
        found = {"share_of_map_for_half_its_time": favourites / open_blocks}
        if deaths := len(self.behaviour.deaths):
            found["seconds_per_death"] = float(visits.sum()) / FPS / deaths
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "pilot": self.setup.pilot.name,
            "conditions": self.setup.conditions.model_dump(),
            "trials": self.trials,
            "fitness": self.fitness.mean,
            "fitness_ci": [self.fitness.low, self.fitness.high],
            "kills": self.kills,
            "deaths": self.deaths,
            "rules": self.rule_rows(),
            "causes": self.cause_rows(),
            "whereabouts": self.whereabouts(),
            f"{self.subject}s": self.importance_rows(),
        }


def explain_pilot(
    setup: Setup,
    values: Values,
    rng: np.random.Generator,
    trials: int | None = None,
    threads: int = 1,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Explanation:
    """With no number of `trials`, a game that is dear to play gets fewer."""
    if trials is None:
        lineup = setup.lineup(values)
        affordable = 0 if lineup.has_drivers else 2 * USUAL_TRIALS // len(lineup.ships)
        trials = min(max(FEWEST_TRIALS, affordable), USUAL_TRIALS)
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials takes 2 to {MAX_TRIALS:,}, not {trials}")
    seeds = draw_seeds(rng, trials)
    measures = play(setup, values, seeds, threads)
    fitness = measures["fitness"]
    return Explanation(
        setup,
        trials,
        estimate(fitness),
        float(measures["kills"].mean()),
        float(measures["deaths"].mean()),
        observe_behaviour(setup, values, seeds),
        measure_importance(setup, values, seeds, fitness, rng, threads, on_progress),
    )
