"""The roll of agents: who is there, under which name, and who has gone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, count

import structlog

from protocol.messages import HEARTBEAT_SECONDS, SILENCE_SECONDS, Status

MAX_AGENTS = 2000
MAX_REMEMBERED = 100  # agents that are gone

log = structlog.get_logger()


@dataclass
class Member:
    label: str  # its name, made unique
    status: Status
    heard_at: float
    joined_at: float
    state: str = "present"  # or "lost", or "left"
    trials: int = 0  # results that counted since it joined
    part_sent: tuple[int, int] = (0, 0)  # of a population: the round, and its first trial
    part_sent_at: float = 0.0
    orders_sent: Mapping[str, object] | None = None  # all but their sequence
    orders_sent_at: float = 0.0
    observed: int = 0  # the sequence of its last observation
    owes_map: bool = False  # that one named a map that the learner has not seen

    def activity(self, trials_held: int, paused: bool) -> str:
        if not self.status.ready_for:
            return "starting"
        if trials_held:
            return f"playing {trials_held} trial{'s' * (trials_held > 1)}"
        if paused:
            return "paused"
        return "flying the champion" if self.status.flight.seconds else "waiting for trials"


class Membership:
    def __init__(self) -> None:
        self.present: dict[str, Member] = {}
        self._gone: dict[str, Member] = {}  # by name, so that restarts leave no ghosts
        self._expected: dict[str, tuple[str, float]] = {}  # labels and times, from before a restart
        self._called_at: float | None = None
        self._oldest_word_at = -math.inf  # everyone has been heard since then

    @property
    def labels(self) -> dict[str, str]:
        return {agent: member.label for agent, member in self.present.items()}

    def everyone(self) -> list[Member]:
        names = {member.status.name for member in self.present.values()}
        gone = [member for name, member in self._gone.items() if name not in names]
        return [*self.present.values(), *gone]

    def expect(self, agent: str, label: str, now: float) -> None:
        self._expected[agent] = label, now

    def hear(self, agent: str, status: Status, now: float) -> None:
        member = self.present.get(agent)
        if member is None:
            member = self.present[agent] = Member(self._label(agent, status.name), status, now, now)
            log.info("agent_joined", agent=member.label, arenas=status.arenas)
        elif status.sequence > member.status.sequence:
            member.status = status
        member.heard_at = now

    def remove(self, agent: str, state: str) -> None:
        if expected := self._expected.pop(agent, None):
            self._pass_on_name(expected[0], -math.inf)
        if member := self.present.pop(agent, None):
            member.state = state
            self._gone.pop(member.status.name, None)
            self._gone[member.status.name] = member
            if len(self._gone) > MAX_REMEMBERED:
                del self._gone[next(iter(self._gone))]
            report = log.info if state == "left" else log.warning
            reason = "it left" if state == "left" else f"silent for {SILENCE_SECONDS:.0f} s"
            report("agent_lost", agent=member.label, arenas=member.status.arenas, reason=reason)
            if state == "lost":
                self._pass_on_name(member.label, member.heard_at)

    def _pass_on_name(self, label: str, heard_at: float) -> None:
        """An agent that is killed and restarted joins before it is missed, as `name#2`."""
        namesakes = [other for other in self.present.values() if other.status.name == label]
        for member in namesakes[-1:]:
            if member.joined_at >= heard_at:
                log.info("agent_rejoined", agent=label, was=member.label)
                member.label = label

    def silent(self, now: float) -> list[str]:
        """Those not heard for too long. Time when the learner was not listening does not count."""
        deaf_for = now - (self._called_at if self._called_at is not None else now)
        self._called_at = now
        if deaf_for > 2 * HEARTBEAT_SECONDS:
            for member in self.present.values():
                member.heard_at = min(now, member.heard_at + deaf_for)
            for agent, (label, since) in self._expected.items():
                self._expected[agent] = label, min(now, since + deaf_for)
        if now - self._oldest_word_at <= SILENCE_SECONDS:
            return []
        heard = {agent: since for agent, (_, since) in self._expected.items()}
        heard |= {agent: member.heard_at for agent, member in self.present.items()}
        self._oldest_word_at = min(heard.values(), default=now)
        return [agent for agent, heard_at in heard.items() if now - heard_at > SILENCE_SECONDS]

    def _label(self, agent: str, name: str) -> str:
        if agent in self._expected:
            return self._expected.pop(agent)[0]
        taken = {member.label for member in self.present.values()}
        taken |= {label for label, _ in self._expected.values()}
        labels = chain([name], (f"{name}#{copy}" for copy in count(2)))
        return next(label for label in labels if label not in taken)
