"""Methods compared seed by seed, with 95% intervals, and a study's tables and champions."""

import json
import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from palpilot.studies.records import CHAMPIONS, GIFS, RUNS, Place, Result, Results, columns
from protocol.bundles import Bundle
from protocol.champions import write_champion
from protocol.genes import Values
from protocol.plumbing.files import write_csv, write_whole
from protocol.plumbing.intervals import Estimate, estimate, format_number, style_for

OUTPUTS = RUNS, CHAMPIONS, GIFS, "results.csv", "measures.csv", "summary.csv", "rounds.jsonl"
BASELINE, CEILING = "sim-only", "oracle"
FIGURES = ("champion_fitness", "population_fitness")


@dataclass(frozen=True)
class Comparison:
    """One method's champion or population fitness in one case, at the last round."""

    place: Place  # of its first seed
    figure: str
    seeds: int
    generation: int
    live_trials: int
    fitness: Estimate
    gain: Estimate | None  # over `sim-only` on the same seeds
    gap_closed: Estimate | None  # None also where the gap's own interval holds 0
    baseline: str = ""  # the arm with which the study compares the others
    over_baseline: Estimate | None = None  # the same method there, on the same seeds
    learning_seconds: float | None = None  # of CPU time, where the study sets a budget
    failed: float = 0  # the share of the measuring games that gave no fitness

    def row(self) -> dict[str, object]:
        row: dict[str, object] = {k: v for k, v in columns(self.place).items() if k != "seed"}
        row |= {k: getattr(self, k) for k in ("figure", "seeds", "generation", "live_trials")}
        for name in ["fitness", "gain", "gap_closed"] + ["over_baseline"] * bool(self.baseline):
            values = getattr(self, name) or (None, None, None)
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
        optional = {"learning_seconds": self.learning_seconds, "failed": self.failed}
        return row | {name: value for name, value in optional.items() if value}


def summarise(results: Results) -> list[Comparison]:
    tables = product(FIGURES, results.by_case())
    return [line for figure, methods in tables for line in _compare(methods, figure, results)]


def _compare(methods: dict[str, list[Result]], figure: str, results: Results) -> list[Comparison]:
    scores = {method: _figures(runs, figure) for method, runs in methods.items()}
    others = scores.keys() - {BASELINE} if BASELINE in scores else ()
    gains = {method: scores[method] - scores[BASELINE] for method in others}
    return [
        Comparison(
            place=first.place,
            figure=figure,
            seeds=len(scores[method]),
            generation=first.record.compared_at,
            live_trials=first.record.compared.live_trials,
            fitness=over_seeds(scores[method]),
            gain=over_seeds(gains[method]) if method in gains else None,
            gap_closed=(
                ratio_of_means(gains[method], gains[CEILING])
                if CEILING in gains and method not in (BASELINE, CEILING)
                else None
            ),
            baseline=results.manifest.baseline,
            over_baseline=_over_baseline(methods[method], figure, results),
            learning_seconds=float(_figures(methods[method], "learning_seconds").mean()) or None,
            failed=float(_figures(methods[method], figure.replace("fitness", "failed")).mean()),
        )
        for method, (first, *_) in methods.items()
    ]


def _figures(runs: list[Result], name: str) -> Values:
    return np.array([run.record.compared.figures.get(name, 0.0) for run in runs])


def _over_baseline(runs: list[Result], figure: str, results: Results) -> Estimate | None:
    place, baseline = runs[0].place, results.manifest.baseline
    if not baseline or place.arm == baseline:
        return None
    same = (run for run in results.runs if run.place.method == place.method)
    baselines = (run for run in same if run.place.arm == baseline)
    alike = [run for run in baselines if run.place.swept.items() <= place.swept.items()]
    return over_seeds(_figures(runs, figure) - _figures(alike, figure)) if alike else None


def over_seeds(samples: ArrayLike) -> Estimate:
    """One seed gives no interval: its ends are NaN."""
    values = np.asarray(samples, np.float64)
    return estimate(values) if len(values) > 1 else Estimate(float(values[0]), math.nan, math.nan)


def ratio_of_means(above: Values, below: Values) -> Estimate | None:
    """Fieller's interval for paired samples. There is none unless `below` is clearly positive."""
    count = len(above)
    if count < 2:
        return None
    top, bottom = above.mean(), below.mean()
    spread = np.cov(above, below) * stdtrit(count - 1, 0.975) ** 2 / count
    a, b, c = bottom**2 - spread[1, 1], top * bottom - spread[0, 1], top**2 - spread[0, 0]
    if bottom <= 0 or a <= 0:
        return None
    root = math.sqrt(max(b * b - a * c, 0))
    return Estimate(float(top / bottom), float((b - root) / a), float((b + root) / a))


def in_words(comparisons: list[Comparison], figure: str) -> list[dict[str, str]]:
    """The rows of one figure's table, for people. Columns with nothing to say are left out."""
    chosen = [line for line in comparisons if line.figure == figure]
    with_gap = {line.place.case for line in chosen if line.place.method == CEILING and line.gain}
    rows = []
    for line in chosen:
        unclear = line.place.case in with_gap and line.place.method not in (BASELINE, CEILING)
        rows.append(
            {
                "case": line.place.case,
                "method": line.place.method,
                "generation": str(line.generation),
                "live trials": f"{line.live_trials:,}",
                "CPU-seconds": format_number(line.learning_seconds)
                if line.learning_seconds
                else "",
                "fitness": brief(line.fitness),
                "games failed": f"{line.failed:.1%}" if line.failed else "",
                f"over arm {line.baseline}": brief(line.over_baseline, sign="+"),
                f"over {BASELINE}": brief(line.gain, sign="+"),
                "gap closed": brief(line.gap_closed, ".0%") or ("no clear gap" if unclear else ""),
            }
        )
    return [{name: row[name] for name in row if any(row[name] for row in rows)} for row in rows]


def brief(value: Estimate | None, style: str = "", sign: str = "") -> str:
    if value is None:
        return ""
    style = style or style_for(np.nanmax(np.abs(value)))
    mean, low, high = (f"{number:{sign}{style}}" for number in value)
    return mean if math.isnan(value.low) else f"{mean} ({low} to {high})"


def write_tables(results: Results) -> None:
    directory = results.directory
    swept = [key for run in results.runs for key in run.place.swept]
    arm = ["arm"] if results.runs[0].place.arm else []
    first = [*arm, *swept, "method"]
    points = [(columns(run.place), point) for run in results.runs for point in run.record.points]
    fitness = [place | point.model_dump(exclude={"measures"}) for place, point in points]
    others = [place | {"generation": at.generation} | at.measures for place, at in points]
    write_csv(directory / "results.csv", fitness, first)
    write_csv(directory / "measures.csv", others, first)
    write_csv(directory / "summary.csv", [result.row() for result in summarise(results)], first)
    pairs = ((run.place, round_) for run in results.runs for round_ in run.record.rounds)
    rounds = (columns(place) | round_.model_dump(mode="json") for place, round_ in pairs)
    write_whole(directory / "rounds.jsonl", "".join(json.dumps(row) + "\n" for row in rounds))


def write_champions(results: Results, names: list[str], pilots: list[Bundle | None]) -> None:
    """Each is named as its run. A user's pilot or task gets a folder, with its champions."""
    top = results.directory / CHAMPIONS
    top.mkdir(exist_ok=True)
    for own in filter(None, set(pilots)):
        own.copy_to(top / own.folder, note_origin=True)
    rows = []
    for name, run, pilot in zip(names, results.runs, pilots, strict=True):
        champion, file = run.record.champion, f"{name}.json"
        if pilot:
            file = f"{pilot.folder}/{file}"
            beside = {"pilot": pilot.path.name, "fingerprint": pilot.digest}
            champion = champion.model_copy(update=beside)
        write_champion(top / file, champion)
        fitness = run.record.compared.champion_fitness
        rows.append(columns(run.place) | {"file": file, "fitness": fitness})
    write_csv(top / "index.csv", rows)
