"""The soak: a real learner under load, measured from outside.

Each of the four measurements works in an empty directory, and says whether it met its target. The
load comes from dummy agents: real ones whose arenas play no game, so one process holds thousands.
"""

import gc
import math
import random
import signal
import statistics
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
import zmq

from agent.agent import Agent
from agent.arenas.base import POLL_SECONDS, Arenas, Ended, Trial
from arena.pilots.loading import load_pilot
from learner.store.reader import DATABASE, History
from palpilot.bench.processes import Command
from protocol.genes import GeneTable, Values
from protocol.messages import Receipt, TrialKey, TrialResults
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import free_address
from protocol.transport.keys import AgentKeys, make_keys
from protocol.transport.links import AgentLink, with_mail
from protocol.transport.sockets import Socket, allow_connections

FILES_EACH = 4  # a socket, the two ends of its monitor, and a connection
PATIENCE_SECONDS = 180.0  # enough for the learner to compile on a busy machine
MAX_OVERHEAD_SECONDS = 2.0
MAX_TIME_SHARE = 0.3
MAX_GROWTH = 0.05
MAX_WEEK_BYTES = 1e9
ROUNDS_A_WEEK = 7 * 86_400 / (120 + 30)  # in real time, with an arena for every trial
TIMED_ROUNDS = 20
KILL_WITHIN_SECONDS = 0.3  # time for a few rounds

# A round after every generation, and next to no time spent in simulation.
BRISK = {"generations": 0, "interval": 1, "sim_trials": 1, "play_seconds": 0, "trial_seconds": 5}


def dummy_fitness(values: Values, seed: int) -> float:
    """From 0 to 1. Like a real trial's, it follows from the chromosome and the seed alone."""
    return zlib.crc32(values.tobytes() + seed.to_bytes(8)) / 2**32


class DummyArenas(Arenas):
    flies_champion = False

    def __init__(self, genes: GeneTable, count: int, trial_seconds: float) -> None:
        super().__init__(genes)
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

    def poll(self, now: float) -> list[Ended]:
        if self._polled_at is not None:
            self.totals.game_seconds += now - self._polled_at
        self._polled_at = now
        over = [trial for trial, end in self.trials.values() if end <= self.totals.game_seconds]
        for trial in over:
            del self.trials[trial.key]
            self.played[trial.key] = dummy_fitness(trial.values, trial.seed)
        return [Ended(trial.key, {"fitness": self.played[trial.key]}) for trial in over]


class _Member:
    def __init__(self, name: str, link: AgentLink, trial_seconds: float) -> None:
        self.agent, self.link = Agent(name, 1), link
        self.arenas = DummyArenas(GeneTable({}), 1, trial_seconds)
        self.due_at = 0.0  # when it is served, even if no message has come


class DummyAgents:
    """Agents with one arena and one connection each, served by the caller's thread.

    Like an agent's own loop, it wakes each for its messages, and every `POLL_SECONDS` without.
    """

    def __init__(
        self, size: int, address: str, keys: AgentKeys | None = None, trial_seconds: float = 0.0
    ) -> None:
        if (room := allow_connections(size, FILES_EACH)) < size:
            raise InputError(
                f"the hard limit on open files leaves room for {room} dummy agents, not {size}; "
                "raise `ulimit -Hn`, or give fewer --agents"
            )
        self.acknowledged: dict[TrialKey, float] = {}  # the fitness of each
        self.awaiting_receipts: set[TrialKey] = set()
        context: zmq.Context[Socket] = zmq.Context()
        context.max_sockets = size * FILES_EACH
        self._members = [
            _Member(f"dummy-{number}", AgentLink(address, keys, context), trial_seconds)
            for number in range(size)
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


class Figure(NamedTuple):
    found: str
    target: str
    met: bool


def overhead(directory: Path, agents: int) -> Figure:
    """Trials take no time, so a round's whole length is overhead."""
    address, run, keys = free_address(), directory / "run", directory / "keys"
    make_keys(keys)
    with (
        _start("learner", dir=run, bind=address, keys=keys, population=agents, **BRISK) as learner,
        closing(DummyAgents(agents, address, AgentKeys.load(keys))) as dummies,
    ):
        dummies.play_until(lambda: learner.count("agent_joined") >= agents)
        gc.freeze()  # or all the agents would stand still together while their heap is searched
        first = learner.count("round_done") + 2  # the first to start with everyone there
        dummies.play_until(lambda: learner.count("round_done") >= first + TIMED_ROUNDS)
        lost = learner.count("agent_lost")
    seconds = _round_seconds(run, first)[:TIMED_ROUNDS]
    return Figure(
        f"{agents} encrypted connections, {lost} lost; a round of {agents} trials has an overhead "
        f"of {statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s in {len(seconds)}",
        f"under {MAX_OVERHEAD_SECONDS:.0f} s",
        max(seconds) < MAX_OVERHEAD_SECONDS and not lost,
    )


def scaling(directory: Path, speed: float) -> Figure:
    """Real agents play the same default round, the second of a run."""
    seconds = []
    for count in (1, 4):
        address, run = free_address(), directory / f"run-{count}"
        with ExitStack() as stack:
            learner = _start("learner", dir=run, bind=address, interval=1, play_seconds=0)
            stack.enter_context(learner)
            for _ in range(count):
                stack.enter_context(_start("agent", connect=address, arenas=1, speed=speed))
            learner.wait_for("round_started", 3, math.inf)  # by when the second is on disk
        seconds.append(_round_seconds(run, 2)[0])
    one, four = seconds
    return Figure(
        f"with one arena each at speed {speed:g}, a round takes 1 agent {one:.1f} s "
        f"and 4 agents {four:.1f} s, which is {four / one:.3f} of the time",
        f"at most {MAX_TIME_SHARE}",
        four / one <= MAX_TIME_SHARE,
    )


def memory(directory: Path, rounds: int, preset: str) -> Figure:
    """Of a real learner and a real agent, after the first tenth of the rounds and after all."""
    address, first = free_address(), max(1, rounds // 10)
    with (
        _start("learner", dir=directory, bind=address, preset=preset, **BRISK) as learner,
        _start("agent", connect=address, arenas=64, speed=1000) as agent,
    ):
        sizes, processes = [], (psutil.Process(learner.pid), psutil.Process(agent.pid))
        for round_ in (first, rounds):
            while learner.count("round_done") < round_:
                agent.count("failed")  # raises if it has
                time.sleep(0.02)
            sizes.append([process.memory_info().rss / 1e6 for process in processes])
        learner.stop()  # which moves the last rounds from SQLite's log into the file
    of_learner, of_agent = zip(*sizes, strict=True)
    with History.of(directory) as history:
        a_round = (directory / DATABASE).stat().st_size / len(history.rounds())
    return Figure(
        f"from round {first} to round {rounds}, the learner goes from {of_learner[0]:.1f} to "
        f"{of_learner[1]:.1f} MB and an agent from {of_agent[0]:.1f} to {of_agent[1]:.1f} MB; "
        f"a round takes {a_round / 1e3:.0f} kB of disk, "
        f"so a week takes {ROUNDS_A_WEEK * a_round / 1e6:.0f} MB",
        f"growth under {MAX_GROWTH:.0%}, and a week under {MAX_WEEK_BYTES / 1e9:.0f} GB",
        all(late < (1 + MAX_GROWTH) * early for early, late in (of_learner, of_agent))
        and ROUNDS_A_WEEK * a_round < MAX_WEEK_BYTES,
    )


def kills(directory: Path, count: int, preset: str) -> Figure:
    """SIGKILL the learner at a random moment of its work, and look for each acknowledged trial."""
    address, rng = free_address(), random.Random(0)
    lost: set[TrialKey] = set()
    checked = amid_results = between_rounds = 0
    with closing(DummyAgents(8, address)) as dummies:
        for _ in range(count):
            with _start("learner", dir=directory, bind=address, preset=preset, **BRISK) as learner:
                amid_results += _kill_at_work(dummies, learner, rng.uniform(0, KILL_WITHIN_SECONDS))
            with History.of(directory) as history:
                # At once, because the next learner would have a lost trial played again.
                lost |= _missing(history, dict(islice(dummies.acknowledged.items(), checked, None)))
                last = history.rounds()[-1]
                between_rounds += history.trials_ended(last.number) == last.size
            checked = len(dummies.acknowledged)
    with History.of(directory) as history:
        lost |= _missing(history, dummies.acknowledged)
    return Figure(
        f"{count:,} kills of the learner lost {len(lost)} of {checked:,} acknowledged trials; "
        f"{amid_results} came between a result and its receipt, "
        f"and {between_rounds} between a round's last result and the next round",
        "none lost",
        not lost,
    )


def _start(command: str, **settings: object) -> Command:
    return Command(command, *(f"--set={key}={value}" for key, value in settings.items()))


def _kill_at_work(dummies: DummyAgents, learner: Command, seconds: float) -> bool:
    """So long after its first receipt. Says whether it had been sent a result that got none."""
    sent: set[TrialKey] = set()

    def kill() -> None:
        sent.update(dummies.awaiting_receipts)
        learner.kill()

    dummies.play_until(lambda: learner.count("learner_started"))
    before = len(dummies.acknowledged)
    dummies.play_until(lambda: learner.count("agent_joined") and len(dummies.acknowledged) > before)
    threading.Timer(seconds, kill).start()  # so that the dummies' pace does not pick the moment
    dummies.play_until(lambda: not learner.alive)
    if learner.finish() != -signal.SIGKILL:
        learner.count("failed")  # raises, with the end of its log
    dummies.serve()  # its last receipts
    return bool(sent & dummies.awaiting_receipts)


def _round_seconds(run: Path, first: int) -> list[float]:
    with History.of(run) as history:
        rounds = history.rounds()[first - 1 :]
    return [round_.finished - round_.started for round_ in rounds if round_.finished]


def _missing(history: History, fitness: dict[TrialKey, float]) -> set[TrialKey]:
    kept = {
        TrialKey(round=round_, trial=number): trial.fitness
        for round_ in {key.round for key in fitness}
        for number, trial in history.live_trials(round_).items()
    }
    return {key for key in fitness if kept.get(key) != fitness[key]}
