"""What the learner logs of its generations and rounds."""

from collections import Counter

import numpy as np
import structlog

from learner.fleet.conversation import Fleet
from learner.methods.beliefs import describe
from learner.rounds import Generation, RoundOutcome, Update
from learner.store.reader import History
from protocol.common.intervals import estimate

PROGRESS_SECONDS = 10.0

log = structlog.get_logger()


class Reporter:
    def __init__(self, history: History) -> None:
        self._history = history
        self._reported_at = -float("inf")
        self._opened = 0.0, 0  # when the round was taken up, and its endings then

    def generation_done(self, generation: Generation) -> None:
        log.info(
            "generation_done",
            generation=generation.number,
            mean_fitness=float(generation.fitness.mean()),
            best_fitness=float(generation.fitness.max()),
        )

    def round_started(self, fleet: Fleet, now: float) -> None:
        assert fleet.open
        round_, agents = fleet.open.round, len(fleet.membership.present)
        self._opened = now, len(fleet.open.endings)
        self._reported_at = now if agents else -float("inf")
        event = "closing_started" if round_.closing else "round_started"
        log.info(event, round=round_.number, generation=round_.generation, agents=agents)

    def progress(self, fleet: Fleet, now: float) -> None:
        if not fleet.open or fleet.paused or now - self._reported_at < PROGRESS_SECONDS:
            return
        self._reported_at, current = now, fleet.open
        number, done, total = current.round.number, len(current.endings), len(current.ids)
        statuses = [member.status for member in fleet.membership.present.values()]
        if not statuses:
            log.warning("waiting_for_agents", round=number, done=done, total=total)
            return
        opened_at, done_before = self._opened
        if done > done_before:
            eta = (total - done) * (now - opened_at) / (done - done_before)
        else:
            waves = -(-(total - done) // sum(status.arenas for status in statuses))
            eta = waves * max(status.trial_seconds for status in statuses)
        log.info("round_progress", round=number, done=done, total=total, eta_s=round(eta, 1))

    def round_done(self, outcome: RoundOutcome, update: Update) -> None:
        results, number = outcome.results, outcome.round.number
        if not results.trials:
            log.warning("round_failed", round=number, reason="no trial gave a fitness")
            return
        by_agent: dict[str, list[float]] = {}
        for trial in results.trials:
            by_agent.setdefault(trial.agent, []).append(trial.fitness)
        log.info(
            "round_done",
            round=number,
            generation=results.round.generation,
            trials=len(results.trials),
            live_mean=float(results.measures["fitness"].mean()),
            sim_mean=float(results.round.sim_fitness.mean()),
            trials_by_agent=dict(Counter(trial.agent for trial in results.trials)),
            live_mean_by_agent={agent: float(np.mean(it)) for agent, it in by_agent.items()},
        )
        if update.notes.get("conditions_changed"):
            log.warning("live_conditions_changed", round=number)
        if update.notes.get("model_changed") or update.notes.get("explanation_changed"):
            believes, misfit = describe(update.model, update.notes), update.notes["misfit"]
            log.info("model_changed", round=number, believes=believes, misfit=misfit)

    def run_done(self, generation: int) -> None:
        champion = self._history.champion()
        assert champion  # it has just passed its closing trials
        fitness = estimate([trial.fitness for trial in self._history.closing_trials(champion)])
        log.info(
            "run_done",
            generation=generation,
            champion_fitness=fitness.mean,
            champion_ci=[fitness.low, fitness.high],
        )
