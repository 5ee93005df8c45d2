"""Where a run stands, read from its directory."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from learner.store.reader import CHAMPION, History
from protocol.common.intervals import Estimate, estimate, style_for
from protocol.messages import SILENCE_SECONDS

STATES = {
    "evolving": "evolving in simulation",
    "waiting": "waiting for an agent",
    "round": "playing a round",
    "closing": "playing fresh trials of the champion",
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
        history.rows("BEGIN")  # one consistent view of a run that is being written
        state = _state(history)
        settings = history.settings
        first = history.rows("SELECT mean_fitness FROM generations WHERE number = 1")
        judged = history.rows("SELECT model FROM rounds WHERE champion NOTNULL ORDER BY number")
        return {
            "run": history.job.run,
            "state": state,
            "pilot": history.job.pilot,
            "method": settings["method"],
            "generation": history.generations_done,
            "generations": settings["generations"],
            "first_generation_fitness": first[0]["mean_fitness"] if first else None,
            "rounds_done": len(judged),
            "round": _open_round(history),
            "live_trials": history.rows("SELECT count(*) AS n FROM trials")[0]["n"],
            "model": json.loads(judged[-1]["model"]) if judged else {},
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
    (run,) = history.rows("SELECT state, pulse FROM run")
    alive = time.time() - run["pulse"] < SILENCE_SECONDS
    return str(run["state"]) if alive or run["state"] == "done" else "stopped"


def _open_round(history: History) -> dict[str, Any] | None:
    rows = history.rows(
        "SELECT number, size AS total, (SELECT count(*) FROM trials WHERE round = number) AS done"
        " FROM rounds WHERE finished ISNULL"
    )
    return rows[0] if rows else None


def _champion(history: History) -> dict[str, Any] | None:
    """With its record in games that did not select it: closing trials, and free flight."""
    champion = history.champion()
    if champion is None:
        return None
    record: dict[str, Any] = champion.model_dump(include={"id", "round", "generation"})
    (record["flown"],) = history.rows(
        "SELECT total(seconds) AS seconds, total(kills) AS kills,"
        " total(deaths) AS deaths FROM flights WHERE champion = ?",
        champion.id,
    )
    query = "SELECT number FROM rounds WHERE closing_champion NOTNULL AND generation >= ?"
    closings = history.rows(query, champion.generation)
    trials = [it for row in closings for it in history.live_trials(row["number"]).values()]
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
        for row in history.rows("SELECT * FROM agents")
    }
    for agent in agents.values():
        agent["last_contact_s"] = round(time.time() - agent.pop("last_contact"), 1)
        if state in WITHOUT_A_LEARNER and agent["state"] == "present":
            agent |= {"state": WITHOUT_A_LEARNER[state], "playing": 0}
    unknown = dict.fromkeys(("arenas", "fps", "late_frames", "kills", "deaths", "last_contact_s"))
    # The means leave out closing trials, which are of the champion alone and are not simulated.
    for row in history.rows(
        "SELECT agent, count(*) AS trials,"
        " avg(fitness) FILTER (WHERE closing_champion ISNULL) AS live_mean,"
        " avg(sim_fitness) FILTER (WHERE closing_champion ISNULL) AS sim_mean"
        " FROM trials JOIN rounds ON number = round GROUP BY agent"
    ):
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
