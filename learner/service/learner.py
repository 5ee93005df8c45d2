"""The learner without its sockets: a run, its store and its fleet, kept in step.

The run's slow steps go to another thread as `Work`, one at a time. Everything else, the store
included, stays on the caller's thread, and touches the run only while no work is under way.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import structlog

from learner.adapting import AdaptiveRun
from learner.fleet.conversation import Fleet
from learner.fleet.membership import MAX_AGENTS
from learner.groups import BeliefNews, Group, Presence
from learner.rounds import Generation, Round, RoundOutcome, Update, make_round
from learner.run import Run, Step
from learner.service.reporting import Reporter
from learner.store.writer import Store
from protocol.champions import ChampionFile
from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.messages import HEARTBEAT_SECONDS, Champion, Job, ToAgent
from protocol.plumbing.errors import InputError
from protocol.transport.sockets import outlasting_a_burst

CHECKPOINT_SECONDS = 10.0  # a killed learner evolves at most this much again
# An anytime learner makes millions of generations in a week, so later ones are thinned out.
GENERATIONS_ALL_KEPT, THEN_ONE_IN = 100_000, 100
# Between two spells of evolving, so that a crowd of agents cannot keep the learner from learning.
AGENTS_AT_ONCE = 8
ROLL_SECONDS = 0.25  # between two looks at who is there
CLOSING_SECONDS, FEWEST_CLOSING_TRIALS = 300, 4  # of an anytime run, unless it was given a number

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
        change: str | None = None,
        most_agents: int = MAX_AGENTS,
    ) -> None:
        self._run, self._store, self._job, self._describe = run, store, job, describe
        start = store.begin(job, settings, change)
        self.generation = store.generations_done
        self.done = self._working = self._is_idle = False
        self.awaited = 0  # agents that are on their way, and must all be there to be counted
        self._seconds_before, self._now = store.progress.seconds, 0.0
        self._began_at: float | None = None
        self._saved_at = self._checkpoint_at = self._roll_at = -float("inf")
        self._observations, self._has_just_observed = count(start << 32), False
        self._keeps_chromosomes = run.genome.encoding == "bits" and not run.plan.anytime
        self._fits_closing = "closing_trials" not in settings
        self._reporter = Reporter(store, trials_are_timed=not settings.get("task"))
        self._resume(change)
        self.fleet = Fleet(job, store, run, self._genes_of, start, most_agents)
        self._stored_champion = ""
        if champion := store.champion():
            self._stored_champion = champion.id
            self._send_champions(champion.round)
            if champion.fingerprint != job.fingerprint:  # it must name the file that was accepted
                self._set_champion(champion.round, champion.generation)
                store.commit()

    def _resume(self, change: str | None) -> None:
        run, store = self._run, self._store
        if checkpoint := store.checkpoint():
            run.restore(checkpoint, store.last_rounds())
            for accepted in store.changes()[-1:]:
                run.forget_live_trials(accepted.after_round)
            run.out = store.open_round()
            if last := store.last_round():  # it may have been dropped
                run.rounds_done = last.number - (not last.finished)
            past = [failed for failed in store.failures() if failed.round <= run.rounds_done]
            run.set_aside = {failed.chromosome for failed in past}
            run.tries = store.tries
            log.info("run_resumed", generation=self.generation, rounds=run.rounds_done)
        if change:
            log.warning("change_accepted", change=change, after_round=run.rounds_done)

    def next_work(self, now: float, spell: float = 0.0) -> Work | None:
        """Call it only when no work is under way. Evolving goes on for `spell` seconds."""
        run, fleet = self._run, self.fleet
        self._pass_time(now)
        run.time_is_up = bool(run.plan.minutes and self._seconds >= 60 * run.plan.minutes)
        if run.out and not fleet.open:
            self._send_out(run.out)
        if run.latest and now - self._roll_at >= ROLL_SECONDS:
            self._call_roll()
        if fleet.open and fleet.open.is_complete:
            outcome = self._store.outcome(fleet.open.round, fleet.open.endings)
            return self._work(partial(run.conclude, outcome), partial(self._concluded, outcome))
        step = run.next_step
        if work := self._observing(step):
            return work
        self._is_idle = step is Step.WAIT and not run.out
        if self._is_idle and not self.awaited:
            fleet.warnings.warn(
                now, "waiting_for_agents", round=run.rounds_done + 1, done=0, total=1
            )
        if step in (Step.CLOSE, Step.DONE):
            self._require_a_champion()
        match step:
            case Step.EVOLVE:
                return self._work(self._evolving(spell), self._evolved)
            case Step.ROUND | Step.CLOSE:
                return self._work(run.open_round, self._opened)
            case Step.DONE:
                self.done = True
                self._reporter.run_done(self.generation)
        return None

    def _is_closing(self) -> bool:
        """Then the champion must stay the one that its closing trials are of."""
        run = self._run
        return run.next_step is Step.DONE or bool(run.out and run.out.closing)

    def _call_roll(self) -> None:
        run, fleet, main = self._run, self.fleet, self._run.main
        self._roll_at, statuses = self._now, fleet.membership.present.values()
        roll = {m.label: Presence(m.status.arenas, m.status.needs_trials) for m in statuses}
        run.attend(roll if len(roll) >= self.awaited else {}, may_regroup=not self._is_closing())
        fleet.players = run.players()
        if run.out and not run.out.closing and not run.wants_rounds:
            self._store.finish_round(run.out.number, None, self.generation)
            log.info("round_dropped", round=run.out.number)
            fleet.close_round(judged=False)
            run.drop_round()
            run.tries = self._store.tries
        if run.main is not main:
            self._keep_checkpoint()

    def _observing(self, step: Step) -> Work | None:
        """It takes turns with the other work."""
        run, is_its_turn = self._run, step is Step.WAIT or not self._has_just_observed
        self._has_just_observed = False
        if not (isinstance(run, AdaptiveRun) and run.latest and is_its_turn):
            return None
        stretches = self.fleet.take_stretches(AGENTS_AT_ONCE)
        for stretch in stretches:
            if stretch.flight.seconds:
                self._store.add_stretch(stretch, *run.estimator.worth(stretch))
        if not stretches or self._is_closing():
            return None
        self._has_just_observed = True
        observe = partial(run.observe, stretches, next(self._observations))
        return self._work(observe, lambda _: self._pass_on_news())

    def _pass_on_news(self) -> None:
        run = self._run
        if not run.news:
            return
        news, run.news = run.news, []
        for item in news:
            if isinstance(item, BeliefNews):
                self._store.add_revision(item)
            self._reporter.tell(item, run, self.fleet, self._now)
        self._keep_checkpoint()

    def tick(self, now: float) -> list[tuple[str, ToAgent]]:
        """Messages to send. All that they promise is on disk."""
        self._pass_time(now)
        self.fleet.hold(self._store.is_paused)
        messages = self.fleet.tick(now)
        self._reporter.progress(self.fleet, now)
        if now - self._saved_at >= HEARTBEAT_SECONDS:
            self.save(now)
        elif messages:
            self._store.commit()
        try:
            self.fleet.failures.check()
        except InputError:
            self.save(now, stopping=True)
            raise
        return messages

    def save(self, now: float, stopping: bool = False) -> None:
        if stopping and not self._working and self._run.latest:
            self._keep_checkpoint()
        current, members = self.fleet.open, self.fleet.membership
        playing = {
            member.label: len(current.leases.held_by(agent)) if current else 0
            for agent, member in members.present.items()
        }
        agents = [
            vars(member.status.stats)
            | {"agent": member.label, "state": member.state, "arenas": member.status.arenas}
            | {"playing": (held := playing.get(member.label, 0))}
            | {"activity": member.activity(held, self.fleet.paused)}
            | {"last_contact": time.time() - (now - member.heard_at)}
            for member in members.everyone()
        ]
        state = "stopped" if stopping and not self.done else self.state
        self._store.set_state(state, self._seconds, self.fleet.seconds_left(now), agents)
        self._store.commit()
        self._saved_at = now

    @property
    def state(self) -> str:
        if self.done:
            return "done"
        if self.fleet.paused:
            return "paused"
        if self.fleet.open is None:
            return "waiting" if self._is_idle else "evolving"
        if not self.fleet.membership.present:
            return "waiting"
        return "closing" if self.fleet.open.round.closing else "round"

    @property
    def _seconds(self) -> float:
        return self._seconds_before + (0 if self._began_at is None else self._now - self._began_at)

    def _pass_time(self, now: float) -> None:
        self._now = now
        if self._began_at is None and self.generation:  # a first compile is not learning
            self._began_at = now

    def _work(self, slow: Callable[[], Any], then: Callable[[Any], None]) -> Work:
        def finish(result: Any) -> None:
            self._working = False
            then(result)

        self._working = True
        return lambda: partial(finish, outlasting_a_burst(slow))

    def _evolving(self, spell: float) -> Callable[[], list[tuple[Generation, int]]]:
        """Generations, with their groups. A second try goes back to where the run was."""
        run, tries = self._run, count()
        before = run.checkpoint() if run.latest else None

        def evolve() -> list[tuple[Generation, int]]:
            if next(tries) and before:
                run.restore(before, ())
            until = time.monotonic() + spell
            done = [(run.evolve(), run.evolved.number)]
            while before and time.monotonic() < until and run.next_step is Step.EVOLVE:
                done.append((run.evolve(), run.evolved.number))
            return done

        return evolve

    def _evolved(self, generations: list[tuple[Generation, int]]) -> None:
        for generation, group in generations:
            self.generation = generation.number
            self._reporter.generation_done(generation, group)
            if generation.number <= GENERATIONS_ALL_KEPT or generation.number % THEN_ONE_IN == 0:
                self._store.add_generation(generation, self._keeps_chromosomes, group)
        self._pass_on_news()
        if self._now - self._checkpoint_at >= CHECKPOINT_SECONDS:
            self._keep_checkpoint()

    def _keep_checkpoint(self) -> None:
        run, self._checkpoint_at = self._run, self._now
        if self._store.generations_done < self.generation:
            self._store.add_generation(run.generation, self._keeps_chromosomes, run.evolved.number)
        self._store.set_checkpoint(run.checkpoint(), self._own_file)
        if (champion := run.champion) is not None and run.id_of(champion) != self._stored_champion:
            self._set_champion(run.rounds_done, self.generation)
        else:
            self._send_champions(run.rounds_done)

    def _opened(self, round_: Round) -> None:
        if round_.closing and self._fits_closing:
            round_ = self._run.out = self._fitted_to_fleet(round_)
        self._store.add_round(round_)
        self._pass_on_news()
        self._keep_checkpoint()
        self._store.commit()
        self._send_out(round_)

    def _fitted_to_fleet(self, closing: Round) -> Round:
        """A run that never waited for a round should not wait an hour for its last."""
        plan, self.fleet.players = self._run.plan, self._run.players()
        timed = [member.status for member in self.fleet.playing if member.status.trial_seconds]
        in_time = sum(one.arenas * max(1, CLOSING_SECONDS // one.trial_seconds) for one in timed)
        rows = slice(max(FEWEST_CLOSING_TRIALS, int(in_time)) if timed else None)
        kept = closing.chromosomes[rows], closing.sim_fitness[rows]
        return make_round(plan, closing.number, closing.generation, *kept, closing=True)

    def _send_out(self, round_: Round) -> None:
        self.fleet.open_round(round_, self._now)
        self.fleet.players = self._run.players()
        self._reporter.round_started(self.fleet, self._run, self._now)

    def _concluded(self, outcome: RoundOutcome, update: Update | None) -> None:
        round_ = outcome.round
        self._store.finish_round(round_.number, update, self.generation)
        self.fleet.close_round(judged=update is not None)
        self._roll_at = -float("inf")
        if self._run.plan.live_trials:
            self._run.tries = self._store.tries
        if update:
            self._reporter.round_done(outcome, update, self._run, self.fleet)
            self._pass_on_news()
            if self._run.plan.champion != "contest":  # a contest's champion stays until beaten
                self._set_champion(round_.number, round_.generation)
        self._keep_checkpoint()
        self._store.commit()
        was_sent = any(ending.agent for ending in outcome.endings)
        if self.fleet.repeats_trials and not was_sent:  # all had been set aside before
            self._require_a_champion()

    def _require_a_champion(self) -> None:
        if self._run.champion is None:
            cause = self.fleet.failures.last_cause or "its agent went in mid-trial"
            raise InputError(
                f"there is no champion: every candidate failed, the last because {cause}"
            )

    def _set_champion(self, round_: int, generation: int) -> None:
        self._send_champions(round_)
        if (chromosome := self._run.champion) is not None:
            champion = self._file_of(self._run.main, chromosome, round_, generation)
            self._store.set_champion(champion)
            self._stored_champion = champion.id

    def _own_file(self, group: Group) -> ChampionFile | None:
        if group.champion is None or not isinstance(self._run, AdaptiveRun):
            return None
        return self._file_of(group, group.champion, self._run.rounds_done, self.generation)

    def _file_of(
        self, group: Group, chromosome: Chromosomes, round_: int, generation: int
    ) -> ChampionFile:
        standing, known = group.standing, dict[str, Any]()
        if standing.knobs is not None:
            known = {"format": 2, "knobs": standing.knobs, "beliefs": [*standing.words]}
        if standing.expected:
            fitness, low, high = standing.expected
            known["expected"] = {"fitness": fitness, "low": low, "high": high}
        return ChampionFile(
            pilot=self._job.pilot,
            fingerprint=self._job.fingerprint,
            id=self._run.id_of(chromosome),
            round=round_,
            generation=generation,
            genes=self._genes_of(chromosome),
            **known,
        )

    def _send_champions(self, round_: int) -> None:
        """Give the fleet each group's. One that it has already keeps the round that chose it."""
        run, fleet, by_group = self._run, self.fleet, {}
        flying = filter(None, (*fleet.champions.values(), fleet.champion))
        sent = {champion.id: champion for champion in flying}
        for number, group in run.groups.items():
            if group.latest and (chromosome := run.champion_of(group)) is not None:
                name, packed = run.id_of(chromosome), run.genome.pack(chromosome)
                by_group[number] = sent.get(name) or Champion(
                    id=name, round=round_, chromosome=packed
                )
                if group is run.main and name not in sent:
                    self._reporter.champion_changed(name, round_)
        fleet.champion = by_group.get(run.main.number)
        fleet.champions = {
            agent: by_group[at.group] for agent, at in run.placings.items() if at.group in by_group
        }

    def _genes_of(self, chromosome: Chromosomes) -> dict[str, Any]:
        return self._describe(self._run.genome.decode(chromosome))
