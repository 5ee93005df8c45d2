"""The learner without its sockets: a run, its store and its fleet, kept in step."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import structlog

from learner.fleet.conversation import Fleet, OpenRound
from learner.methods.beliefs import describe
from learner.optimisers.ga import Generation
from learner.rounds import RoundResults, Update
from learner.run import Run, Step
from learner.store.writer import Store
from protocol.common.champions import ChampionFile
from protocol.common.genes import Values
from protocol.common.genomes import chromosome_id
from protocol.common.intervals import estimate
from protocol.messages import HEARTBEAT_SECONDS, Champion, Job, ToAgent, pack_bits

PROGRESS_SECONDS = 10.0

# Slow work, fit for another thread. It returns what must then be done on the learner's own.
Work = Callable[[], Callable[[], None]]

log = structlog.get_logger()


class Learner:
    """Resumes from the store. Pass messages to `fleet`, do `next_work`, and `tick` often."""

    def __init__(
        self,
        run: Run,
        store: Store,
        job: Job,
        settings: dict[str, Any],
        describe: Callable[[Values], dict[str, Any]],
    ) -> None:
        self._run, self._store, self._job, self._describe = run, store, job, describe
        start = store.begin(job, settings)
        self.generation = store.generations_done
        if self.generation:
            run.recall_generation(store.generation(self.generation))
            for results, update in store.last_rounds(run.plan, run.rounds_remembered):
                run.recall_round(results, update)
        self.fleet = Fleet(job, store, start, run.rounds_done)
        self.done = False
        self._saved_at = self._reported_at = -float("inf")
        self._opened = 0.0, 0  # when the round was taken up, and its results then
        if champion := store.champion():
            log.info("run_resumed", generation=self.generation, rounds=run.rounds_done)
            self._set_champion(champion.round, champion.generation)

    def next_work(self, now: float) -> Work | None:
        """Call it only when no work is under way."""
        if self.fleet.open is None:
            match self._run.next_step:
                case Step.EVOLVE:
                    return lambda: partial(self._evolved, self._run.evolve())
                case Step.DONE:
                    self._finish()
                    return None
                case Step.ROUND | Step.CLOSE:
                    self._open_round(now)
        if results := self.fleet.open and self.fleet.open.complete():
            return lambda: partial(self._concluded, results, self._run.conclude(results))
        return None

    def tick(self, now: float) -> list[tuple[str, ToAgent]]:
        """Messages to send. All that they promise is on disk."""
        messages = self.fleet.tick(now)
        if self.fleet.open and now - self._reported_at >= PROGRESS_SECONDS:
            self._report(self.fleet.open, now)
        if now - self._saved_at >= HEARTBEAT_SECONDS:
            self.save(now)
        elif messages:
            self._store.commit()
        return messages

    def save(self, now: float, stopping: bool = False) -> None:
        current = self.fleet.open
        playing = {
            member.label: len(current.deal.held_by(agent)) if current else 0
            for agent, member in self.fleet.membership.present.items()
        }
        agents = [
            member.status.stats.model_dump()
            | {"agent": member.label, "state": member.state, "arenas": member.status.arenas}
            | {"playing": playing.get(member.label, 0)}
            | {"last_contact": time.time() - (now - member.heard_at)}
            for member in self.fleet.membership.everyone()
        ]
        self._store.set_state("stopped" if stopping and not self.done else self.state, agents)
        self._store.commit()
        self._saved_at = now

    @property
    def state(self) -> str:
        if self.fleet.open is None:
            return "done" if self.done else "evolving"
        if not self.fleet.membership.present:
            return "waiting"
        return "closing" if self.fleet.open.round.closing else "round"

    def _evolved(self, generation: Generation) -> None:
        self.generation = generation.number
        self._store.add_generation(generation)
        log.info(
            "generation_done",
            generation=generation.number,
            mean_fitness=float(generation.fitness.mean()),
            best_fitness=float(generation.fitness.max()),
        )
        if self._run.update is None:
            self._set_champion(0, generation.number)

    def _open_round(self, now: float) -> None:
        round_ = self._run.open_round()
        self._store.open_round(round_)
        self._store.commit()
        current = self.fleet.open_round(round_, now)
        self._opened, self._reported_at = (now, len(current.results)), now
        log.info(
            "closing_started" if round_.closing else "round_started",
            round=round_.number,
            generation=round_.generation,
            agents=len(self.fleet.membership.present),
        )
        if not self.fleet.membership.present:
            self._report(current, now)

    def _report(self, current: OpenRound, now: float) -> None:
        self._reported_at = now
        number, done, total = current.round.number, len(current.results), len(current.round.seeds)
        statuses = [member.status for member in self.fleet.membership.present.values()]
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

    def _concluded(self, results: RoundResults, update: Update | None) -> None:
        round_ = results.round
        self._store.finish_round(round_.number, update)
        self.fleet.close_round()
        if update is None:
            return
        by_agent: dict[str, list[float]] = {}
        for trial in results.trials:
            by_agent.setdefault(trial.agent, []).append(trial.fitness)
        log.info(
            "round_done",
            round=round_.number,
            generation=round_.generation,
            trials=len(results.trials),
            live_mean=float(results.measures["fitness"].mean()),
            sim_mean=float(round_.sim_fitness.mean()),
            trials_by_agent=dict(Counter(trial.agent for trial in results.trials)),
            live_mean_by_agent={agent: float(np.mean(it)) for agent, it in by_agent.items()},
        )
        if update.notes.get("conditions_changed"):
            log.warning("live_conditions_changed", round=round_.number)
        if update.notes.get("model_changed"):
            believes, misfit = describe(update.model), update.notes["misfit"]
            log.info("model_changed", round=round_.number, believes=believes, misfit=misfit)
        self._set_champion(round_.number, round_.generation)
        self._store.commit()

    def _set_champion(self, round_: int, generation: int) -> None:
        chromosome = self._run.champion
        name = chromosome_id(self._run.genome.pack(chromosome))
        if not self.fleet.champion or self.fleet.champion.id != name:
            log.info("champion_changed", champion=name, round=round_)
        self.fleet.champion = Champion(id=name, round=round_, chromosome=pack_bits(chromosome))
        self._store.set_champion(
            ChampionFile(
                pilot=self._job.pilot,
                fingerprint=self._job.fingerprint,
                id=name,
                round=round_,
                generation=generation,
                genes=self._describe(self._run.genome.decode(chromosome)),
            )
        )

    def _finish(self) -> None:
        self.done = True
        trials = self._store.live_trials(self._run.rounds_done).values()
        fitness = estimate([trial.fitness for trial in trials])
        log.info(
            "run_done",
            generation=self.generation,
            champion_fitness=fitness.mean,
            champion_ci=[fitness.low, fitness.high],
        )
