"""The learner's end of the conversation: a message and the time go in, messages come out."""

import math
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import structlog

from learner.beliefs import Stretch
from learner.fleet.membership import MAX_AGENTS, Member, Membership
from learner.fleet.open_round import Failures, OpenRound, seconds_left
from learner.rounds import Failure, LiveTrial, Round
from learner.run import Run
from learner.store.writer import Store
from protocol import messages
from protocol.genomes import Chromosomes
from protocol.messages import HEARTBEAT_SECONDS, Champion, Job, Status, TrialFailure, TrialResult
from protocol.plumbing.throttle import Throttle
from protocol.scenes import View

RESEND_SECONDS = 5.0  # for a part of a population, which may be slow to arrive
REPEAT_SECONDS = 0.9 * HEARTBEAT_SECONDS  # before the same orders go again, in reply to a status
GATHER_SECONDS = 0.3  # that the first deal waits for agents that are not yet ready
REMEMBERED_TRIALS = 256  # for their lengths
KEPT_STRETCHES = 4  # of one agent, while the learner is too busy for them

log = structlog.get_logger()


class Fleet:
    """Whatever it tells an agent is in the store first. Commit before sending what `tick` gives."""

    def __init__(
        self,
        job: Job,
        store: Store,
        run: Run,
        describe: Callable[[Chromosomes], dict[str, Any]],
        start: int,
        most_agents: int,
    ) -> None:
        self.failures = Failures(store, describe)
        self.paused = False
        self.repeats_trials = not run.plan.live_trials  # overdue ones, and those of lost agents
        self.trial_lengths: deque[float] = deque(maxlen=REMEMBERED_TRIALS)
        self._genome, self._most_agents = run.genome, most_agents
        self.membership = Membership()
        self.warnings = Throttle()
        self.open: OpenRound | None = None
        self.champion: Champion | None = None  # for an agent that has none of its own
        self.champions: Mapping[str, Champion] = {}  # by label
        self.players: Collection[str] | None = None  # the labels of those dealt trials; None: all
        self.relay_port = 0
        self.watched: Sequence[View] = ()  # the relay's thread replaces it whole
        self._was_watched: Sequence[View] = ()
        self._stretches: dict[str, deque[Stretch]] = {}  # by label, the longest waiting first
        self._map_text = lru_cache(64)(store.map_text)
        self.rounds_done = run.rounds_done
        self._rounds_unjudged = sum(not past.judged for past in store.rounds() if past.finished)
        self._job, self._store = job, store
        self._flights_kept_at = -math.inf
        self._start, self._orders_sent = start, 0
        self._outbox: list[tuple[str, messages.ToAgent]] = []
        self._to_brief: set[str] = set()

    def open_round(self, round_: Round, now: float) -> None:
        """Begin a round, or take it up where the store has it."""
        self.open = OpenRound(round_, self._job, self._genome, self._store)
        self.open.leases.may_repeat = self.repeats_trials
        for agent, label, trial in self._store.leases(round_.number):
            self.open.labels[agent] = label
            self.open.leases.lease(agent, trial, now)
            if trial in self.open.endings:
                self.open.leases.settle(trial)
            self.membership.expect(agent, label, now)
        self._withdraw_failed(self.open)

    def close_round(self, judged: bool) -> None:
        self.open = None
        self._rounds_unjudged += not judged
        self.rounds_done += 1
        self._to_brief.update(self.membership.present)

    @property
    def playing(self) -> list[Member]:
        """Those who are dealt trials."""
        return list(filter(self._plays, self.membership.present.values()))

    def seconds_left(self, now: float) -> float | None:
        """Of the open round. None while nobody plays it."""
        statuses = [member.status for member in self.playing]
        if not self.open or self.paused or not statuses:
            return None
        ages = [now - leased_at for leased_at in self.open.leases.leased_at.values()]
        waiting = max(0, len(self.open.ids) - len(self.open.endings) - len(ages))
        arenas = sum(status.arenas for status in statuses)
        longest = max(status.trial_seconds for status in statuses)
        return seconds_left(self.trial_lengths, ages, waiting, arenas, longest)

    def hold(self, paused: bool) -> None:
        """While paused, agents end the trials under way, start none, and fly no champion."""
        if paused != self.paused:
            self.paused = paused
            self._to_brief.update(self.membership.present)
            log.info("live_play_paused" if paused else "live_play_resumed")

    def receive(self, agent: str, message: messages.ToLearner, now: float) -> None:
        match message:
            case Status():
                self._hear(agent, message, now)
            case messages.TrialResults():
                # Just after a restart, a result may come before its round is taken up again.
                early = None if self.open else self.rounds_done + 1
                due = [result for result in message.results if result.key.round != early]
                for result in due:
                    self._take(agent, message.run, result, now)
                keys = tuple(result.key for result in due)
                self._outbox.append((agent, messages.Receipt(run=message.run, keys=keys)))
            case messages.Observation() if message.run == self._job.run and self._job.watches:
                self._note(agent, message)
            case messages.Goodbye():
                self._drop(agent, "left")

    def take_stretches(self, agents: int) -> list[Stretch]:
        """All of the few agents that have waited longest."""
        labels = list(self._stretches)[:agents]
        return [stretch for label in labels for stretch in self._stretches.pop(label)]

    def tick(self, now: float) -> list[tuple[str, messages.ToAgent]]:
        for agent in self.membership.silent(now):
            self._drop(agent, "lost")
        if self.open and not self.paused:
            self._deal(self.open, now)
        if self.watched != self._was_watched:
            self._was_watched = self.watched
            self._to_brief.update(self.membership.present)
        for agent in sorted(self._to_brief & self.membership.present.keys()):
            self._brief(agent, self.membership.present[agent], now)
        self._to_brief.clear()
        if self.champion and now - self._flights_kept_at >= HEARTBEAT_SECONDS:
            self._flights_kept_at = now
            present = self.membership.present
            flights = {agent: member.status.flight for agent, member in present.items()}
            self._store.set_flights(self.champion.id, flights)
        outbox, self._outbox = self._outbox, []
        return outbox

    def _hear(self, agent: str, status: Status, now: float) -> None:
        if reason := self._objection(agent, status):
            self.warnings.warn(now, "agent_refused", agent=status.name, reason=reason)
            self._outbox.append((agent, messages.Refusal(reason=reason)))
        else:
            self.membership.hear(agent, status, now)
            self._to_brief.add(agent)

    def _note(self, agent: str, seen: messages.Observation) -> None:
        member = self.membership.present.get(agent)
        if not member or seen.sequence <= member.observed:
            return
        if member.owes_map and seen.map_text:
            self._store.add_map(seen.map_text)
        member.observed = seen.sequence
        member.owes_map = bool(seen.map) and not self._store.has_map(seen.map)
        if member.owes_map or seen.map_text:
            self._to_brief.add(agent)
        if not member.owes_map:
            stretch = Stretch(member.label, seen.record, self._map_text(seen.map), seen.flight)
            self._stretches.setdefault(member.label, deque(maxlen=KEPT_STRETCHES)).append(stretch)

    def _objection(self, agent: str, status: Status) -> str | None:
        job = self._job
        if status.fingerprint != job.fingerprint:
            if not job.fingerprint:
                return f"the learner evolves the built-in pilot {job.pilot}, not the agent's file"
            if not status.fingerprint:
                return f"the learner evolves {job.pilot}; give the agent its own copy with --set"
            return f"the agent's copy of {job.pilot} differs from the learner's"
        present, most = self.membership.present, self._most_agents
        if agent not in present and len(present) >= most:
            remedy = "; for more, raise its `ulimit -Hn`" if most < MAX_AGENTS else ""
            return f"the learner has {most} agents already{remedy}"
        return None

    def _drop(self, agent: str, state: str) -> None:
        self.membership.remove(agent, state)
        if self.open:
            orphans = self.open.leases.release(agent)
            for trial in () if self.repeats_trials else orphans:
                self.open.end(trial, Failure("", "its agent went in mid-trial"))
                log.warning("trial_lost", round=self.open.round.number)
            self.open.is_dealt = False
            self.open.labels |= self.membership.labels

    def _take(self, agent: str, run: str, result: TrialResult | TrialFailure, now: float) -> None:
        if run == self._job.run and result.key.round <= self.rounds_done:
            return  # a repeat, or another agent was faster
        member, current, trial = self.membership.present.get(agent), self.open, result.key.trial
        if reason := self._flaw(agent, run, result):
            self.warnings.warn(now, "result_refused", agent=member and member.label, reason=reason)
        elif current is None or trial in current.endings:
            pass
        elif isinstance(result, TrialFailure):
            failure = Failure(current.labels[agent], result.cause, result.vetoed)
            self.failures.add(current, trial, failure)
            self._withdraw_failed(current)
        else:
            if len(current.leases.holders(trial)) == 1:
                self.trial_lengths.append(now - current.leases.leased_at[trial])
            live = LiveTrial(current.labels[agent], result.fitness, result.bias, result.measures)
            self._to_brief.update(current.end(trial, live))
            self.failures.succeeded()
            if member:
                member.trials += 1

    def _withdraw_failed(self, current: OpenRound) -> None:
        self.failures.withdraw(current)
        self._to_brief.update(self.membership.present)

    def _flaw(self, agent: str, run: str, result: TrialResult | TrialFailure) -> str | None:
        job, key = self._job, result.key
        if run != job.run:
            return "it belongs to another run"
        if not self.open or key.round != self.open.round.number:
            return f"round {key.round} has not begun"
        if not self.open.leases.was_leased(agent, key.trial):
            return f"trial {key.trial} was never assigned to this agent"
        if isinstance(result, TrialFailure):
            return None
        if not job.lowest_fitness <= result.fitness <= job.highest_fitness:
            return f"a fitness of {result.fitness} is impossible"
        bias = job.biasing.between(result.fitness, self.open.round.sim_fitness[key.trial])
        return None if math.isclose(result.bias, bias) else "its bias does not fit its fitness"

    def _deal(self, current: OpenRound, now: float) -> None:
        """To everyone at first. After that, only an agent with news can have a use for a trial."""
        present = self.membership.present
        if not current.is_dealt and self._is_gathering(current, now):
            return
        offers = {
            agent: member.status
            for agent in (self._to_brief if current.is_dealt else present)
            if (member := present.get(agent)) and self._is_ready(member) and self._plays(member)
        }
        current.is_dealt = True
        for agent, trial in current.leases.deal(offers, now):
            label = current.labels[agent] = present[agent].label
            self._store.add_lease(current.round.number, trial, agent, label)
            self._to_brief.add(agent)
            if slow := [holder for holder in current.leases.holders(trial) if holder != agent]:
                overdue = current.labels[slow[0]]
                self.warnings.warn(now, "trial_overdue", agent=overdue, given_to=label)

    def _is_gathering(self, current: OpenRound, now: float) -> bool:
        members = self.membership.present.values()
        if current.first_offer_at is None:
            if not any(map(self._is_ready, members)):
                return True
            current.first_offer_at = now
        in_time = now < current.first_offer_at + GATHER_SECONDS
        return in_time and not all(map(self._is_ready, members))

    def _plays(self, member: Member) -> bool:
        return self.players is None or member.label in self.players

    def _is_ready(self, member: Member) -> bool:
        return member.status.run == self._job.run and member.status.ready_for > self.rounds_done

    def _brief(self, agent: str, member: Member, now: float) -> None:
        if (member.status.run, member.status.start) != (self._job.run, self._start):
            self._outbox.append((agent, messages.Welcome(job=self._job, start=self._start)))
            member.orders_sent = None
        if member.status.run != self._job.run:
            return
        if self.open:
            self._send_part(agent, member, self.open, now)
        self._send_orders(agent, member, now)

    def _send_orders(self, agent: str, member: Member, now: float) -> None:
        """Unless the same have only just gone."""
        own = self.champions.get(member.label, self.champion)
        champion = None if own and own.id in self.failures else own
        orders: dict[str, Any] = {
            "rounds_done": self.rounds_done,
            "trials": self.open.leases.held_by(agent) if self.open else (),
            "champion": champion,
            "rounds_unjudged": self._rounds_unjudged,
            "paused": self.paused,
            "wants_map": member.owes_map,
            "watched": tuple(view.arena for view in self.watched if view.agent == member.label),
            "relay_port": self.relay_port,
        }
        if orders != member.orders_sent or now - member.orders_sent_at >= REPEAT_SECONDS:
            member.orders_sent, member.orders_sent_at = orders, now
            self._orders_sent += 1
            sequence = member.status.sequence, self._start, self._orders_sent
            message = messages.Orders(run=self._job.run, sequence=sequence, **orders)
            self._outbox.append((agent, message))

    def _send_part(self, agent: str, member: Member, current: OpenRound, now: float) -> None:
        """The next one that the agent lacks, unless that is on its way."""
        held_round, held = member.status.population
        first = held if held_round == current.round.number else 0
        part = current.round.number, first
        on_its_way = part == member.part_sent and now - member.part_sent_at <= RESEND_SECONDS
        if first < len(current.round.seeds) and not on_its_way:
            member.part_sent, member.part_sent_at = part, now
            self._outbox.append((agent, current.part(first)))
