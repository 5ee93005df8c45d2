"""Where a run stands, read from its directory: as plain data, and then in words and a table.

`read_status` gives what `status --json` prints and the page shows. For a new column in the table,
add a line to `COLUMNS`; its key is one of those that `_agents` gives each agent. A pause is a file
in the directory, and the status tells when the learner has heard of it.
"""

import time
from collections.abc import Iterator
from functools import partial
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from arena.bots.marks import evolved_in
from learner.store.reader import CHAMPION, AgentTotals, History, champion_file
from learner.store.writer import PAUSE
from palpilot.logs import NO_DIFFERENCE, count, kills_to_deaths
from palpilot.logs.console import print_table
from palpilot.tasks.beliefs import beliefs
from protocol.messages import HEARTBEAT_SECONDS, SILENCE_SECONDS
from protocol.plumbing.errors import RunError, printable
from protocol.plumbing.intervals import Estimate, estimate, format_duration, format_number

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
GONE = "gone", "lost", "left"
COLUMNS = {  # an agent's field, and its heading
    "agent": "agent",
    "activity": "doing",
    "arenas": "arenas",
    "fps": "fps",
    "late_frames": "late frames",
    "trials": "trials",
    "live_mean": "live mean",
    "sim_mean": "sim mean",
    "last_contact_s": "seconds silent",
}
MAX_SHOWN = 5  # of failed trials, and of agents that are gone
PATIENCE_SECONDS = 5.0
_PAUSED = (
    "Live play is paused. What is under way ends first, which is up to {} trials "
    "and the champion's present game. `palpilot resume` goes on."
)


class AgentLedger:
    """Each agent's totals, for a reader that keeps asking. A round that has ended is read once."""

    def __init__(self) -> None:
        self._of: tuple[str, int] | None = None  # the run, and how many changes it had accepted
        self._ended: dict[str, AgentTotals] = {}
        self._next_round = 0

    def totals(self, history: History) -> dict[str, AgentTotals]:
        last = history.last_round()
        next_round = last.number + bool(last.finished) if last else 0
        of = history.job.run, len(history.changes())
        if of != self._of or next_round < self._next_round:
            self._of, self._ended, self._next_round = of, {}, 0
        self._ended = _added(self._ended, history.agent_totals(range(self._next_round, next_round)))
        self._next_round = next_round
        return _added(self._ended, history.agent_totals(range(next_round, next_round + 1)))


def _added(first: dict[str, AgentTotals], more: dict[str, AgentTotals]) -> dict[str, AgentTotals]:
    return first | {
        agent: AgentTotals(*map(add, first.get(agent, AgentTotals()), totals))
        for agent, totals in more.items()
    }


def read_status(directory: Path, ledger: AgentLedger | None = None) -> dict[str, Any]:
    """Plain data, fit for JSON."""
    with History.of(directory) as history:
        state = _state(history)
        settings, budget = history.settings, history.settings.get("live_trials")
        ends, judged = history.generations(at_most=2), history.last_round(judged=True)
        model, words = history.main_model()
        if words is None:  # as an earlier release stored it
            words = beliefs(model, judged.notes if judged else {}, xpilot=not settings.get("task"))
        first_live, last_live = history.live_means_before(judged.number + 1 if judged else 0)
        played = (ledger or AgentLedger()).totals(history)
        return {
            "run": history.job.run,
            "state": state,
            "pilot": history.job.pilot,
            "method": settings["method"],
            "generation": history.generations_done,
            "generations": settings["generations"],
            "minutes": settings.get("minutes"),
            "minutes_learnt": history.progress.seconds / 60,
            "anytime": settings.get("anytime", False),
            "first_generation_fitness": ends[0].mean_fitness if ends else None,
            "last_generation_fitness": ends[-1].mean_fitness if ends else None,
            "first_round_fitness": first_live,
            "last_round_fitness": last_live,
            "rounds_done": history.rounds_judged,
            "round": _open_round(history, state),
            "live_trials": sum(totals.trials for totals in played.values()),
            "live_trials_left": max(0, budget - history.tries) if budget else None,
            "model": model,
            "beliefs": words,
            "failed_trials": [failure._asdict() for failure in history.failures()],
            "changes": [change._asdict() for change in history.changes()],
            "champion": _champion(history),
            "agents": _agents(history, state, played),
        }


def health_problem(path: Path) -> str | None:
    """What is wrong with the learner of a run's directory, or the agent of a health file."""
    if path.is_dir():
        with History.of(path) as history:
            return "the learner is stopped or stuck" if _state(history) == "stopped" else None
    if not path.exists():
        return f"nothing has written {path} yet"
    if not _is_recent(path.stat().st_mtime):
        return "the agent is stopped or stuck, or hears no learner"
    return None


def _is_recent(written_at: float) -> bool:
    """A time in the future was written before the clock was set back, and proves nothing."""
    return -HEARTBEAT_SECONDS < time.time() - written_at < SILENCE_SECONDS


def _state(history: History) -> str:
    last = history.progress
    return last.state if last.state == "done" or _is_recent(last.pulse) else "stopped"


def _open_round(history: History, state: str) -> dict[str, Any] | None:
    if not (last := history.last_round()) or last.finished:
        return None
    return {
        "number": last.number,
        "total": last.size,
        "done": history.trials_ended(last.number),
        "seconds_left": None if state == "stopped" else history.progress.round_seconds_left,
    }


def _champion(history: History) -> dict[str, Any] | None:
    """With its record in games that did not select it: closing trials, and free flight."""
    champion = history.champion()
    if champion is None:
        return None
    shown = {"id", "round", "generation", "expected", "knobs"}
    record: dict[str, Any] = champion.model_dump(include=shown)
    record["flown"], trials = history.flown(champion), history.closing_trials(champion)
    record["fresh_trials"] = len(trials)
    if len(trials) >= 2:
        fitness = estimate([trial.fitness for trial in trials])
        record |= {"fitness": fitness.mean, "fitness_ci": [fitness.low, fitness.high]}
        for name in ("kills", "deaths"):
            if all(name in trial.measures for trial in trials):
                record[name] = float(np.mean([trial.measures[name] for trial in trials]))
    return record


def _agents(history: History, state: str, played: dict[str, AgentTotals]) -> list[dict[str, Any]]:
    """Those on the learner's roll, and all others that have played a trial."""
    blank = dict.fromkeys([*COLUMNS, "kills", "deaths"]) | {"trials": 0, "playing": 0}
    agents: dict[str, dict[str, Any]] = {row["agent"]: blank | row for row in history.agents()}
    for agent in agents.values():
        agent["last_contact_s"] = round(max(0, time.time() - agent.pop("last_contact")), 1)
        if state in WITHOUT_A_LEARNER and agent["state"] == "present":
            agent |= {"state": WITHOUT_A_LEARNER[state], "playing": 0}
    for name, (trials, compared, live, simulated) in played.items():
        means = (live / compared, simulated / compared) if compared else (None, None)
        agent = agents.setdefault(name, blank | {"state": "gone", "agent": name})
        agent |= {"trials": trials, "live_mean": means[0], "sim_mean": means[1]}
    believed, files = history.beliefs(), history.group_champions()
    for name in believed.keys() - agents.keys():
        agents[name] = blank | {"state": "gone", "agent": name}
    for name, agent in agents.items():
        if agent["state"] != "present":
            agent["activity"] = agent["state"]
        agent |= believed.get(name, {"beliefs": [], "grounds": "", "ranges": {}, "group": None})
        group = agent["group"]
        agent["champion_file"] = champion_file(group) if group in files else CHAMPION
    return [agents[name] for name in sorted(agents, key=lambda name: (len(name), name))]


def summary(status: dict[str, Any], directory: Path) -> list[str]:
    lines = [*_course(status, directory), *_champion_lines(status, directory), *_troubles(status)]
    return [*map(printable, lines)]


def _course(status: dict[str, Any], directory: Path) -> Iterator[str]:
    meanwhile = status["anytime"] and status["state"] in ("round", "waiting", "paused")
    yield f"Run {directory}: {STATES[status['state']]}{', and evolving meanwhile' * meanwhile}"
    extent = f" of {status['generations']:,}" if status["generations"] else ""
    if status["minutes"]:
        learnt = min(status["minutes_learnt"], status["minutes"])  # the last rounds run over
        extent += f", minute {learnt:.1f} of {status['minutes']:g}"
    remaining = status["live_trials_left"]
    left = "" if remaining is None else f", and {remaining:,} left"
    yield (
        f"Generation {status['generation']:,}{extent}; {count(status['rounds_done'], 'round')}; "
        f"{count(status['live_trials'], 'live trial')}{left}; "
        f"pilot {status['pilot']}, method {status['method']}"
    )
    for side, step in (("Simulated", "generation"), ("Live", "round")):
        first, last = status[f"first_{step}_fitness"], status[f"last_{step}_fitness"]
        if first is not None and last is not None:
            since = " since the change" if status["changes"] and side == "Live" else ""
            yield (
                f"{side} fitness: {format_number(first)} in the first {step}{since}, "
                f"{format_number(last)} in the last"
            )
    if round_ := status["round"]:
        seconds = round_["seconds_left"]
        eta = "" if seconds is None else f", about {format_duration(seconds)} left"
        yield f"Round {round_['number']}: {round_['done']} of {round_['total']} trials{eta}"


def _champion_lines(status: dict[str, Any], directory: Path) -> Iterator[str]:
    if not (champion := status["champion"]):
        return
    born = f"from generation {champion['generation']:,}"
    yield f"Champion {champion['id']}, {born}: {directory / CHAMPION}"
    if bot := evolved_in(directory):
        yield f"  your bot with its numbers: {bot}"
    if "fitness" in champion:
        fitness = Estimate(champion["fitness"], *champion["fitness_ci"])
        duels = f", {kills_to_deaths(champion)} a trial" if "kills" in champion else ""
        yield f"  in {champion['fresh_trials']} fresh live trials: fitness {fitness}{duels}"
    elif expected := champion.get("expected"):
        yield f"  it has been tried live, and should score {Estimate(*expected.values())}"
    elif (flown := champion["flown"])["kills"] or flown["deaths"]:
        yield (
            f"  in free play since it was chosen: {kills_to_deaths(flown)}, "
            f"in games that add up to {format_duration(flown['seconds'])}"
        )


def _troubles(status: dict[str, Any]) -> Iterator[str]:
    kinds: dict[int, list[dict[str, Any]]] = {}
    for agent in status["agents"]:
        if agent["group"] is not None and agent["state"] not in GONE:
            kinds.setdefault(agent["group"], []).append(agent)
    for first, *others in kinds.values():
        who = first["agent"] + f" and {count(len(others), 'other')}" * bool(others)
        believes = "; ".join(first["beliefs"]) or NO_DIFFERENCE
        yield f"{who}: {believes}. Its pilot is {first['champion_file']}"
    for change in status["changes"]:
        yield f"Accepted after round {change['after_round']}: {change['description']}"
    if failures := status["failed_trials"]:
        yield f"{count(len(failures), 'chromosome')} set aside; `status --json` has their genes:"
    for failure in failures[-MAX_SHOWN:]:
        what = "vetoed" if failure["vetoed"] else "failed"
        yield f"  {failure['chromosome']} {what} in round {failure['round']}: {failure['cause']}"


def print_status(status: dict[str, Any], directory: Path) -> None:
    print("\n".join(summary(status, directory)))
    gone = [agent for agent in status["agents"] if agent["state"] in GONE]
    hidden = gone if len(gone) > MAX_SHOWN else []
    shown = [agent for agent in status["agents"] if not (hidden and agent["state"] in GONE)]
    print_table([{COLUMNS[key]: _cell(agent[key]) for key in COLUMNS} for agent in shown])
    if hidden:
        trials = count(sum(agent["trials"] for agent in hidden), "trial")
        print(f"{len(hidden)} agents that are gone played {trials}.")


def _cell(value: str | float | None) -> str:
    return "-" if value is None else value if isinstance(value, str) else format_number(value)


def set_paused(directory: Path, paused: bool) -> str:
    """Returns what to tell the user. The pause outlasts a restart of the learner."""
    read = partial(read_status, directory, AgentLedger())
    read()  # raises unless it holds a run
    if paused:
        (directory / PAUSE).touch()
    else:
        (directory / PAUSE).unlink(missing_ok=True)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (state := (status := read())["state"]) not in ("stopped", "done"):
        if (state == "paused") == paused:
            trials = sum(agent["playing"] for agent in status["agents"])
            return _PAUSED.format(trials) if paused else "Live play goes on."
        if time.monotonic() > deadline:
            raise RunError("the learner has not answered, so its agents may go on as they were")
        time.sleep(0.1)
    if paused:
        return (
            "No learner is running, so the pause begins when one starts. "
            "An agent that is still running may go on flying the champion."
        )
    return "The run is not paused. No learner is running: start it again to go on."
