"""The report of a study."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, cycle, groupby
from pathlib import Path

import numpy as np

from palpilot.reports.page import NO_BELIEF, Page, Section, champions_section, plotted
from palpilot.reports.plots import COLOURS, DASHES, Curve, Panels, Style, exactly
from palpilot.studies import summary
from palpilot.studies.records import GIFS, Result, Results, columns
from palpilot.studies.summary import BASELINE, CEILING, FIGURES, Comparison, in_words, over_seeds
from palpilot.tasks.beliefs import beliefs
from protocol.plumbing.intervals import Estimate

METHOD_LOOKS: dict[str, tuple[str, Style]] = {
    "paper": (COLOURS[0], "dash-dot"),
    "adaptive": (COLOURS[1], "line"),
    "oracle": (COLOURS[2], "dotted"),
    "live-only": (COLOURS[3], "line"),
    "randomised": (COLOURS[4], "dash-dot"),
    "sim-only": (COLOURS[-1], "dashed"),
}
FIGURE_NAMES = {
    "champion_fitness": "champion fitness",
    "population_fitness": "population fitness",
    "sim_fitness": "simulated fitness",
}
Points = list[tuple[float, Estimate]]


def study_page(results: Results) -> Page:
    seeds = len({run.place.seed for run in results.runs})
    about = f"Seeds: {seeds}. Bands and brackets are 95% intervals over the seeds."
    if any("learning_seconds" in run.record.compared.measures for run in results.runs):
        about += " Each generation here stands for an equal share of a method's CPU time."
    comparisons = summary.summarise(results)
    sections = [
        _summary(comparisons),
        *_sweeps(results),
        *_learning_curves(results),
        *_by_case(results),
        *_by_live_trials(results),
        *plotted(
            "simulated-and-live",
            "Simulated against live fitness",
            "A dot is a generation's mean, averaged over the seeds. On the dotted line, "
            "the learner's simulator tells the truth.",
            _panels(results, _simulated_and_live, "dots"),
            "simulated fitness",
            "live fitness",
            diagonal=True,
        ),
        *plotted(
            "biases",
            "Biases by round",
            "The median bias after each round. Here the band spans the middle half of the "
            "chromosomes. Both are averaged over the seeds.",
            _panels(results, _biases),
            "round",
            "bias",
        ),
        *_beliefs(results),
        *_flights(results.directory),
        _champions(results),
    ]
    result, leaders = _result([line for line in comparisons if line.figure == FIGURES[0]])
    facts = {"leaders": leaders, "brief": summary.brief, "about": f"{results.description} {about}"}
    return Page(f"Study: {results.name}", result, sections, "reports/of_study.html", facts)


def _result(lines: list[Comparison]) -> tuple[str, list[Comparison]]:
    """Whose champions were fittest, and the lines that show it. A ceiling is no rival."""
    rivals = [line for line in lines if line.place.method != CEILING] or lines
    text = f"Leaving {CEILING} aside, the" if rivals != lines else "The"
    cases = [list(case) for _, case in groupby(rivals, lambda line: line.place.case)]
    contests = [case for case in cases if len(case) > 1] or [rivals]
    ranked = [sorted(contest, key=lambda line: -line.fitness.mean) for contest in contests]
    clear = sum(_is_ahead(*contest[:2]) for contest in ranked if len(contest) > 1)
    if len(ranked) > 1:
        wins = Counter(contest[0].place.method for contest in ranked).most_common()
        tally = ", and from ".join(f"{method} in {won}" for method, won in wins)
        text += f" fittest champions came from {tally} of {len(ranked)} cases."
        return f"{text} The lead is clear in {clear or 'none'}.", [first for first, *_ in ranked]
    best, *others = ranked[0]
    name = best.place.method + f" ({best.place.case})" * bool(best.place.case)
    text += f" fittest champions came from {name}, at {summary.brief(best.fitness)}."
    return text + f" The lead is {'clear' if clear else 'not clear'}." * bool(others), ranked[0]


def _is_ahead(first: Comparison, second: Comparison) -> bool:
    """By the difference seed by seed, where the summary has it."""
    if first.gain and second.place.method == BASELINE:
        return first.gain.low > 0
    return first.fitness.low > second.fitness.high


def by_generation(runs: list[Result], name: str) -> Points:
    """A figure's mean over the seeds, at each generation where they all have it."""
    alike = zip(*(run.record.points for run in runs), strict=True)
    return [
        (points[0].generation, over_seeds([point.figures[name] for point in points]))
        for points in alike
        if all(name in point.figures for point in points)
    ]


def _panels(
    results: Results, points: Callable[[list[Result]], Points], style: Style | None = None
) -> Panels:
    """A panel for each case, with a curve for each method."""
    return {
        _case_of(methods): [_curve(method, points(runs), style) for method, runs in methods.items()]
        for methods in results.by_case()
    }


def _curve(
    method: str, points: Sequence[tuple[float | str, Estimate]], style: Style | None = None
) -> Curve:
    colour, usual = METHOD_LOOKS[method]
    return Curve(method, points, colour, style or usual)


def _case_of(methods: dict[str, list[Result]]) -> str:
    return next(iter(methods.values()))[0].place.case


def _summary(comparisons: list[Comparison]) -> Section:
    return Section(
        "summary",
        "Summary",
        "Fitness in fresh live games, at the generation of the last round. Differences are taken "
        "seed by seed. The gap is oracle minus sim-only.",
        data=[comparison.row() for comparison in comparisons],
        tables={FIGURE_NAMES[name].capitalize(): in_words(comparisons, name) for name in FIGURES},
    )


def _sweeps(results: Results) -> Iterator[Section]:
    for key in dict.fromkeys(key for run in results.runs for key in run.place.swept):
        yield from plotted(
            f"sweep-{re.sub(r'[^a-z0-9_.]', '_', key)}",
            f"Champion fitness by {key}",
            "Each method's champion at the last round, against the value of the swept setting.",
            sweep_panels(results, key),
            key,
            "champion fitness",
        )


def sweep_panels(results: Results, key: str) -> Panels:
    """A panel for each arm, at each value of the other settings that it sweeps."""
    values = [run.place.swept[key] for run in results.runs if key in run.place.swept]
    numeric = not any(isinstance(value, str | bool) for value in values)
    style: Style = "joined bars" if numeric else "bars"
    panels: dict[str, dict[str, list[tuple[float | str, Estimate]]]] = {}
    for methods in results.by_case():
        for method, runs in methods.items():
            others = dict(runs[0].place.swept)
            if (value := others.pop(key, None)) is not None:
                title = runs[0].place.model_copy(update={"swept": others}).case
                fitness = over_seeds([run.record.compared.champion_fitness for run in runs])
                place = float(value) if numeric else str(value)
                panels.setdefault(title, {}).setdefault(method, []).append((place, fitness))
    return {
        title: [
            _curve(method, sorted(points) if numeric else points, style)
            for method, points in curves.items()
        ]
        for title, curves in panels.items()
    }


def _learning_curves(results: Results) -> Iterator[Section]:
    shown = {figure: FIGURE_NAMES[figure] for figure in FIGURES}
    for figure, words in (shown | {"population_frames_alive": "frames alive"}).items():
        yield from plotted(
            words.replace(" ", "-"),
            f"{words.capitalize()} by generation",
            "Measured in fresh games under live conditions. No bias is applied.",
            _panels(results, partial(by_generation, name=figure)),
            "generation",
            words,
        )


def _by_case(results: Results) -> Iterator[Section]:
    cases = results.by_case()
    if len(cases) > len(COLOURS):
        return
    for figure, words in FIGURE_NAMES.items():
        panels: dict[str, list[Curve]] = {}
        for methods, colour, style in zip(cases, COLOURS, cycle(DASHES), strict=False):
            for method, runs in methods.items():
                curve = Curve(_case_of(methods), by_generation(runs, figure), colour, style)
                panels.setdefault(method, []).append(curve)
        yield from plotted(
            f"cases-{words.replace(' ', '-')}",
            f"Cases side by side: {words}",
            "A panel for each method that has several cases.",
            {method: curves for method, curves in panels.items() if len(curves) > 1},
            "generation",
            words,
        )


def _by_live_trials(results: Results) -> list[Section]:
    panels: dict[str, list[Curve]] = {}
    for methods in results.by_case():
        spent = {method: _champion_by_live_trials(runs) for method, runs in methods.items()}
        if most := max((points[-1][0] for points in spent.values() if points), default=0):
            curves = panels.setdefault(_case_of(methods), [])
            for method, runs in methods.items():
                level = over_seeds([run.record.compared.champion_fitness for run in runs])
                points = spent[method] or [(0, level), (most, level)]
                curves.append(_curve(method, points))
    return plotted(
        "live-trials",
        "Champion fitness by live trials",
        "What live play buys. A method that plays no live trial is drawn level, at its final "
        "champion's fitness.",
        panels,
        "live trials",
        "champion fitness",
    )


def _champion_by_live_trials(runs: list[Result]) -> Points:
    """The first measurement after each round."""
    curve = by_generation(runs, "champion_fitness")
    first: dict[float, Estimate] = {}
    for point, (_, fitness) in zip(runs[0].record.points, curve, strict=True):
        if point.live_trials:
            first.setdefault(point.live_trials, fitness)
    return list(first.items())


def _simulated_and_live(runs: list[Result]) -> Points:
    simulated = by_generation(runs, "sim_fitness")
    live = by_generation(runs, "population_fitness")
    return [(x.mean, exactly(y.mean)) for (_, x), (_, y) in zip(simulated, live, strict=False)]


def _biases(runs: list[Result]) -> Points:
    points: Points = []
    for rounds in zip(*(run.record.rounds for run in runs), strict=True):
        low, median, high = np.mean([round_.bias_quartiles for round_ in rounds], axis=0).tolist()
        points.append((rounds[0].round, Estimate(median, low, high)))
    return points


def _beliefs(results: Results) -> list[Section]:
    task_files = {Path(case.get("task") or "").name for case in results.manifest.cases}
    tables: dict[str, list[dict[str, object]]] = {}
    for methods in results.by_case():
        for method, runs in methods.items():
            if any(round_.model for run in runs for round_ in run.record.rounds):
                rows = tables.setdefault(_caption(_case_of(methods), method), [])
                say = partial(beliefs, xpilot=runs[0].record.champion.pilot not in task_files)
                for rounds in zip(*(run.record.rounds for run in runs), strict=True):
                    said = (say(one.model, one.notes) or [NO_BELIEF] for one in rounds)
                    held = Counter(chain.from_iterable(said))
                    words = "; ".join(f"{text} ({seeds})" for text, seeds in held.most_common(6))
                    rows.append({"round": rounds[0].round, "beliefs (seeds)": words})
    data = [
        columns(run.place) | {"round": round_.round, "condition": name, "value": value}
        for run in results.runs
        for round_ in run.record.rounds
        for name, value in round_.model.items()
    ]
    text = (
        "How the learner took the live arena to differ from its simulator: the commonest beliefs."
    )
    return [Section("beliefs", "Beliefs by round", text, data=data, tables=tables)] if data else []


def _flights(directory: Path) -> list[Section]:
    gifs = {path.stem: path.read_bytes() for path in sorted((directory / GIFS).glob("*.gif"))}
    text = "The first seed's champion of each method, in a live game. All have the same start."
    return [Section("flights", "In flight", text, animations=gifs)] if gifs else []


def _champions(results: Results) -> Section:
    firsts = [runs[0] for methods in results.by_case() for runs in methods.values()]
    champions = [
        (_caption(run.place.case, run.place.method), columns(run.place), run.record.champion)
        for run in firsts
    ]
    text = "The first seed's champion of each method. The champions folder has every seed's."
    return champions_section("champions", "The champions' genes", text, champions)


def _caption(case: str, method: str) -> str:
    return f"{case}: {method}" if case else method
