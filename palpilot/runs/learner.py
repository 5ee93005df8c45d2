"""Starting a learner on a new run or on the one in its directory: alone, or with agents here.

`open_learner` checks all that it can, and only then takes the directory and listens. `run_locally`
adds agents, each in a process of its own, whose logs join the learner's.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

import structlog
from joblib import cpu_count

from arena.bots.marks import Marks
from learner.fleet.membership import MAX_AGENTS
from learner.service.learner import Learner
from learner.service.relay import InvitingLink
from learner.store.database import write_error
from learner.store.reader import History
from learner.store.writer import Store
from palpilot.jobs.cluster import ClusterSimulator, joined, on_cores
from palpilot.logs import Event, Sink, configure_logs
from palpilot.process import BAD_INPUT, exit_after, stop_on_signals
from palpilot.runs.agent import play
from palpilot.runs.experiment import ResolvedRun
from palpilot.settings import Scope, Settings, validated
from palpilot.settings.files import names_a_bot
from palpilot.tasks.base import Task, genome_for, load_task, new_run, optimiser_for
from protocol.bundles import Bundle, fingerprint
from protocol.genomes import Genome
from protocol.messages import MAX_POPULATION_BYTES, Job
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import GRACE_SECONDS, Child, parent
from protocol.transport.keys import LearnerKeys
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate, allow_connections

RUNS = Path("runs")
DEFAULT_ARENAS = 32
POLL_SECONDS = 0.05
SPELL_SECONDS = 0.03  # of evolving, so that short generations share one hand-over between threads
STOP_SECONDS = 0.5

log = structlog.get_logger()


@dataclass(frozen=True)
class RunningLearner:
    """A learner that listens, and is ready to serve."""

    settings: Settings
    task: Task
    learner: Learner
    link: LearnerLink

    def serve(self, should_stop: Callable[[], bool]) -> None:
        """Until done or told to stop. Slow work has its own thread, so agents are answered."""
        learner, link = self.learner, self.link
        working: AsyncResult[Callable[[], None]] | None = None
        finished = True
        with ThreadPool(1) as worker:
            while not learner.done and not should_stop():
                for agent, message in link.receive(0 if working or finished else POLL_SECONDS):
                    learner.fleet.receive(agent, message, time.monotonic())
                if working is None and (work := learner.next_work(time.monotonic(), SPELL_SECONDS)):
                    working = worker.apply_async(work)
                for agent, reply in learner.tick(time.monotonic()):
                    link.send(agent, reply)
                finished = working is not None and _finish(working, POLL_SECONDS)
                if finished:
                    working = None
            if working:
                _finish(working, STOP_SECONDS)  # if not, it is done again after a resume
        learner.save(time.monotonic(), stopping=True)


def _finish(working: AsyncResult[Callable[[], None]], seconds: float) -> bool:
    working.wait(seconds)
    if done := working.ready():
        working.get()()
    return done


@contextmanager
def open_learner(resolved: ResolvedRun) -> Iterator[RunningLearner]:
    """The directory is touched only when all else is in order."""
    settings, directory = resolved.settings, resolved.directory
    threads = settings.threads or cpu_count()
    task = load_task(settings)
    checked = task.simulator(threads)
    if settings.method == "adaptive":  # it compiles, and agents should not be kept waiting
        task.estimator(checked)
    genome = genome_for(settings, task)
    earlier, has_evolved = None, False
    if history := History.read(directory):
        with history:
            earlier, has_evolved = history.job, history.generations_done > 0
    job = _job(settings, task, genome, earlier)
    if earlier and earlier.bits != job.bits:
        raise InputError(f"{task.name} has other genes than the run in {directory} evolved")
    optimiser = optimiser_for(settings, task, resuming=has_evolved)
    # Twice as many, since a connection that has died may stay open beside its successor.
    most_agents = min(MAX_AGENTS, allow_connections(2 * MAX_AGENTS))
    with ExitStack() as stack:
        gate = Gate(LearnerKeys.load(settings.keys) if settings.keys else None)
        stack.callback(gate.close)
        link = InvitingLink(gate, settings.bind)
        ray = stack.enter_context(joined(settings.ray)) if settings.ray else None
        try:
            store = stack.enter_context(closing(Store(directory, genome)))
            record, settings = resolved.keep()
            task = load_task(settings)  # from the copies, which no edit can reach
            if names_a_bot({"pilot": settings.pilot}):
                store.write_champion = Marks(Bundle.of(Path(settings.pilot))).write_champions
            simulator = on_cores(settings, task, threads)
            stack.callback(simulator.close)  # it may have processes
            if ray:
                simulator = ClusterSimulator(ray, simulator, record, directory)
            run = new_run(settings, task, simulator, optimiser=optimiser)
            learner = Learner(run, store, job, record, task.describe, resolved.change, most_agents)
            stack.enter_context(link.relaying(learner.fleet, directory, bool(settings.keys)))
            if settings.metrics:
                from learner.service.metrics import serve_metrics  # slow to import

                stack.enter_context(serve_metrics(settings.metrics, learner, link))
            log.info("learner_started", address=link.address, dir=str(directory), run=job.run)
            yield RunningLearner(settings, task, learner, link)
        except OSError as error:
            raise write_error(directory, error) from None


def new_directory() -> Path:
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]


def _job(settings: Settings, task: Task, genome: Genome, earlier: Job | None) -> Job:
    bits, trials = genome.bits, settings.round_size or settings.population
    if max(trials, settings.population, settings.closing_trials) * bits > 8 * MAX_POPULATION_BYTES:
        raise InputError(f"a population may take {MAX_POPULATION_BYTES} bytes; use a smaller one")
    return Job(
        run=earlier.run if earlier else uuid.uuid4().hex[:12],
        pilot=task.name,
        fingerprint=fingerprint(task.source) if task.source else "",
        encoding=genome.encoding,
        bits=bits,
        rules=task.rules,
        lowest_fitness=task.fitness_range[0],
        highest_fitness=task.fitness_range[1],
        watches=settings.method == "adaptive" and not settings.task,
        play_seconds=settings.play_seconds,
    )


class LocalAgent(Child):
    """Its log comes over the connection, so nothing that a task prints can be taken for it."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        super().__init__(f"{__name__}:be_an_agent", settings.model_dump(include=Scope.AGENT.keys))
        self._reason = ""
        self._relay = threading.Thread(target=self._relay_logs, args=(sink,), daemon=True)
        self._relay.start()

    def _relay_logs(self, sink: Sink) -> None:
        with suppress(EOFError, ConnectionError):
            while event := self.connection.recv():
                if event["event"] == "failed":
                    self._reason = event["reason"]
                    continue
                with suppress(Exception):  # an agent whose log is not read would stall
                    sink(event)

    def stop(self) -> None:
        super().stop()
        self._relay.join(GRACE_SECONDS)

    def failure(self) -> Exception:
        self.stop()
        if self.returncode == BAD_INPUT:
            return InputError(self._reason)
        ended = f"every agent has ended, the last with code {self.returncode}"
        return RunError(self._reason or ended)


def be_an_agent(settings: dict[str, object]) -> None:
    stop, one_at_a_time = stop_on_signals(), threading.Lock()

    def send(event: Event) -> None:
        with one_at_a_time, suppress(ConnectionError):
            parent().send(event)

    configure_logs("agent", send, agent=settings["name"])
    with exit_after(json_errors=True):
        play(validated(settings), stop.is_set)


def on_any_port(run: ResolvedRun) -> ResolvedRun:
    """Unless an address was asked for, so that runs on one machine never collide."""
    if "bind" in run.settings.model_fields_set:
        return run
    return replace(run, settings=run.settings.model_copy(update={"bind": "tcp://127.0.0.1:*"}))


def local_address(running: RunningLearner) -> str:
    return running.link.address.replace("0.0.0.0", "127.0.0.1")


def run_locally(
    run: ResolvedRun,
    sink: Sink,
    should_stop: Callable[[], bool],
    when_listening: Callable[[], None] = lambda: None,
) -> None:
    # A settings file names real servers only for `palpilot agent`.
    run = replace(run, settings=run.settings.model_copy(update={"xpilot": ()}))
    load_task(run.settings).check_live()
    with open_learner(on_any_port(run)) as running:
        settings, task = running.settings, running.task
        when_listening()
        shared = {"connect": local_address(running), "arenas": task.arena_count(DEFAULT_ARENAS)}
        names = [f"agent-{number + 1}" for number in range(settings.agents)]
        agents = [LocalAgent(settings.model_copy(update=shared | {"name": n}), sink) for n in names]

        def is_over() -> bool:
            alive = sum(agent.alive for agent in agents)
            # Or the first robot to start could use up the trials of all.
            running.learner.awaited = alive * settings.chooses_trials
            return should_stop() or not alive

        try:
            running.serve(is_over)
            if not running.learner.done and not should_stop():
                raise agents[-1].failure()
        finally:
            for agent in agents:
                agent.ask_to_stop()
            for agent in agents:
                agent.stop()
