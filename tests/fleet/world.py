"""A real learner, store and agents, on a made-up clock and network, with a toy game."""

import itertools
import sqlite3
from contextlib import closing

import numpy as np

from agent.agent import Agent
from learner.fleet.membership import MAX_AGENTS
from learner.optimisers.cma import CmaEs
from learner.optimisers.es import EvolutionStrategy
from learner.optimisers.ga import GeneticAlgorithm
from learner.plan import Plan
from learner.run import Run
from learner.service.learner import Learner
from learner.simulator import Simulator
from learner.store.writer import Store
from palpilot.bench.soak import DummyArenas
from protocol.codec import TO_AGENT, TO_LEARNER, encode
from protocol.genes import GeneTable, bits
from protocol.genomes import genome_of
from protocol.messages import Flight, Job, Stats, Status

STEP = 0.25  # seconds
PLAN = {"population": 8, "interval": 2, "generations": 5, "closing_trials": 4, "sim_trials": 1}
JOB = Job(
    run="toy",
    pilot="toy",
    fingerprint="",
    bits=12,
    rules={},
    lowest_fitness=0,
    highest_fitness=100,
    play_seconds=0,
)


def genes_of(job):
    return GeneTable({"x": bits(1, count=job.bits // (32 if job.encoding == "real" else 1))})


class CountingOnes(Simulator):
    knobs = {}

    def score(self, values, seeds, model):
        return {"fitness": values.sum(axis=1) + seeds % 7 / 7}


def status(**changes):
    """Of an agent that is ready for the first round."""
    fields = {"sequence": 1, "name": "hand", "arenas": 1, "fingerprint": "", "run": JOB.run}
    fields |= {"start": 1, "population": (0, 0), "ready_for": 1, "trial_seconds": 1.0}
    return Status(**fields | {"stats": Stats(), "flight": Flight()} | changes)


def rows(directory, query):
    with closing(sqlite3.connect(directory / "run.sqlite")) as database:
        return database.execute(query).fetchall()


def course(directory):
    """All that a run decided, without who played what and when."""
    queries = (
        "SELECT * FROM generations",
        "SELECT number, generation, biases, champion, model, notes FROM rounds",
        "SELECT round, trial, fitness, sim_fitness, bias FROM trials ORDER BY 1, 2",
        "SELECT * FROM champions WHERE round > 0",
    )
    return [*(rows(directory, it) for it in queries), (directory / "champion.json").read_text()]


class Player:
    def __init__(self, id_, name, arenas, trial_seconds):
        self.id, self.agent = id_, Agent(name, arenas)
        self.arenas = DummyArenas(None, arenas, trial_seconds)
        self.inbox = []
        self.frozen = self.cut_off = self.compiling = False

    def step(self, now):
        for message in self.inbox:
            self.agent.receive(message, now)
        self.inbox.clear()
        if self.agent.job and not self.agent.arenas and not self.compiling:
            self.arenas.trials.clear()
            self.arenas.genes = genes_of(self.agent.job)
            self.agent.equip(self.arenas)
        return self.agent.tick(now)


class World:
    fits_closing = False  # as if the run was given no number of closing trials

    def __init__(self, directory, logs, job=JOB, most_agents=MAX_AGENTS, **plan):
        self.most_agents = most_agents
        self.directory, self.logs, self.job, self.plan = directory, logs, job, Plan(**PLAN | plan)
        if self.plan.optimiser != "ga":
            self.job = job.model_copy(update={"encoding": "real", "bits": 32 * job.bits})
        self.now, self.players, self.learner = 0.0, {}, None
        self.delays = lambda message: [0]  # of each copy that arrives
        self.learner_paused = self.learner_busy = False
        self.sent = []  # by the learner: (agent id, message)
        self._ids, self._in_transit = map(str, itertools.count()), []
        self.start_learner()

    def start_learner(self, change=None):
        self.kill_learner()
        self.run = self.new_run()
        self.store = Store(self.directory, self.run.genome)
        self.store._db.rows("PRAGMA synchronous = OFF")  # nothing here cuts the power
        settings = self.plan.model_dump(exclude={"closing_trials"} if self.fits_closing else None)
        self.learner = Learner(
            self.run,
            self.store,
            self.job,
            settings,
            lambda it: {"x": it.tolist()},
            change,
            self.most_agents,
        )
        self._work = None

    def new_run(self):
        plan, genes = self.plan, genes_of(self.job)
        genome = genome_of(genes, self.job.encoding)
        if plan.optimiser == "ga":
            optimiser = GeneticAlgorithm(genome, plan, None)
        else:
            kind = {"es": EvolutionStrategy, "cma": CmaEs}[plan.optimiser]
            optimiser = kind(np.full(len(genes.low), 0.5, np.float32), plan.population)
        return Run(plan, genome, optimiser, self.job.biasing, CountingOnes())

    def kill_learner(self):
        if self.learner:
            self.store.close()
            self.learner = None

    def add(self, name, arenas=2, trial_seconds=1.0):
        player = Player(next(self._ids), name, arenas, trial_seconds)
        self.players[player.id] = player
        return player

    def kill(self, player):
        del self.players[player.id]

    @property
    def fleet(self):
        return self.learner.fleet

    def tell(self, agent, message):
        """Hand the learner one message, and return its replies to the sender."""
        self.fleet.receive(agent, TO_LEARNER.decode(encode(message)), self.now)
        return [reply for to, reply in self.learner.tick(self.now) if to == agent]

    def events(self, name):
        return [event for event in self.logs if event["event"] == name]

    def kept(self):
        """The fitness of each trial that is committed, by (round, trial)."""
        kept = rows(self.directory, "SELECT round, trial, fitness FROM trials")
        return {(round_, trial): fitness for round_, trial, fitness in kept}

    def step(self):
        self.now += STEP
        for player in self.players.values():
            player.inbox += [it for _, it in self._arrivals(player.id) if not player.cut_off]
            if not player.frozen:
                for message in player.step(self.now):
                    if not player.cut_off:
                        self._post(player.id, "learner", TO_LEARNER, message)
        if not self.learner_paused:
            arrivals = self._arrivals("learner")
            if self.learner:
                self._step_learner(arrivals)

    def _step_learner(self, arrivals):
        for agent, message in arrivals:
            self.fleet.receive(agent, message, self.now)
        if self._work is None and not self.learner.done:
            self._work = self.learner.next_work(self.now)
        for agent, message in self.learner.tick(self.now):
            self.sent.append((agent, message))
            if agent in self.players:
                self._post("learner", agent, TO_AGENT, message)
        if self._work and not self.learner_busy:
            self._work()()
            self._work = None

    def _post(self, sender, receiver, decoder, message):
        for delay in self.delays(message):
            copy = decoder.decode(encode(message))
            self._in_transit.append((self.now + delay, sender, receiver, copy))

    def _arrivals(self, receiver):
        due, later = [], []
        for letter in self._in_transit:
            (due if letter[0] <= self.now and letter[2] == receiver else later).append(letter)
        self._in_transit = later
        return [(sender, message) for _, sender, _, message in due]

    def run_for(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.step()

    def run_until(self, condition, within=600):
        """Returns the seconds that it took."""
        began = self.now
        while not condition():
            assert self.now - began < within, f"it did not happen within {within} s"
            self.step()
        return self.now - began

    def finish(self):
        self.run_until(lambda: self.learner.done)
        self.learner.save(self.now, stopping=True)
        return course(self.directory)
