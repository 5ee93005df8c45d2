"""The report of a run, finished or not."""

from itertools import accumulate
from pathlib import Path

import numpy as np

from learner.store.reader import History, RoundSummary, TrialFigures
from palpilot.logs import count
from palpilot.reports import MAX_GENERATIONS, agent_curve, most_telling_first, progress
from palpilot.reports.page import NO_BELIEF, Page, Section, champions_section, plotted
from palpilot.reports.plots import COLOURS, Curve, exactly
from palpilot.runs.status import read_status
from palpilot.tasks.beliefs import beliefs
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate

MAX_BARS = 40
MAX_AGENTS = 16  # shown with their curves; there are no more kinds than this
SIMULATED, LIVE, CHAMPION = COLOURS[-1], COLOURS[0], COLOURS[1]

Rounds = list[tuple[RoundSummary, TrialFigures]]


def run_page(directory: Path, history: History, of_champion: list[Section]) -> Page:
    name, status = directory.resolve().name, read_status(directory)
    if not history.generations_done:
        raise InputError(f"the run {name} has not finished a generation yet")
    finished = [round_ for round_ in history.rounds() if round_.finished]
    played = [(round_, history.trial_figures(round_.number)) for round_ in finished]
    played = [(round_, trials) for round_, trials in played if len(trials.fitness) > 1]
    rounds = [(round_, trials) for round_, trials in played if round_.judged and not round_.closing]
    live = [(round_.generation, estimate(trials.fitness)) for round_, trials in rounds]
    closings = [(round_, trials) for round_, trials in played if round_.closing]
    fresh = [(round_.generation, estimate(trials.fitness)) for round_, trials in closings]
    simulated: dict[int, list[tuple[float, Estimate]]] = {}  # by group of agents
    for row in history.generations(MAX_GENERATIONS):
        simulated.setdefault(row.group_number, []).append((row.number, row.estimate))
    spent = accumulate(len(trials.fitness) for _, trials in rounds)
    by_trials = [(trials, mean) for trials, (_, mean) in zip(spent, live, strict=True)]
    by_generation = [
        *(Curve("simulated", points, SIMULATED) for points in simulated.values()),
        Curve("live", live, LIVE, "bars" if len(rounds) <= MAX_BARS else "line"),
        Curve("champion, in fresh live trials", fresh, CHAMPION, "bars"),
    ]
    sections = [
        *plotted(
            "generations",
            "Fitness by generation",
            "The mean of each generation in the simulator, with no bias applied, and of each "
            "round's live trials. The 95% intervals are over the trials of this one run.",
            {"": by_generation},
            "generation",
            "fitness",
        ),
        *plotted(
            "live-trials",
            "Fitness by live trials",
            "The mean of each round, against the live trials played so far.",
            {"": [Curve("live", by_trials, LIVE)]},
            "live trials",
            "fitness",
        ),
        *_gap(rounds),
        *_rounds(rounds, xpilot=not history.settings.get("task")),
        *_failures(history),
        *of_champion,
        *_genes(history),
    ]
    telling = most_telling_first(status["agents"])[:MAX_AGENTS]
    agents = [agent | agent_curve(history, agent["agent"]) for agent in telling]
    facts = {"status": status, "agents": agents}
    return Page(f"Run: {name}", progress(history), sections, "reports/of_run.html", facts)


def _gap(rounds: Rounds) -> list[Section]:
    dots = []
    for (round_, trials), colour in zip(rounds[:1] + rounds[1:][-2:], COLOURS, strict=False):
        pairs = zip(trials.sim_fitness.tolist(), map(exactly, trials.fitness.tolist()), strict=True)
        dots.append(Curve(f"round {round_.number}", list(pairs), colour, "dots"))
    biases = [
        (round_.number, Estimate(*np.quantile(trials.biases, [0.5, 0.25, 0.75]).tolist()))
        for round_, trials in rounds
    ]
    return [
        *plotted(
            "simulated-and-live",
            "Simulated against live fitness",
            "A dot is a live trial, of the first round or the last two. One trial is mostly luck, "
            "so expect a wide cloud.",
            {"": dots},
            "simulated fitness",
            "live fitness",
            diagonal=True,
        ),
        *plotted(
            "biases",
            "Biases by round",
            "The median of the agents' biases. The band spans the middle half of them.",
            {"": [Curve("median", biases, LIVE)]},
            "round",
            "bias",
        ),
    ]


def _rounds(rounds: Rounds, xpilot: bool) -> list[Section]:
    held = [beliefs(round_.model, round_.notes, xpilot=xpilot) for round_, _ in rounds]
    believes = any(held)
    rows: list[dict[str, object]] = [
        {
            "round": round_.number,
            "generation": round_.generation,
            "trials": len(trials.fitness),
            "simulated mean": float(trials.sim_fitness.mean()),
            "live mean": float(trials.fitness.mean()),
        }
        | ({"beliefs": "; ".join(phrases) or NO_BELIEF} if believes else {})
        for (round_, trials), phrases in zip(rounds, held, strict=True)
    ]
    text = "Each round that is complete."
    if believes:
        text += " Beliefs are how the learner took the live arena to differ from its simulator."
    tables, folded = {count(len(rows), "round"): rows}, len(rows) > MAX_BARS
    return [Section("rounds", "Rounds", text, {}, rows, tables, folded=folded)] if rows else []


def _failures(history: History) -> list[Section]:
    shown = "round", "agent", "chromosome", "vetoed", "cause"
    rows = [{name: getattr(failure, name) for name in shown} for failure in history.failures()]
    if not rows:
        return []
    text = "These chromosomes gave no fitness in live play, and were set aside."
    return [Section("failures", "Failed trials", text, data=rows, tables={"Failed trials": rows})]


def _genes(history: History) -> list[Section]:
    if not (champion := history.champion()):
        return []
    text = f"The champion is {champion.id}, of generation {champion.generation:,}."
    return [champions_section("champion", "The champion's genes", text, [("Genes", {}, champion)])]
