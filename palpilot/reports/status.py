"""Where a run stands, read from its directory."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from learner.methods.beliefs import describe
from learner.store.reader import CHAMPION, History
from learner.store.records import RoundSummary
from protocol.common.intervals import Estimate, estimate, style_for
from protocol.messages import SILENCE_SECONDS

STATES = {
    "evolving": "evolving in simulation",
    "waiting": "waiting for an agent",
    "round": "playing a round",
    "closing": "playing fresh trials of the champion",
    "paused": "live play is paused; `palpilot resume` goes on",
    "stopped": "stopped; start its learner again to resume",
    "done": "done",
}
WITHOUT_A_LEARNER = {"done": "finished", "stopped": "detached"}  # an agent's state, by the run's
COLUMNS = {
    "agent": ("agent", "{}"),
    "state": ("state", "{}"),
    "arenas": ("arenas", "{}"),
    "fps": ("fps", "{:.1f}"),
    "late_frames": ("late frames", "{}"),
    "trials": ("trials", "{}"),
    "live_mean": ("live mean", "{:.5g}"),
    "sim_mean": ("sim mean", "{:.5g}"),
    "last_contact_s": ("last contact", "{:.0f} s ago"),
}


def read_status(directory: Path) -> dict[str, Any]:
    """Plain data, fit for JSON."""
    with closing(History.of(directory)) as history:
        state = _state(history)
        settings = history.settings
        first, rounds = history.generations(at_most=1), history.rounds()
        judged = [round_ for round_ in rounds if round_.judged]
        model, notes = (judged[-1].model, judged[-1].notes) if judged else ({}, {})
        return {
            "run": history.job.run,
            "state": state,
            "pilot": history.job.pilot,
            "method": settings["method"],
            "generation": history.generations_done,
            "generations": settings["generations"],
            "first_generation_fitness": first[0].mean_fitness if first else None,
            "rounds_done": len(judged),
            "round": _open_round(history, rounds),
            "live_trials": history.live_trial_count,
            "model": model,
            "beliefs": describe(model, notes),
            "failed_trials": [failure._asdict() for failure in history.failures()],
            "changes": [change._asdict() for change in history.changes()],
            "champion": _champion(history),
            "agents": _agents(history, state),
        }


def health_problem(path: Path) -> str | None:
    """What is wrong with the learner of a run's directory, or the agent of a health file."""
    if path.is_dir():
        with closing(History.of(path)) as history:
            return "the learner is stopped or stuck" if _state(history) == "stopped" else None
    if not path.exists():
        return f"nothing has written {path} yet"
    if time.time() - path.stat().st_mtime > SILENCE_SECONDS:
        return "the agent is stopped or stuck, or hears no learner"
    return None


def _state(history: History) -> str:
    alive = time.time() - history.pulse < SILENCE_SECONDS
    return history.state if alive or history.state == "done" else "stopped"


def _open_round(history: History, rounds: list[RoundSummary]) -> dict[str, Any] | None:
    if not rounds or (last := rounds[-1]).finished:
        return None
    return {"number": last.number, "total": last.size, "done": history.trials_ended(last.number)}


def _champion(history: History) -> dict[str, Any] | None:
    """With its record in games that did not select it: closing trials, and free flight."""
    champion = history.champion()
    if champion is None:
        return None
    record: dict[str, Any] = champion.model_dump(include={"id", "round", "generation"})
    record["flown"], trials = history.flown(champion), history.closing_trials(champion)
    record["fresh_trials"] = len(trials)
    if len(trials) >= 2:
        fitness = estimate([trial.fitness for trial in trials])
        record |= {"fitness": fitness.mean, "fitness_ci": [fitness.low, fitness.high]}
        for name in ("kills", "deaths"):
            if all(name in trial.measures for trial in trials):
                record[name] = float(np.mean([trial.measures[name] for trial in trials]))
    return record


def _agents(history: History, state: str) -> list[dict[str, Any]]:
    """Those on the learner's roll, and all others that have played a trial."""
    agents: dict[str, dict[str, Any]] = {
        row["agent"]: row | {"trials": 0, "live_mean": None, "sim_mean": None}
        for row in history.agents()
    }
    for agent in agents.values():
        agent["last_contact_s"] = round(time.time() - agent.pop("last_contact"), 1)
        if state in WITHOUT_A_LEARNER and agent["state"] == "present":
            agent |= {"state": WITHOUT_A_LEARNER[state], "playing": 0}
    unknown = dict.fromkeys(("arenas", "fps", "late_frames", "kills", "deaths", "last_contact_s"))
    for row in history.agent_results():
        agents.setdefault(row["agent"], unknown | {"state": "gone", "playing": 0}).update(row)
    return [agents[name] for name in sorted(agents)]


def summary(status: dict[str, Any], directory: Path) -> list[str]:
    of = f" of {status['generations']}" if status["generations"] else ""
    lines = [
        f"Run {directory}: {STATES[status['state']]}",
        f"Generation {status['generation']}{of}; {status['rounds_done']} rounds; "
        f"{status['live_trials']} live trials; pilot {status['pilot']}, method {status['method']}",
    ]
    if round_ := status["round"]:
        lines.append(f"Round {round_['number']}: {round_['done']} of {round_['total']} trials")
    if champion := status["champion"]:
        lines.append(
            f"Champion {champion['id']}, from generation {champion['generation']}: "
            f"{directory / CHAMPION}"
        )
        if "fitness" in champion:
            fitness = Estimate(champion["fitness"], *champion["fitness_ci"])
            lines.append(f"  in {champion['fresh_trials']} fresh live trials: fitness {fitness}")
        if "kills" in champion:
            lines[-1] += (
                f", {champion['kills']:.2f} kills to {champion['deaths']:.2f} deaths a trial"
            )
        flown = champion["flown"]
        if "fitness" not in champion and (flown["kills"] or flown["deaths"]):
            lines.append(
                f"  in {flown['seconds'] / 60:,.1f} minutes of live play since it was chosen: "
                f"{flown['kills']:,.0f} kills to {flown['deaths']:,.0f} deaths"
            )
        first = status["first_generation_fitness"]
        lines.append(f"  the first generation, simulated: {first:{style_for(first)}}")
    return lines


def print_status(status: dict[str, Any], directory: Path) -> None:
    print("\n".join(summary(status, directory)))
    if not status["agents"]:
        return
    table = Table(*(heading for heading, _ in COLUMNS.values()), box=None)
    for agent in status["agents"]:
        cells = (
            "-" if agent[name] is None else form.format(agent[name])
            for name, (_, form) in COLUMNS.items()
        )
        table.add_row(*map(Text, cells))
    print()
    Console(width=160).print(table)
