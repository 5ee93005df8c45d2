"""The methods that a study compares, and its live side: agents with no clock and no sockets.

Each method picks its champion only from what it saw. Under `champion = contest`, one with no live
side holds the same contests as the others, with its own simulator in the place of the live arena.

The setting `minutes` gives every method equal CPU time. The study's generations then stand for
equal shares of it, and a method evolves as many true generations as fit in each. Only learning
counts: evolving, fitting and choosing a champion. Live trials, measuring and compiling do not.
With `cores`, the minutes are of game time, which passes as the learner uses its CPU.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from agent.agent import OBSERVED_SECONDS
from agent.meter import Meter
from learner.adapting import AdaptiveRun
from learner.beliefs import Belief, Company, Estimator, Evidence, Stretch
from learner.fleet.open_round import MAX_VETOES
from learner.groups import BeliefNews, FlightNews, Presence
from learner.methods.biases import uncorrected
from learner.optimisers.pg import PolicyGradient
from learner.plan import Purpose
from learner.rounds import Failure, FailureLog, LiveTrial, Round, RoundOutcome, make_round
from learner.simulator import Mixture, Model, Seeds, Simulator, in_brief, score_in_groups
from palpilot.jobs.pool import cpu_seconds
from palpilot.settings import Settings, flatten, merge
from palpilot.settings.files import named_files
from palpilot.studies.definition import NO_LIVE_TRIALS, Case, MethodName
from palpilot.studies.records import RoundRecord
from palpilot.tasks.base import Task, biasing_for, genome_for, load_task, new_run, optimiser_for
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome
from protocol.plumbing.errors import InputError

FLIGHT_SECONDS = 30  # of its champion, that an agent reports to `adaptive` before each round
WARMING_TRIALS = 64  # enough to meet each alternative of a simulator that draws among several
_POLLS = 4  # for each stretch; an arena that is a second behind its clock skips frames


class LiveSide:
    """Call `enter` with a round, or on game time a second, to get its conditions."""

    def __init__(self, case: Case, threads: int) -> None:
        self.tasks = {name: load_task(settings) for name, settings in case.agents.items()}
        self._case, self._threads = case, threads
        self._changes = {0 if case.measuring.cores else 1, *case.settings.stages}
        self.stage = -1  # the round, or the second, in which the present conditions began
        self._agents: dict[str, Simulator] = {}
        self._failures = FailureLog()
        self.enter(min(self._changes))

    def enter(self, round_: int) -> None:
        stage = max(start for start in self._changes if start <= round_)
        if stage != self.stage:
            self.stage = stage
            for name, task in self.tasks.items():
                self._agents[name] = task.unpaced_live(self._threads, stage, self._failures)

    def oracles(self) -> list[Simulator]:
        return [task.oracle(self._threads, self.stage) for task in self.tasks.values()]

    def conditions(self) -> dict[str, Model]:
        """All that has been set for each agent by now, as a model for the learner's simulator."""
        stages = sorted(self._case.settings.stages.items())
        changes = [tree for start, tree in stages if start <= self.stage]
        return {
            name: {"senses": "client"} | flatten(merge(settings.live, *changes))
            for name, settings in self._case.agents.items()
        }

    def play(
        self,
        round_: Round,
        genome: Genome,
        biasing: Biasing,
        players: Collection[str] | None = None,
    ) -> RoundOutcome:
        agents = {name: self._agents[name] for name in players or self._agents}
        self._failures.is_measuring = False
        outcome = play_round(agents, round_, genome, biasing, self._failures.set_aside)
        is_hopeless = len(round_.seeds) > 1 or len(self._failures.set_aside) > MAX_VETOES
        if outcome.failed.all() and is_hopeless:
            cause = self._failures.last_cause
            raise InputError(f"every live trial of a round failed, the last because {cause}")
        return outcome

    def measure(self, values: Values, seeds: Seeds) -> dict[str, float]:
        """The mean of each measure over one game a row, with every agent given equal weight.

        Games that failed are left out, and their share is the measure `failed`.
        """
        players = np.arange(len(seeds)) % len(self.tasks)
        games: list[tuple[Simulator, Model]] = [(agent, {}) for agent in self._agents.values()]
        self._failures.is_measuring = True
        measures = score_in_groups(games, players, values, seeds)
        played, weights = np.isfinite(measures["fitness"]), 1 / np.bincount(players)[players]
        if not played.any():
            raise InputError(
                "every game that measures a pilot failed, the last because "
                f"{self._failures.last_cause}. For a study to go on past such a pilot, "
                "live_trial must give it a fitness"
            )
        means = {
            name: float(np.average(column[played], weights=weights[played]))
            for name, column in measures.items()
        }
        if not played.all():
            means["failed"] = float(np.average(~played, weights=weights))
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}


def play_round(
    agents: Mapping[str, Simulator],
    round_: Round,
    genome: Genome,
    biasing: Biasing,
    causes: Mapping[bytes, Failure] = {},
) -> RoundOutcome:
    """The round's trials, dealt in its random order to each agent in turn."""
    names = list(agents)
    games: list[tuple[Simulator, Model]] = [(agent, {}) for agent in agents.values()]
    players = np.argsort(round_.order) % len(names)
    values = genome.decode(round_.chromosomes)
    measures = score_in_groups(games, players, values, round_.seeds)
    endings: list[LiveTrial | Failure] = []
    for trial, player in enumerate(players):
        row = {name: float(column[trial]) for name, column in measures.items()}
        if not math.isfinite(fitness := row.pop("fitness")):
            failure = causes.get(values[trial].tobytes(), Failure(""))
            endings.append(replace(failure, agent=names[player]))
            continue
        bias = biasing.between(fitness, float(round_.sim_fitness[trial]))
        finite = {name: value for name, value in row.items() if math.isfinite(value)}
        endings.append(LiveTrial(names[player], fitness, bias, finite))
    return RoundOutcome(round_, endings)


class Flights:
    """Agents that fly their champions on game time, with a made-up clock and no sockets.

    They have an agent's own arenas and meter, so `adaptive` is told what a live learner would be.
    """

    def __init__(self, tasks: Mapping[str, Task], seed: int) -> None:
        self.seconds = 0.0
        self._agents = {name: (task.arenas(1), Meter()) for name, task in tasks.items()}
        for place, (arenas, _) in enumerate(self._agents.values()):
            arenas.rng = np.random.default_rng([seed, place])
            arenas.poll(0.0)

    def fly(self, run: AdaptiveRun, stage: int, until: float) -> Iterator[list[Stretch]]:
        """Every agent's next stretch, each time that one is due. The champions may then change."""
        while self.seconds + OBSERVED_SECONDS <= until:
            stretches = [self._stretch(run, agent, stage) for agent in self._agents]
            self.seconds += OBSERVED_SECONDS
            yield stretches

    def close(self) -> None:
        for arenas, _ in self._agents.values():
            arenas.close()

    def _stretch(self, run: AdaptiveRun, agent: str, stage: int) -> Stretch:
        (arenas, meter), champion = self._agents[agent], run.champion_of(run.group_of(agent))
        arenas.fly(None if champion is None else run.genome.decode(champion), stage)
        for poll in range(1, _POLLS + 1):
            arenas.poll(self.seconds + OBSERVED_SECONDS * poll / _POLLS)
        meter.credit(None if champion is None else run.id_of(champion), arenas.totals, 1)
        return Stretch(agent, *arenas.observe(), meter.take_flight())


class Told:
    """An estimator that needs no evidence. It is told each agent's conditions as they change."""

    watches = True

    def __init__(self, estimator: Estimator) -> None:
        self.worth = estimator.worth
        self.truths: Mapping[str, Model] = {}  # by agent

    def revise(
        self, belief: Belief, evidence: Evidence, company: Company, rng: np.random.Generator
    ) -> Belief | None:
        assert isinstance(evidence[0], Stretch)
        truth = self.truths[evidence[0].agent]
        changes = belief.changes + (bool(belief.grounds) and truth != belief.model)
        return replace(belief, model=truth, grounds="told", changes=changes)


class _CpuBudget:
    """With no `minutes`, it only keeps count."""

    def __init__(self, settings: Settings, cores: float) -> None:
        self.used = 0.0
        self.share = 60 * cores * (settings.minutes or 0) / settings.generations  # a generation's
        # Only a user's file runs in other processes, which are slow to add up.
        has_workers = settings.minutes and named_files(settings.given())
        self._clock = cpu_seconds if has_workers else time.process_time

    @contextmanager
    def running(self) -> Iterator[None]:
        started = self._clock()
        yield
        self.used += self._clock() - started


class MethodRunner(ABC):
    """One method's way through the generations."""

    genome: Genome
    population: Chromosomes
    champion: Chromosomes

    def __init__(self) -> None:
        self.live_trials = 0
        self.rounds: list[RoundRecord] = []
        self.simulated: dict[str, float] = {}  # what its own simulator made of the population
        self.effort: dict[str, float] = {}  # under a CPU budget: what it used, and how far it got

    @abstractmethod
    def advance(self, generation: int) -> None:
        """Reach this generation, the next one, and play the round that falls on it."""

    def champion_of(self, agent: str) -> Chromosomes:
        return self.champion

    def close(self) -> None:  # noqa: B027
        """End any processes of its own."""


class Learning(MethodRunner):
    """The learner of a live run. With no `live` side, it has only its simulator."""

    def __init__(self, case: Case, task: Task, simulator: Simulator, live: LiveSide | None) -> None:
        super().__init__()
        settings, self._biasing = case.settings, biasing_for(task)
        self._case, self._simulator, self._live = case, simulator, live
        self._has_rounds = bool(live or settings.champion == "contest" or settings.league)
        self._has_rounds &= not (live and settings.chooses_trials)
        # The case says when a round is due, since under a CPU budget the run's count cannot.
        changes = {"generations": 0, "round_size": settings.round_trials}
        endless = settings.model_copy(update=changes)
        self._run = new_run(endless, task, simulator, None if live else uncorrected)
        self.genome = self._run.genome
        self._budget = _CpuBudget(settings, case.measuring.cores or 1)
        if settings.minutes:  # play whatever may have to be compiled, such as each opponent
            seeds = np.random.default_rng(0).integers(2**63, size=WARMING_TRIALS)
            simulator.score(np.tile(task.genes.defaults, (len(seeds), 1)), seeds, {})
        self._out: tuple[int, RoundOutcome] | None = None  # with the generation at which it is back
        self._best = -math.inf
        self._round_seconds = 0.0  # that the last one took to conclude

    def advance(self, generation: int) -> None:
        case = self._case
        is_due = self._has_rounds and case.has_round(generation)
        opens_round = is_due and self._run.can_afford_a_round
        if self._run.latest is None or opens_round or not case.settings.minutes:
            self._evolve()
        # What the last round will cost is held back from the generations before it.
        reserve = self._round_seconds if generation <= case.compared_at else 0
        while self._budget.used + reserve < generation * self._budget.share:
            self._evolve()
        if opens_round:
            back_at = case.round_back_at(generation) if self._live else generation
            self._out = back_at, self._play_round()
        if self._out and self._out[0] == generation:
            self._conclude(self._out[1], generation)
        self.champion = self._champion(generation)
        if case.settings.minutes:
            reached = self._run.generation.number
            self.effort |= {"learning_seconds": self._budget.used, "generations_evolved": reached}

    def _champion(self, generation: int) -> Chromosomes:
        if (champion := self._run.champion) is None:
            raise InputError("there is no champion: the live trial of every candidate has failed")
        return champion

    def _evolve(self) -> None:
        with self._budget.running():
            latest = self._run.evolve()
        self.population = latest.chromosomes
        self._best = max(self._best, float(latest.fitness.max()))
        self.simulated = {"sim_fitness": float(latest.fitness.mean()), "best_sim_yet": self._best}

    def _play_round(self) -> RoundOutcome:
        with self._budget.running():
            round_ = self._run.open_round()
            if not self._live:
                return play_round({"": self._simulator}, round_, self.genome, self._biasing)
        return self._live.play(round_, self.genome, self._biasing)

    def _conclude(self, played: RoundOutcome, generation: int) -> None:
        before = self._budget.used
        with self._budget.running():
            update = self._run.conclude(played)
        assert update is not None  # only a closing round has none
        self._out, self._round_seconds = None, self._budget.used - before
        if not self._live:
            return
        vetoes = sum(isinstance(ending, Failure) and ending.vetoed for ending in played.endings)
        self._run.tries = self.live_trials = self.live_trials + len(played.endings) - vetoes
        if played.failed.all():
            return
        self.rounds.append(
            RoundRecord(
                round=played.round.number,
                generation=generation,
                sim_mean=float(played.round.sim_fitness.mean()),
                live_mean=float(played.results.fitness.mean()),
                bias_quartiles=np.quantile(update.biases, [0.25, 0.5, 0.75]).tolist(),
                model=in_brief(update.model),
                notes=dict(update.notes),
                cpu_seconds=self._round_seconds,
                failures=[ending.cause for ending in played.endings if isinstance(ending, Failure)],
            )
        )


class Adapting(Learning):
    """`adaptive`, whose agents fly their champions before each round, or on game time always."""

    _run: AdaptiveRun
    _live: LiveSide

    def __init__(self, case: Case, task: Task, live: LiveSide, threads: int, told: bool) -> None:
        super().__init__(case.changed({"method": "adaptive"}), task, task.simulator(threads), live)
        self._told = Told(self._run.estimator) if told else None
        self._run.estimator = self._told or self._run.estimator
        watched = live.tasks if self._run.estimator.watches else {}
        self._flights = Flights(watched, case.settings.seed)
        self._run.attend(dict.fromkeys(live.tasks, Presence(1, not case.measuring.cores)))
        self._until = 0.0  # the second at which the present share of game time ends
        if case.measuring.cores:
            self.effort = {"changes_noticed": 0, "noticed_at": 0, "revised_at": 0, "withdrawals": 0}

    def advance(self, generation: int) -> None:
        self._until = self._case.seconds_at(generation) if self._case.measuring.cores else 0.0
        if self._told:
            self._told.truths = self._live.conditions()
            if self._run.latest is None:
                super()._evolve()
            self._observe([Stretch(agent, b"") for agent in self._live.tasks])
        super().advance(generation)
        self._fly(self._until)

    def champion_of(self, agent: str) -> Chromosomes:
        own = self._run.champion_of(self._run.group_of(agent))
        return self.champion if own is None else own

    def close(self) -> None:
        self._flights.close()

    def _evolve(self) -> None:
        super()._evolve()
        if cores := self._case.measuring.cores:
            self._fly(min(self._budget.used / cores, self._until))

    def _play_round(self) -> RoundOutcome:
        self._fly(self._flights.seconds + FLIGHT_SECONDS)
        return super()._play_round()

    def _fly(self, until: float) -> None:
        for stretches in self._flights.fly(self._run, self._live.stage, until):
            self._observe(stretches)

    def _observe(self, stretches: list[Stretch]) -> None:
        seconds = self._flights.seconds
        with self._budget.running():
            self._run.observe(stretches, int(seconds))
        told, self._run.news = self._run.news, []
        for news in told if self._case.measuring.cores else ():
            if isinstance(news, BeliefNews):
                self.effort["revised_at"] = seconds
                self.effort["changes_noticed"] += news.changed
                self.effort |= {"noticed_at": seconds} if news.changed else {}
            self.effort["withdrawals"] += isinstance(news, FlightNews) and news.withdrawn


class Sparing(Adapting):
    """`adaptive` under `live_trials`. It plays them all at the generation that is compared."""

    def _champion(self, generation: int) -> Chromosomes:
        run = self._run
        if generation < self._case.compared_at:
            return np.array(run.generation.chromosomes[run.generation.fitness.argmax()])
        while run.trials_left:
            self._live.enter(run.tries + 1)
            played = self._live.play(run.open_round(), self.genome, self._biasing, run.players())
            self._conclude(played, generation)
        return super()._champion(generation)


class Oracle(Learning):
    """Its simulator is told the live conditions, and follows their changes."""

    def __init__(self, case: Case, task: Task, live: LiveSide) -> None:
        self._told, self._stage, self._truth = live, live.stage, Mixture(live.oracles())
        super().__init__(case, task, self._truth, None)

    def advance(self, generation: int) -> None:
        if self._stage != self._told.stage:
            self._stage, self._truth.members = self._told.stage, self._told.oracles()
        super().advance(generation)


class LiveOnly(MethodRunner):
    """The optimiser with no simulator. It gets through one generation in each round."""

    def __init__(self, case: Case, task: Task, live: LiveSide) -> None:
        super().__init__()
        self._case, self._live, self._biasing = case, live, biasing_for(task)
        self.genome = genome_for(case.settings, task)
        if isinstance(optimiser := optimiser_for(case.settings, task), PolicyGradient):
            raise InputError("setting optimiser: pg needs a simulator, and live-only has none")
        self._optimiser = optimiser
        self._rounds_done = 0
        self.population = self._ask()
        self.champion = self.population[0]  # having seen nothing, any is as good

    def advance(self, generation: int) -> None:
        spare = (self._case.settings.live_trials or math.inf) - self.live_trials
        if not self._case.has_round(generation) or spare < len(self.population):
            return
        if self._rounds_done:
            self.population = self._ask()
        self._rounds_done += 1
        fitness = np.zeros(len(self.population))
        plan, unknown = self._case.settings, fitness.copy()
        round_ = make_round(plan, self._rounds_done, generation, self.population, unknown)
        played = self._live.play(round_, self.genome, self._biasing)
        live = played.results.fitness
        fitness[~played.failed] = live - (live.min() if self._biasing is Biasing.DIFFERENCE else 0)
        self.champion = played.results.round.chromosomes[live.argmax()]
        self._optimiser.tell(fitness)
        self.live_trials += len(fitness)

    def _ask(self) -> Chromosomes:
        rng = self._case.settings.rng(Purpose.BREEDING, self._rounds_done + 1)
        return self._optimiser.ask(rng).chromosomes


def begin(method: MethodName, case: Case, task: Task, live: LiveSide, threads: int) -> MethodRunner:
    """`case` is the method's own form of it, with the run's seed."""
    if method == "adaptive" and case.settings.task and case.settings.live_trials:
        return Sparing(case, task, live, threads, told=False)
    if method == "adaptive" or (method == "oracle" and case.measuring.cores):
        return Adapting(case, task, live, threads, told=method == "oracle")
    if method == "oracle":
        return Oracle(case, task, live)
    if method == "live-only":
        return LiveOnly(case, task, live)
    if method in NO_LIVE_TRIALS:
        return Learning(case, task, task.simulator(threads), None)
    return Learning(case.changed({"method": method}), task, task.simulator(threads), live)
