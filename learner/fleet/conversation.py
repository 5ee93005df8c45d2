"""The learner's end of the conversation: a message and the time go in, messages come out."""

import math

from learner.fleet.leases import Leases, Offer
from learner.fleet.membership import MAX_AGENTS, Member, Membership
from learner.rounds import LiveTrial, Round, RoundResults
from learner.store.writer import Store
from protocol.common.throttle import Throttle
from protocol.messages import (
    HEARTBEAT_SECONDS,
    PART_BYTES,
    Champion,
    Goodbye,
    Job,
    Orders,
    Population,
    Receipt,
    Refusal,
    Status,
    ToAgent,
    ToLearner,
    TrialResult,
    TrialResults,
    Welcome,
    pack_bits,
)

RESEND_SECONDS = 5.0  # for a part of a population, which may be slow to arrive
GATHER_SECONDS = 0.3  # that the first deal waits for agents that are not yet ready


class OpenRound:
    def __init__(self, round_: Round, job: Job, results: dict[int, LiveTrial]) -> None:
        self.round, self.results = round_, results
        self.deal = Leases(trial for trial in round_.order.tolist() if trial not in results)
        self.labels: dict[str, str] = {}  # of all who have held a lease
        self.first_offer_at: float | None = None
        self._job = job

    def part(self, first: int) -> Population:
        trial_bytes = self._job.chromosome_bytes + 18  # with its fitness and its seed
        rows = slice(first, first + max(1, PART_BYTES // trial_bytes))
        return Population(
            run=self._job.run,
            round=self.round.number,
            first=first,
            chromosomes=pack_bits(self.round.chromosomes[rows]),
            sim_fitness=tuple(self.round.sim_fitness[rows].tolist()),
            seeds=tuple(self.round.seeds[rows].tolist()),
        )

    def complete(self) -> RoundResults | None:
        """Once every trial has a result."""
        if len(self.results) < len(self.round.seeds):
            return None
        return RoundResults(self.round, [self.results[trial] for trial in sorted(self.results)])


class Fleet:
    """Whatever it tells an agent is in the store first. Commit before sending what `tick` gives."""

    def __init__(self, job: Job, store: Store, start: int, rounds_done: int) -> None:
        self.membership = Membership()
        self.warnings = Throttle()
        self.open: OpenRound | None = None
        self.champion: Champion | None = None
        self.rounds_done = rounds_done
        self._job, self._store = job, store
        self._flights_kept_at = -math.inf
        self._start, self._orders_sent = start, 0
        self._outbox: list[tuple[str, ToAgent]] = []
        self._to_brief: set[str] = set()

    def open_round(self, round_: Round, now: float) -> OpenRound:
        """Begin a round, or take it up where the store has it."""
        self.open = OpenRound(round_, self._job, self._store.live_trials(round_.number))
        for agent, label, trial in self._store.leases(round_.number):
            self.open.labels[agent] = label
            self.open.deal.lease(agent, trial, now)
            if trial in self.open.results:
                self.open.deal.settle(trial)
            self.membership.expect(agent, label, now)
        self._to_brief.update(self.membership.present)
        return self.open

    def close_round(self) -> None:
        self.open = None
        self.rounds_done += 1
        self._to_brief.update(self.membership.present)

    def receive(self, agent: str, message: ToLearner, now: float) -> None:
        match message:
            case Status():
                self._hear(agent, message, now)
            case TrialResults():
                # Just after a restart, a result may come before its round is taken up again.
                early = None if self.open else self.rounds_done + 1
                results = [result for result in message.results if result.key.round != early]
                for result in results:
                    self._take(agent, message.run, result, now)
                keys = tuple(result.key for result in results)
                self._outbox.append((agent, Receipt(run=message.run, keys=keys)))
            case Goodbye():
                self._drop(agent, "left")

    def tick(self, now: float) -> list[tuple[str, ToAgent]]:
        for agent in self.membership.silent(now):
            self._drop(agent, "lost")
        if self.open:
            self._deal(self.open, now)
        for agent in sorted(self._to_brief & self.membership.present.keys()):
            self._brief(agent, self.membership.present[agent], now)
        self._to_brief.clear()
        if self.champion and now - self._flights_kept_at >= HEARTBEAT_SECONDS:
            self._flights_kept_at = now
            flights = {
                agent: member.status.flight for agent, member in self.membership.present.items()
            }
            self._store.set_flights(self.champion.id, flights)
        outbox, self._outbox = self._outbox, []
        return outbox

    def _hear(self, agent: str, status: Status, now: float) -> None:
        if reason := self._objection(agent, status):
            self.warnings.warn(now, "agent_refused", agent=status.name, reason=reason)
            self._outbox.append((agent, Refusal(reason=reason)))
        else:
            self.membership.hear(agent, status, now)
            self._to_brief.add(agent)

    def _objection(self, agent: str, status: Status) -> str | None:
        job = self._job
        if status.fingerprint != job.fingerprint:
            if not job.fingerprint:
                return f"the learner evolves the built-in pilot {job.pilot}, not the agent's file"
            if not status.fingerprint:
                return f"the learner evolves {job.pilot}; give the agent its own copy with --set"
            return f"the agent's copy of {job.pilot} differs from the learner's"
        if agent not in self.membership.present and len(self.membership.present) >= MAX_AGENTS:
            return f"the learner has {MAX_AGENTS} agents already"
        return None

    def _drop(self, agent: str, state: str) -> None:
        self.membership.remove(agent, state)
        if self.open:
            self.open.deal.release(agent)

    def _take(self, agent: str, run: str, result: TrialResult, now: float) -> None:
        if run == self._job.run and result.key.round <= self.rounds_done:
            return  # a repeat, or another agent was faster
        member = self.membership.present.get(agent)
        if reason := self._flaw(agent, run, result):
            self.warnings.warn(now, "result_refused", agent=member and member.label, reason=reason)
        elif self.open and result.key.trial not in self.open.results:
            trial = LiveTrial(self.open.labels[agent], result.fitness, result.bias, result.measures)
            self._store.add_trial(self.open.round, result.key.trial, trial)
            self.open.results[result.key.trial] = trial
            self._to_brief.update(self.open.deal.settle(result.key.trial))
            if member:
                member.trials += 1

    def _flaw(self, agent: str, run: str, result: TrialResult) -> str | None:
        job, key = self._job, result.key
        if run != job.run:
            return "it belongs to another run"
        if not self.open or key.round != self.open.round.number:
            return f"round {key.round} has not begun"
        if not self.open.deal.was_leased(agent, key.trial):
            return f"trial {key.trial} was never assigned to this agent"
        if not job.lowest_fitness <= result.fitness <= job.highest_fitness:
            return f"a fitness of {result.fitness} is impossible"
        bias = job.biasing.between(result.fitness, self.open.round.sim_fitness[key.trial])
        return None if math.isclose(result.bias, bias) else "its bias does not fit its fitness"

    def _deal(self, current: OpenRound, now: float) -> None:
        offers = {
            agent: Offer(member.status.arenas, member.status.trial_seconds)
            for agent, member in self.membership.present.items()
            if member.status.run == self._job.run and member.status.ready_for > self.rounds_done
        }
        if not offers:
            return
        if current.first_offer_at is None:
            current.first_offer_at = now
        if (
            len(offers) < len(self.membership.present)
            and now < current.first_offer_at + GATHER_SECONDS
        ):
            return
        for agent, trial in current.deal.deal(offers, now):
            label = current.labels[agent] = self.membership.present[agent].label
            self._store.add_lease(current.round.number, trial, agent, label)
            self._to_brief.add(agent)
            if slow := [current.labels[it] for it in current.deal.holders(trial) if it != agent]:
                self.warnings.warn(now, "trial_overdue", agent=slow[0], given_to=label)

    def _brief(self, agent: str, member: Member, now: float) -> None:
        if (member.status.run, member.status.start) != (self._job.run, self._start):
            self._outbox.append((agent, Welcome(job=self._job, start=self._start)))
        if member.status.run != self._job.run:
            return
        if self.open:
            self._send_part(agent, member, self.open, now)
        self._orders_sent += 1
        orders = Orders(
            run=self._job.run,
            sequence=(member.status.sequence, self._start, self._orders_sent),
            rounds_done=self.rounds_done,
            trials=self.open.deal.held_by(agent) if self.open else (),
            champion=self.champion,
        )
        self._outbox.append((agent, orders))

    def _send_part(self, agent: str, member: Member, current: OpenRound, now: float) -> None:
        """The next one that the agent lacks, unless that is on its way."""
        held_round, held = member.status.population
        first = held if held_round == current.round.number else 0
        part = current.round.number, first
        on_its_way = part == member.part_sent and now - member.part_sent_at <= RESEND_SECONDS
        if first < len(current.round.seeds) and not on_its_way:
            member.part_sent, member.part_sent_at = part, now
            self._outbox.append((agent, current.part(first)))
