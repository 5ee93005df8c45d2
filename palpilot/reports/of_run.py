"""The report of a run, finished or not."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from learner.store.reader import History
from palpilot.reports.page import (
    NO_BELIEF,
    Page,
    Section,
    ShownChampion,
    champions_section,
    plotted,
)
from palpilot.reports.plots import COLOURS, Curve, exactly
from palpilot.studies.summary import brief
from palpilot.tasks.beliefs import beliefs
from protocol.genes import Values
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate

MAX_GENERATIONS = 500  # drawn; a longer run is sampled evenly
MAX_BARS = 40
SIMULATED, LIVE, CHAMPION = COLOURS[-1], COLOURS[0], COLOURS[1]


@dataclass(frozen=True)
class PlayedRound:
    number: int
    generation: int
    closing: bool
    beliefs: list[str]
    simulated: Values
    live: Values
    biases: Values


def run_page(name: str, history: History) -> Page:
    last = history.generations_done
    if not last:
        raise InputError(f"the run {name} has not finished a generation yet")
    played = _played_rounds(history)
    rounds, closings = ([it for it in played if it.closing is kind] for kind in (False, True))
    spent = list(accumulate(len(it.live) for it in rounds))
    live = [estimate(it.live) for it in rounds]
    by_generation = [
        Curve(
            "simulated",
            [(it.number, it.estimate) for it in history.generations(MAX_GENERATIONS)],
            SIMULATED,
        ),
        Curve(
            "live",
            [(it.generation, mean) for it, mean in zip(rounds, live, strict=True)],
            LIVE,
            "bars" if len(rounds) <= MAX_BARS else "line",
        ),
        Curve(
            "champion, in fresh live trials",
            [(it.generation, estimate(it.live)) for it in closings],
            CHAMPION,
            "bars",
        ),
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
            {"": [Curve("live", list(zip(spent, live, strict=True)), LIVE)]},
            "live trials",
            "fitness",
        ),
        *_gap(rounds),
        *_rounds(rounds),
        *_failures(history),
        *_champion(history),
    ]
    text = f"Generations: {last:,}. Rounds: {len(rounds):,}. Pilot or task: {history.job.pilot}."
    for change in history.changes():
        text += f" A change was accepted after round {change.after_round}: {change.description}."
    return Page(f"Run: {name}", text, sections)


def _played_rounds(history: History) -> list[PlayedRound]:
    rounds, xpilot = [], not history.settings.get("task")
    for it in history.rounds():
        _, live, simulated, biases = history.trial_figures(it.number)
        if it.finished and (it.judged or it.closing) and len(live) > 1:
            words = beliefs(it.model, it.notes, xpilot=xpilot)
            rounds.append(
                PlayedRound(it.number, it.generation, it.closing, words, simulated, live, biases)
            )
    return rounds


def _gap(rounds: list[PlayedRound]) -> list[Section]:
    dots = [
        Curve(
            f"round {it.number}",
            list(zip(it.simulated.tolist(), map(exactly, it.live.tolist()), strict=True)),
            colour,
            "dots",
        )
        for it, colour in zip(rounds[:1] + rounds[1:][-2:], COLOURS, strict=False)
    ]
    biases = [
        (it.number, Estimate(*np.quantile(it.biases, [0.5, 0.25, 0.75]).tolist())) for it in rounds
    ]
    return [
        *plotted(
            "simulated-and-live",
            "Simulated against live fitness",
            "A dot is a chromosome, in the first round and the last two. One trial is mostly luck, "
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


def _rounds(rounds: list[PlayedRound]) -> list[Section]:
    believes = any(it.beliefs for it in rounds)
    rows: list[dict[str, object]] = [
        {
            "round": it.number,
            "generation": it.generation,
            "trials": len(it.live),
            "simulated mean": float(it.simulated.mean()),
            "live mean": float(it.live.mean()),
        }
        | ({"beliefs": "; ".join(it.beliefs) or NO_BELIEF} if believes else {})
        for it in rounds
    ]
    text = "Each round that is complete."
    if believes:
        text += " Beliefs are how the learner took the live arena to differ from its simulator."
    return [Section("rounds", "Rounds", text, data=rows, tables={"Rounds": rows})] if rows else []


def _failures(history: History) -> list[Section]:
    shown = "round", "agent", "chromosome", "vetoed", "cause"
    rows = [{name: getattr(it, name) for name in shown} for it in history.failures()]
    if not rows:
        return []
    text = "These chromosomes gave no fitness in live play, and were set aside."
    return [Section("failures", "Failed trials", text, data=rows, tables={"Failed trials": rows})]


def _champion(history: History) -> list[Section]:
    if not (champion := history.champion()):
        return []
    text = f"Picked in generation {champion.generation}. "
    if len(fresh := [trial.fitness for trial in history.closing_trials(champion)]) > 1:
        text += f"In {len(fresh)} fresh live trials its fitness is {brief(estimate(fresh))}."
    else:
        text += "It plays fresh trials when the run closes; until then it has no figure."
    return [champions_section("champion", text, [ShownChampion(champion.id, {}, champion)])]
