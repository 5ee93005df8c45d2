"""What a pilot does in play, and which of its genes or inputs matter.

The figures are measured once, for the console, JSON and the page alike: the rules that it follows,
where it flies, what kills it, and the fitness that it loses without each gene or input.

A gene is drawn at random from its range, anew for each trial. A network's input is cut off by
setting the weights that carry it to zero. The changed pilot plays from the same seeds as the
whole one, and the interval is that of the paired differences.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from arena.game.games import Games
from arena.game.setups import Setup
from arena.game.trials import play
from arena.physics import fates
from arena.pilots.loading import Flyer, Pilot, is_built_in, load_flyer
from arena.units import BLOCK_PIXELS, CLICKS, FPS
from learner.plan import Purpose, draw_seeds
from learner.store.reader import CHAMPION, DATABASE, History
from palpilot.runs.experiment import stored_settings
from palpilot.settings import Settings, merge, validated
from palpilot.tasks.xpilot.games import conditions_of, new_game, stored_champion
from protocol.genes import GeneTable, Values
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate

GAMES_AT_ONCE = 200
MAX_ROW_APART = 32  # a longer row of genes is tested as one
MAX_TRIALS = 10_000
USUAL_TRIALS, FEWEST_TRIALS = 200, 20
NO_RULE = "(unnamed)"
CAUSES = {
    fates.SHOT: "shot by another ship",
    fates.SHOT_ITSELF: "hit by its own shot",
    fates.CRASHED_FAST: "hit a wall too fast",
    fates.CRASHED_ASKEW: "hit a wall at a bad angle",
    fates.COLLIDED: "collided with a ship",
    fates.SHOT_BY_CANNON: "shot by a cannon",
    fates.HIT_CANNON: "flew into a cannon",
    fates.HIT_BY_DEBRIS: "hit by debris or wreckage",
    fates.SELF_DESTRUCTED: "destroyed itself",
}

Rows = list[dict[str, Any]]


class Death(NamedTuple):
    cause: str
    rule: int  # the last that it followed
    x: float  # pixels
    y: float


class Behaviour(NamedTuple):
    """Totals over all trials, for the first of our ships while its clock ran."""

    rule_frames: Counter[int]
    visits: NDArray[np.int64]  # frames alive in each block, by [row from the bottom, column]
    deaths: list[Death]


def observe_behaviour(setup: Setup, values: Values, seeds: NDArray[np.int64]) -> Behaviour:
    seen = Behaviour(Counter(), np.zeros((setup.world.rows, setup.world.columns), np.int64), [])
    for batch in np.split(seeds, range(GAMES_AT_ONCE, len(seeds), GAMES_AT_ONCE)):
        games = Games(setup.lineup(values), len(batch))
        try:
            games.reset(np.arange(len(batch)), batch)
            while not games.over.all():
                _observe_frame(games, seen)
        finally:
            games.stop()
    return seen


def _observe_frame(games: Games, seen: Behaviour) -> None:
    tally, event, senses = games.tallies[:, 0], games.events[:, 0], games.observe()[:, 0]
    frames_alive, deaths = tally["frames_alive"].copy(), tally["deaths"].copy()
    rules = games.rules[:, 0].copy()  # those that the step obeys
    games.step()
    flew = tally["frames_alive"] > frames_alive
    seen.rule_frames.update(rules[flew].tolist())
    blocks = tuple((senses[axis][flew] // BLOCK_PIXELS).astype(np.int64) for axis in "yx")
    np.add.at(seen.visits, blocks, 1)
    for game in np.flatnonzero(tally["deaths"] > deaths).tolist():
        ship, cause = games.ships(game)[0], CAUSES[int(event["fate"][game])]
        x, y = (int(ship[axis]) / CLICKS for axis in "xy")
        seen.deaths.append(Death(cause, int(rules[game]), x, y))


class Importance(NamedTuple):
    name: str
    about: str
    loss: Estimate  # of fitness


def _factors(pilot: Pilot) -> Iterator[tuple[str, str, NDArray[np.int64]]]:
    """Each gene or input: its name, what it is about, and its places among the pilot's values."""
    if pilot.inputs:
        yield from ((name, "", places) for name, places in pilot.inputs.items())
        return
    for name, gene, row in pilot.genes.rows():
        places = np.arange(row.start, row.stop)
        if gene.count is None or gene.count > MAX_ROW_APART:
            yield name, gene.about, places
        else:
            yield from ((f"{name}[{index}]", "", places[[index]]) for index in range(gene.count))


def _random_values(
    genes: GeneTable, places: NDArray[np.int64], trials: int, rng: np.random.Generator
) -> Values:
    whole = genes.whole[places]
    drawn = rng.uniform(genes.low[places], genes.high[places] + whole, (trials, len(places)))
    if (log := genes.log[places]).any():  # the same draws, spread evenly over their ratios
        low, high = genes.low[places][log], (genes.high[places] + whole)[log]
        drawn[:, log] = low * (high / low) ** ((drawn[:, log] - low) / (high - low))
    return np.where(whole, np.floor(drawn), drawn)


@dataclass(frozen=True)
class Explanation:
    setup: Setup
    trials: int
    fitness: Estimate
    kills: float  # in a trial
    deaths: float
    behaviour: Behaviour
    importance: list[Importance]  # the greatest loss first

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
        total = causes.total()
        return [
            {"cause": cause, "share_of_deaths": count / total, "per_trial": count / self.trials}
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


def explain_flyer(
    flyer: Flyer,
    settings: Settings,
    trials: int | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Explanation:
    """With no number of `trials`, a game that is dear to play gets fewer."""
    pilot, values = flyer
    setup = new_game(pilot, settings, "live", conditions_of(settings, "live")).in_arena()
    rng, threads = settings.rng(Purpose.MEASURING, 0), settings.threads or cpu_count()
    if trials is None:
        lineup = setup.lineup(values)
        affordable = 0 if lineup.has_drivers else 2 * USUAL_TRIALS // len(lineup.ships)
        trials = min(max(FEWEST_TRIALS, affordable), USUAL_TRIALS)
    if not 2 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials takes 2 to {MAX_TRIALS:,}, not {trials}")
    seeds = draw_seeds(rng, trials)
    measures = play(setup, values, seeds, threads)
    fitness, factors, importance = measures["fitness"], list(_factors(pilot)), []
    changed = np.tile(values, (trials, 1))
    for name, about, places in factors:
        changed[:, places] = 0 if pilot.inputs else _random_values(pilot.genes, places, trials, rng)
        loss = fitness - play(setup, changed, seeds, threads)["fitness"]
        changed[:, places] = values[places]
        importance.append(Importance(name, about, estimate(loss)))
        on_progress(len(importance) / len(factors))
    kills, deaths = float(measures["kills"].mean()), float(measures["deaths"].mean())
    behaviour = observe_behaviour(setup, values, seeds)
    ranked = sorted(importance, key=lambda factor: -factor.loss.mean)
    return Explanation(setup, trials, estimate(fitness), kills, deaths, behaviour, ranked)


def explain_named(
    name: str, given: Settings, trials: int | None, on_progress: Callable[[float], None]
) -> Explanation:
    path = Path(name).expanduser()
    directory = path.parent if path.name == CHAMPION and path.is_file() else path
    if is_built_in(name) or not (directory / DATABASE).is_file():
        if path.is_dir() and not is_built_in(name):
            raise InputError(f"{name} holds no run")
        flyer = load_flyer(name if is_built_in(name) else str(path))
        settings = given.model_copy(update={"pilot": flyer.pilot.name}).with_presets()
        return explain_flyer(flyer, settings, trials, on_progress)
    with History.of(directory) as history:
        stored, champion = live_settings(history, directory), history.champion()
    if stored.task:
        raise InputError(f"{name} evolved a task of your own, which has no arena to fly in")
    if champion is None:
        raise InputError(f"the run {name} has no champion yet")
    if "opponent" in given.live:
        stored.live.pop("style", None)
    settings = validated(merge(stored.given(), given.given()))
    return explain_flyer(stored_champion(settings, champion), settings, trials, on_progress)


def live_settings(history: History, directory: Path) -> Settings:
    """Agents that were started by themselves leave no conditions, so the simulator's stand in."""
    stored = stored_settings(history, directory)
    settings = validated(stored)
    if settings.task or "live" in stored:
        return settings
    return validated(stored | {"live": conditions_of(settings, "sim") | {"senses": "client"}})
