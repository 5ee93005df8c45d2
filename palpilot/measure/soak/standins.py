"""Real agents whose arenas play no game, so that one process can hold hundreds."""

import time
import zlib
from collections.abc import Callable

from agent.agent import Agent
from agent.arenas.base import Ended, Totals, Trial
from arena.pilots.loading import load_pilot
from protocol.common.errors import RunError
from protocol.common.genes import GeneTable, Values
from protocol.messages import Receipt, TrialKey
from protocol.transport.keys import AgentKeys
from protocol.transport.links import AgentLink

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


class Crowd:
    """Agents with one arena and one connection each, served in turn by the caller's thread."""

    def __init__(
        self, size: int, address: str, keys: AgentKeys | None = None, trial_seconds: float = 0.0
    ) -> None:
        self.acknowledged: dict[TrialKey, float] = {}  # the fitness of each
        self._members = [
            (
                Agent(f"standin-{n}", 1),
                AgentLink(address, keys),
                StandInArenas(GeneTable({}), 1, trial_seconds),
            )
            for n in range(size)
        ]

    def play_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise RunError(f"the run made no progress for {PATIENCE_SECONDS:.0f} s")
            for member in self._members:
                self._serve(*member)
            time.sleep(0.002)

    def _serve(self, agent: Agent, link: AgentLink, arenas: StandInArenas) -> None:
        for reply in link.receive(0):
            agent.receive(reply, time.monotonic())
            if isinstance(reply, Receipt):
                self.acknowledged |= {key: arenas.played[key] for key in reply.keys}
        if agent.job and agent.arenas is None:
            arenas.genes = load_pilot(agent.job.pilot).genes
            agent.equip(arenas)
        for message in agent.tick(time.monotonic()):
            link.send(message)

    def close(self) -> None:
        for _, link, _ in self._members:
            link.close()
