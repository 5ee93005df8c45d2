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

from learner.history import CHAMPION, History
from learner.intervals import Estimate, estimate
from protocol.messages import SILENCE_SECONDS

STATES = {
    "evolving": "evolving in simulation",
    "waiting": "waiting for an agent",
    "round": "playing a round",
    "closing": "playing fresh trials of the champion",
    "stopped": "stopped; start its learner again to resume",
    "done": "done",
}


def read_status(directory: Path) -> dict[str, Any]:
    """Plain data, fit for JSON."""
    with closing(History.of(directory)) as history:
        history.rows("BEGIN")  # one consistent view of a run that is being written
        (run,) = history.rows("SELECT state, pulse FROM run")
        running = run["state"] not in ("stopped", "done")
        running &= time.time() - run["pulse"] < SILENCE_SECONDS
        settings = history.settings
        first = history.rows("SELECT mean_fitness FROM generations WHERE number = 1")
        judged = history.rows("SELECT model FROM rounds WHERE champion NOTNULL ORDER BY number")
        return {
            "run": history.job.run,
            "state": run["state"] if running or run["state"] == "done" else "stopped",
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
            "agents": _agents(history, running),
        }


def _open_round(history: History) -> dict[str, Any] | None:
    rows = history.rows(
        "SELECT number, size AS total, (SELECT count(*) FROM trials WHERE round = number) AS done"
        " FROM rounds WHERE finished ISNULL"
    )
    return rows[0] if rows else None


def _champion(history: History) -> dict[str, Any] | None:
    """With its record in closing trials, which are games that did not select it."""
    champion = history.champion()
    if champion is None:
        return None
    record: dict[str, Any] = champion.model_dump(include={"id", "round", "generation"})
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


def _agents(history: History, running: bool) -> list[dict[str, Any]]:
    query = "SELECT agent, count(*) AS trials, avg(fitness) AS live_mean FROM trials GROUP BY agent"
    played = {row["agent"]: row for row in history.rows(query)}
    agents = history.rows("SELECT * FROM agents ORDER BY agent")
    for agent in agents:
        agent |= played.get(agent["agent"], {"trials": 0, "live_mean": None})
        agent["last_contact_s"] = round(time.time() - agent.pop("last_contact"), 1)
        if not running and agent["state"] == "present":
            agent |= {"state": "unknown", "playing": 0}
    return agents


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
        lines.append(
            f"  the first generation, simulated: {status['first_generation_fitness']:,.0f}"
        )
    return lines


def print_status(status: dict[str, Any], directory: Path) -> None:
    print("\n".join(summary(status, directory)))
    if not status["agents"]:
        return
    columns = ("agent", "state", "arenas", "fps", "late_frames", "trials", "kills", "deaths")
    table = Table(*(name.replace("_", " ") for name in columns), "last contact", box=None)
    for agent in status["agents"]:
        cells = (Text(str(agent[name])) for name in columns)
        table.add_row(*cells, f"{agent['last_contact_s']:.0f} s ago")
    print()
    Console(width=120).print(table)
