"""The round that is out: which trials have ended, who holds the others, and how long is left.

Trials end in waves and differ in length, so the rate at which results have come says little of the
time left. The rest of the round is played out instead, many times, with lengths drawn from recent
trials'. A chromosome whose trial fails is set aside, and never sent again.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import structlog
from numpy.typing import NDArray

from learner.rounds import Failure, LiveTrial, Round
from learner.store.writer import Store
from protocol.genomes import Chromosomes, Genome, chromosome_id
from protocol.messages import PART_BYTES, Job, Population, Status
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import Row

OVERDUE_FACTOR = 1.5
OVERDUE_SECONDS = 5.0
_BYTES_BESIDE_A_CHROMOSOME = 18  # its simulated fitness and its seed
DRAWS = 2000  # of a trial's length, for one estimate
MAX_PLAYOUTS = 32
TAIL_POINTS = 64
# In a row, with no fitness between them. A veto harms nothing, so many more may pass.
MAX_FAILURES, MAX_VETOES = 10, 1000
MAX_LOGGED_VALUES = 100  # the store has them all

log = structlog.get_logger()


class Leases:
    """Leases trials to agents. The first result for a trial settles all its leases."""

    def __init__(self, order: Iterable[int]) -> None:
        self.may_repeat = True  # an overdue trial, on another agent
        self._waiting = dict.fromkeys(order)  # an ordered set
        self.leased_at: dict[int, float] = {}  # by trial, with the latest lease last
        self._held: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._ever_held: defaultdict[int, set[str]] = defaultdict(set)

    def held_by(self, agent: str) -> tuple[int, ...]:
        return tuple(self._held.get(agent, ()))

    def was_leased(self, agent: str, trial: int) -> bool:
        return agent in self._ever_held.get(trial, ())

    def lease(self, agent: str, trial: int, now: float) -> None:
        self._waiting.pop(trial, None)
        self.leased_at.pop(trial, None)
        self.leased_at[trial] = now
        self._held[agent][trial] = None
        self._ever_held[trial].add(agent)

    def holders(self, trial: int) -> list[str]:
        return [agent for agent in self._ever_held[trial] if trial in self._held.get(agent, ())]

    def settle(self, trial: int) -> list[str]:
        """Returns the agents whose arenas this frees."""
        holders = self.holders(trial)
        for agent in holders:
            del self._held[agent][trial]
        self._waiting.pop(trial, None)
        self.leased_at.pop(trial, None)
        return holders

    def release(self, agent: str) -> list[int]:
        """Put back and return a lost agent's trials. Its results still count if they come first."""
        orphans = [trial for trial in self._held.pop(agent, ()) if not self.holders(trial)]
        for trial in orphans:
            del self.leased_at[trial]
        self._waiting = dict.fromkeys(orphans) | self._waiting
        return orphans

    def deal(self, offers: Mapping[str, Status], now: float) -> Iterator[tuple[str, int]]:
        """Lease each next trial to the agent with the largest share of its arenas free."""
        waiting = deque(self._waiting)
        by_load = [(len(self._held[agent]) / offers[agent].arenas, agent) for agent in offers]
        heapq.heapify(by_load)
        while by_load and by_load[0][0] < 1:
            _, agent = heapq.heappop(by_load)
            trial = waiting.popleft() if waiting else self._overdue(agent, offers[agent], now)
            if trial is not None:
                self.lease(agent, trial, now)
                heapq.heappush(by_load, (len(self._held[agent]) / offers[agent].arenas, agent))
                yield agent, trial

    def _overdue(self, agent: str, offer: Status, now: float) -> int | None:
        """A trial that has been out for longer than this agent would need for it.

        The slow holder keeps its lease too, so two slow agents cannot undo each other's work.
        """
        deadline = now - OVERDUE_FACTOR * offer.trial_seconds - OVERDUE_SECONDS
        for trial, leased_at in self.leased_at.items():
            if leased_at > deadline or not self.may_repeat:
                break
            if trial not in self._held[agent]:
                return trial
        return None


class OpenRound:
    def __init__(self, round_: Round, job: Job, genome: Genome, store: Store) -> None:
        self.round, self.endings = round_, store.endings(round_.number)
        self.leases = Leases(trial for trial in round_.order.tolist() if trial not in self.endings)
        self.ids = [chromosome_id(genome.pack(chromosome)) for chromosome in round_.chromosomes]
        self.labels: dict[str, str] = {}  # of all who have held a lease
        self.first_offer_at: float | None = None
        self.is_dealt = False  # every agent that is ready has been offered the trials that wait
        self._job, self._genome, self._store = job, genome, store
        self._parts: dict[int, Population] = {}  # by their first trials

    @property
    def is_complete(self) -> bool:
        return len(self.endings) == len(self.ids)

    def end(self, trial: int, ending: LiveTrial | Failure, genes: Row | None = None) -> list[str]:
        """Returns the agents whose arenas this frees."""
        if isinstance(ending, Failure):
            self._store.add_failure(self.round, trial, ending, genes or {})
        else:
            self._store.add_trial(self.round, trial, ending)
        self.endings[trial] = ending
        return self.leases.settle(trial)

    def part(self, first: int) -> Population:
        """Every agent is sent the same parts."""
        # A `cache` of a bound method would be a cycle, and keep the round until a collection.
        if first not in self._parts:
            trial_bytes = self._job.chromosome_bytes + _BYTES_BESIDE_A_CHROMOSOME
            rows = slice(first, first + max(1, PART_BYTES // trial_bytes))
            self._parts[first] = Population(
                run=self._job.run,
                round=self.round.number,
                first=first,
                chromosomes=self._genome.pack(self.round.chromosomes[rows]),
                sim_fitness=tuple(self.round.sim_fitness[rows].tolist()),
                seeds=tuple(self.round.seeds[rows].tolist()),
            )
        return self._parts[first]


def seconds_left(
    ended: Sequence[float], ages: Sequence[float], waiting: int, arenas: int, longest: float
) -> float:
    """By the lengths of `ended` trials and the `ages` of the rest. None outlasts `longest`."""
    under_way = np.asarray(ages, float)
    lengths, ended_by = _distribution(ended, under_way, longest)
    rng = np.random.default_rng(0)
    playouts = []
    for _ in range(int(np.clip(DRAWS // max(1, len(ages) + waiting), 1, MAX_PLAYOUTS))):
        # A trial under way is drawn from among those that lasted as long as it has.
        drawn = rng.uniform(np.interp(under_way, lengths, ended_by), 1)
        left = np.maximum(0, np.interp(drawn, ended_by, lengths) - under_way)
        free_at = [0.0] * min(waiting, max(0, arenas - len(ages))) + sorted(left.tolist())
        for length in np.interp(rng.random(waiting), ended_by, lengths).tolist():
            heapq.heapreplace(free_at, free_at[0] + length)
        playouts.append(max(free_at, default=0.0))
    return float(np.median(playouts))


def _distribution(
    ended: Sequence[float], under_way: NDArray[np.float64], longest: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Lengths, and the share of trials that have ended by each.

    Short trials end first, so the ended ones alone would understate. Kaplan and Meier's
    estimate counts each trial under way as lasting at least its age. The share that it leaves
    over goes on ending at the rate at which trials ended last, and all of it by `longest`.
    """
    seen = np.concatenate([ended, under_way, [0.0]])
    order = np.argsort(seen, kind="stable")
    has_ended, at_risk = order < len(ended), np.arange(len(seen), 0, -1)
    ended_by = 1 - np.cumprod(1 - has_ended / at_risk)
    lengths, oldest, left_over = seen[order], seen.max(), 1 - ended_by[-1]
    beyond = np.linspace(oldest, max(longest, oldest) if left_over else oldest, TAIL_POINTS)
    halfway = np.searchsorted(ended_by, ended_by[-1] / 2)
    rate = 0.0
    if left_over and oldest > lengths[halfway]:
        rate = np.log((1 - ended_by[halfway]) / left_over) / (oldest - lengths[halfway])
    tail = 1 - left_over * np.exp(-rate * (beyond - oldest))
    steps = np.r_[0.0, ended_by].repeat(2)[1:-1]
    return np.r_[lengths.repeat(2), beyond, beyond[-1]], np.r_[steps, tail, 1.0]


class Failures:
    def __init__(self, store: Store, describe: Callable[[Chromosomes], dict[str, Any]]) -> None:
        self._describe, earlier = describe, store.failures()
        self._causes = {row.chromosome: Failure("", row.cause, row.vetoed) for row in earlier}
        self._in_a_row: list[Failure] = []

    def __contains__(self, chromosome_id: str) -> bool:
        return chromosome_id in self._causes

    def succeeded(self) -> None:
        self._in_a_row.clear()

    def add(self, current: OpenRound, trial: int, failure: Failure) -> None:
        genes, name = self._describe(current.round.chromosomes[trial]), current.ids[trial]
        current.end(trial, failure, genes)
        self._causes[name] = Failure("", failure.cause, failure.vetoed)
        self._in_a_row.append(failure)
        values = sum(len(gene) if isinstance(gene, list) else 1 for gene in genes.values())
        log.warning(
            "trial_vetoed" if failure.vetoed else "trial_failed",
            round=current.round.number,
            agent=failure.agent,
            reason=failure.cause,
            chromosome=name,
            genes=genes if values <= MAX_LOGGED_VALUES else "see `palpilot status --json`",
        )

    def withdraw(self, current: OpenRound) -> None:
        """End the round's trials whose chromosomes are set aside."""
        for trial, name in enumerate(current.ids):
            if name in self._causes and trial not in current.endings:
                current.end(trial, self._causes[name])

    def check(self) -> None:
        """Raise if trials keep failing, whatever the chromosome."""
        failed = [failure for failure in self._in_a_row if not failure.vetoed]
        limits = (failed, MAX_FAILURES, "failed"), (self._in_a_row, MAX_VETOES, "were vetoed")
        for endings, limit, words in limits:
            if len(endings) >= limit:
                raise InputError(
                    f"{limit} chromosomes in a row {words}, the last because {endings[-1].cause}. "
                    "Mend the cause, then resume the run"
                )

    @property
    def last_cause(self) -> str:
        return next((failure.cause for failure in reversed(self._causes.values())), "")
