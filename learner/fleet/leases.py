"""Who plays which trial of one round."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

OVERDUE_FACTOR = 1.5
OVERDUE_SECONDS = 5.0


class Offer(NamedTuple):
    arenas: int
    trial_seconds: float


class Leases:
    """Leases trials to agents. The first result for a trial settles all its leases."""

    def __init__(self, order: Iterable[int]) -> None:
        self._waiting = dict.fromkeys(order)  # an ordered set
        self._leased_at: dict[int, float] = {}  # by trial, with the latest lease last
        self._held: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._ever_held: defaultdict[int, set[str]] = defaultdict(set)

    def held_by(self, agent: str) -> tuple[int, ...]:
        return tuple(self._held.get(agent, ()))

    def age(self, trial: int, now: float) -> float | None:
        """Of its latest lease. None if nobody holds it."""
        return now - self._leased_at[trial] if trial in self._leased_at else None

    def ages(self, now: float) -> list[float]:
        return [now - leased_at for leased_at in self._leased_at.values()]

    def was_leased(self, agent: str, trial: int) -> bool:
        return agent in self._ever_held.get(trial, ())

    def lease(self, agent: str, trial: int, now: float) -> None:
        self._waiting.pop(trial, None)
        self._leased_at.pop(trial, None)
        self._leased_at[trial] = now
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
        self._leased_at.pop(trial, None)
        return holders

    def release(self, agent: str) -> None:
        """Put a lost agent's trials back. Its results still count if they come first."""
        orphans = [trial for trial in self._held.pop(agent, ()) if not self.holders(trial)]
        for trial in orphans:
            del self._leased_at[trial]
        self._waiting = dict.fromkeys(orphans) | self._waiting

    def deal(self, offers: Mapping[str, Offer], now: float) -> Iterator[tuple[str, int]]:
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

    def _overdue(self, agent: str, offer: Offer, now: float) -> int | None:
        """A trial that has been out for longer than this agent would need for it.

        The slow holder keeps its lease too, so two slow agents cannot undo each other's work.
        """
        deadline = now - OVERDUE_FACTOR * offer.trial_seconds - OVERDUE_SECONDS
        for trial, leased_at in self._leased_at.items():
            if leased_at > deadline:
                break
            if trial not in self._held[agent]:
                return trial
        return None
