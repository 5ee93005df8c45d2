"""Real agents whose arenas play no game, so that one process can hold thousands."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import zmq

from agent.agent import Agent
from agent.arenas.base import Ended, Totals, Trial
from agent.service import POLL_SECONDS
from arena.pilots.loading import load_pilot
from protocol.common.errors import InputError, RunError
from protocol.common.genes import GeneTable, Values
from protocol.messages import Receipt, TrialKey, TrialResults
from protocol.transport.keys import AgentKeys
from protocol.transport.links import AgentLink, with_mail
from protocol.transport.open_files import allow_connections
from protocol.transport.sockets import Socket

FILES_EACH = 4  # a socket, the two ends of its monitor, and a connection
PATIENCE_SECONDS = 180.0  # enough for the learner to compile on a busy machine


def standin_fitness(values: Values, seed: int) -> float:
    """From 0 to 1. Like a real trial's, it follows from the chromosome and the seed alone."""
    return zlib.crc32(values.tobytes() + seed.to_bytes(8)) / 2**32


class StandInArenas:
    sockets = ()

    def __init__(self, genes: GeneTable, count: int, trial_seconds: float) -> None:
        self.totals, self.genes = Totals(), genes
        self.trial_seconds = trial_seconds
        self.trials: dict[TrialKey, tuple[Trial, float]] = {}  # with the time of each one's end
        self.played: dict[TrialKey, float] = {}  # the fitness of each
        self._count = count
        self._polled_at: float | None = None

    @property
    def free(self) -> int:
        return self._count - len(self.trials)

    def start(self, trial: Trial) -> None:
        self.trials[trial.key] = trial, self.totals.game_seconds + self.trial_seconds

    def cancel(self, key: TrialKey) -> None:
        del self.trials[key]

    def fly(self, champion: Values | None, round_: int) -> None:
        pass

    def poll(self, now: float) -> list[Ended]:
        if self._polled_at is not None:
            self.totals.game_seconds += now - self._polled_at
        self._polled_at = now
        over = [trial for trial, end in self.trials.values() if end <= self.totals.game_seconds]
        for trial in over:
            del self.trials[trial.key]
            self.played[trial.key] = standin_fitness(trial.values, trial.seed)
        return [Ended(trial.key, {"fitness": self.played[trial.key]}) for trial in over]

    def poll_again_at(self, now: float) -> float:
        return now

    def close(self) -> None:
        pass


@dataclass
class _Member:
    agent: Agent
    link: AgentLink
    arenas: StandInArenas
    due_at: float = 0.0  # when it is served, even if no message has come


class Crowd:
    """Agents with one arena and one connection each, served by the caller's thread.

    Like an agent's own loop, it wakes each for its messages, and every `POLL_SECONDS` without.
    """

    def __init__(
        self, size: int, address: str, keys: AgentKeys | None = None, trial_seconds: float = 0.0
    ) -> None:
        if (room := allow_connections(size, FILES_EACH)) < size:
            raise InputError(
                f"the hard limit on open files leaves room for {room} stand-in agents, not {size}; "
                "raise `ulimit -Hn`, or give fewer --agents"
            )
        self.acknowledged: dict[TrialKey, float] = {}  # the fitness of each
        self.awaiting_receipts: set[TrialKey] = set()
        context: zmq.Context[Socket] = zmq.Context()
        context.max_sockets = size * FILES_EACH
        self._members = [
            _Member(
                Agent(f"standin-{n}", 1),
                AgentLink(address, keys, context),
                StandInArenas(GeneTable({}), 1, trial_seconds),
            )
            for n in range(size)
        ]

    def play_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise RunError(f"the run made no progress for {PATIENCE_SECONDS:.0f} s")
            self.serve()

    def serve(self) -> None:
        """Wait until some have messages or are due, and serve those."""
        wait = min(member.due_at for member in self._members) - time.monotonic()
        links = [member.link for member in self._members]
        woken = with_mail(links, wait + 0.001 if wait > 0 else 0)  # it counts whole milliseconds
        for member in self._members:
            if member.link in woken or member.due_at <= time.monotonic():
                self._serve(member)

    def _serve(self, member: _Member) -> None:
        agent, arenas = member.agent, member.arenas
        for reply in member.link.receive(0):
            agent.receive(reply, time.monotonic())
            if isinstance(reply, Receipt):
                self.acknowledged |= {key: arenas.played[key] for key in reply.keys}
                self.awaiting_receipts -= set(reply.keys)
        if agent.job and agent.arenas is None:
            arenas.genes = load_pilot(agent.job.pilot).genes
            agent.equip(arenas)
        for message in agent.tick(time.monotonic()):
            member.link.send(message)
            if isinstance(message, TrialResults):
                self.awaiting_receipts |= {result.key for result in message.results}
        rest = min(arenas.trial_seconds, POLL_SECONDS) if arenas.trials else POLL_SECONDS
        member.due_at = time.monotonic() + rest

    def close(self) -> None:
        self._members[0].link.close()  # and with it their context
