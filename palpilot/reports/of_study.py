"""The report of a study."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np

from learner.methods.beliefs import describe
from palpilot.reports.page import NO_BELIEF, Page, Section, gene_rows, plotted
from palpilot.reports.plots import COLOURS, Curve, Panels, Style, exactly
from palpilot.studies.records import Result, Results, columns
from palpilot.studies.summary import FIGURES, in_words, over_seeds, summarise
from protocol.common.intervals import Estimate

METHOD_COLOURS = dict(zip(("paper", "adaptive", "oracle", "live-only"), COLOURS, strict=False)) | {
    "sim-only": COLOURS[-1]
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
    sections = [
        _summary(results),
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
        _champions(results),
    ]
    return Page(f"Study: {results.name}", f"{results.description} {about}", sections)


def by_generation(runs: list[Result], name: str) -> Points:
    """A figure's mean over the seeds, at each generation where they all have it."""
    alike = zip(*(run.record.points for run in runs), strict=True)
    return [
        (points[0].generation, over_seeds([it.figures[name] for it in points]))
        for points in alike
        if all(name in it.figures for it in points)
    ]


def _panels(
    results: Results, points: Callable[[list[Result]], Points], style: Style = "line"
) -> Panels:
    """A panel for each case, with a curve for each method."""
    return {
        _case_of(methods): [
            Curve(method, points(runs), METHOD_COLOURS[method], style)
            for method, runs in methods.items()
        ]
        for methods in results.by_case()
    }


def _case_of(methods: dict[str, list[Result]]) -> str:
    return next(iter(methods.values()))[0].place.case


def _summary(results: Results) -> Section:
    comparisons = summarise(results)
    return Section(
        "summary",
        "Summary",
        "Fitness in fresh live games, at the generation of the last round. Differences are taken "
        "seed by seed. The gap is oracle minus sim-only.",
        data=[it.row() for it in comparisons],
        tables={it.replace("_", " ").capitalize(): in_words(comparisons, it) for it in FIGURES},
    )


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
    styles: tuple[Style, ...] = "line", "dashed"  # so that a curve cannot hide its equal
    for figure, words in FIGURE_NAMES.items():
        panels: dict[str, list[Curve]] = {}
        for methods, colour, style in zip(cases, COLOURS, cycle(styles), strict=False):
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
                style: Style = "line" if spent[method] else "dashed"
                curves.append(Curve(method, points, METHOD_COLOURS[method], style))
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
        low, median, high = np.mean([it.bias_quartiles for it in rounds], axis=0).tolist()
        points.append((rounds[0].round, Estimate(median, low, high)))
    return points


def _beliefs(results: Results) -> list[Section]:
    tables: dict[str, list[dict[str, object]]] = {}
    for methods in results.by_case():
        for method, runs in methods.items():
            if any(it.model for run in runs for it in run.record.rounds):
                rows = tables.setdefault(_caption(_case_of(methods), method), [])
                for rounds in zip(*(run.record.rounds for run in runs), strict=True):
                    held = Counter(
                        it for one in rounds for it in describe(one.model) or [NO_BELIEF]
                    )
                    words = "; ".join(f"{it} ({seeds})" for it, seeds in held.most_common(6))
                    rows.append({"round": rounds[0].round, "beliefs (seeds)": words})
    data = [
        columns(run.place) | {"round": it.round, "condition": name, "value": value}
        for run in results.runs
        for it in run.record.rounds
        for name, value in it.model.items()
    ]
    text = (
        "How the learner took the live arena to differ from its simulator: the commonest beliefs."
    )
    return [Section("beliefs", "Beliefs by round", text, data=data, tables=tables)] if data else []


def _champions(results: Results) -> Section:
    firsts = [runs[0] for methods in results.by_case() for runs in methods.values()]
    genes = [(run.place, gene_rows(run.record.champion.genes)) for run in firsts]
    return Section(
        "champions",
        "Champions",
        "The first seed's champion of each method. The study's champions folder has every seed's.",
        data=[columns(place) | row for place, rows in genes for row in rows],
        tables={_caption(place.case, place.method): rows for place, rows in genes},
    )


def _caption(case: str, method: str) -> str:
    return f"{case}: {method}" if case else method
