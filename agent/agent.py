"""An agent without its sockets: a message and the time go in, messages come out."""

from collections.abc import Iterator

import structlog

from agent.arenas import Arenas, Ended, Totals, Trial
from agent.meter import Meter
from arena.errors import InputError
from arena.genes import Bits
from protocol.messages import (
    HEARTBEAT_SECONDS,
    MAX_RESULTS,
    SILENCE_SECONDS,
    Job,
    Orders,
    Population,
    Receipt,
    Refusal,
    Result,
    Results,
    Status,
    ToAgent,
    ToLearner,
    TrialKey,
    Welcome,
    unpack_bits,
)
from protocol.throttle import Throttle

KNOCK_SECONDS = 0.2  # between statuses until a learner first answers

log = structlog.get_logger()


class Agent:
    """When `job` is set and `arenas` is not, the shell opens arenas for it and calls `equip`."""

    def __init__(self, name: str, arena_count: int, fingerprint: str = "") -> None:
        self.job: Job | None = None
        self.arenas: Arenas | None = None
        self.heard_at: float | None = None
        self._name, self._arena_count, self._fingerprint = name, arena_count, fingerprint
        self._warnings = Throttle()
        self._last_status: Status | None = None
        self._statuses_sent = 0
        self._beat_at = -float("inf")
        self._learner_is_away = False
        self._forget_run()

    def _forget_run(self) -> None:
        if self.arenas:
            self.arenas.close()
        self.arenas = None
        self._meter = Meter()
        self._orders: Orders | None = None
        self._population: tuple[Population, Bits] | None = None
        self._playing: dict[TrialKey, float] = {}  # with the simulated fitness of each
        self._unacknowledged: dict[TrialKey, Result] = {}
        self._flying: tuple[str, int] | None = None  # the champion's id, and rounds done
        self._rest_until = 0.0  # in game time
        self._changed = True

    def equip(self, arenas: Arenas) -> None:
        self.arenas, self._changed = arenas, True

    def receive(self, message: ToAgent, now: float) -> None:
        self.heard_at = now
        match message:
            case Refusal():
                raise InputError(f"the learner refused this agent: {message.reason}")
            case Welcome():
                self._join(message.job)
            case _ if self.job is None or message.run != self.job.run:
                pass
            case Receipt():
                for key in message.keys:
                    self._unacknowledged.pop(key, None)
            case Population():
                self._hold(message, self.job, now)
            case Orders():
                self._obey(message, self.job, now)

    def tick(self, now: float) -> list[ToLearner]:
        fresh: list[Result] = []
        if self.arenas and self.job:
            for ended in self.arenas.poll(now):
                fresh += self._score(ended, self.job)
            if self._changed and self._orders:
                self._carry_out(self._orders, self.arenas, self.job)
            self._meter.read(self.arenas.totals, now)
        self._notice_absence(now)
        beat = now - self._beat_at >= (
            KNOCK_SECONDS if self.heard_at is None else HEARTBEAT_SECONDS
        )
        if beat:
            self._beat_at = now
        results = list(self._unacknowledged.values()) if beat else fresh
        return [*self._reports(results), *self._status(beat)]

    def _join(self, job: Job) -> None:
        if self.job is None or job.run != self.job.run:
            self._forget_run()
            log.info("run_joined", run=job.run, pilot=job.pilot)
        self.job = job

    def _hold(self, population: Population, job: Job, now: float) -> None:
        if self._population and population.round <= self._population[0].round:
            return
        size = len(population.seeds)
        if len(population.sim_fitness) != size or len(population.chromosomes) != size * _bytes(job):
            self._warnings.warn(now, "message_refused", reason="the population's sizes disagree")
            return
        self._population = population, unpack_bits(population.chromosomes, job.bits)
        self._changed = True

    def _obey(self, orders: Orders, job: Job, now: float) -> None:
        if orders.champion and len(orders.champion.chromosome) != _bytes(job):
            self._warnings.warn(now, "message_refused", reason="the champion's size is wrong")
        elif self._orders is None or orders.sequence > self._orders.sequence:
            if self._orders and orders.rounds_done > self._orders.rounds_done and self.arenas:
                self._rest_until = self.arenas.totals.game_seconds + job.play_seconds
            self._orders, self._changed = orders, True

    def _carry_out(self, orders: Orders, arenas: Arenas, job: Job) -> None:
        """Make the arenas play just what the orders list."""
        round_ = orders.rounds_done + 1
        wanted = [TrialKey(round=round_, trial=trial) for trial in orders.trials]
        for key in self._playing.keys() - set(wanted):
            arenas.cancel(key)
            del self._playing[key]
        if orders.champion and self._flying != (orders.champion.id, orders.rounds_done):
            if not self._flying or self._flying[0] != orders.champion.id:
                log.info(
                    "champion_changed", champion=orders.champion.id, round=orders.champion.round
                )
            self._flying = orders.champion.id, orders.rounds_done
            arenas.fly(unpack_bits(orders.champion.chromosome, job.bits)[0], round_)
        self._changed = False
        if self._population is None or self._population[0].round != round_:
            return
        population, chromosomes = self._population
        for key in wanted:
            if key in self._playing or key in self._unacknowledged or key.trial >= len(chromosomes):
                continue
            if not arenas.free:
                self._changed = True
                return
            arenas.start(Trial(key, chromosomes[key.trial], population.seeds[key.trial]))
            self._playing[key] = population.sim_fitness[key.trial]

    def _score(self, ended: Ended, job: Job) -> Iterator[Result]:
        simulated = self._playing.pop(ended.key)
        if ended.measures is None:
            return  # the next orders still list it, so it is played again
        measures = dict(ended.measures)
        fitness = measures.pop("fitness")
        bias = job.biasing.between(fitness, simulated)
        result = Result(key=ended.key, fitness=fitness, bias=bias, measures=measures)
        self._unacknowledged[ended.key] = result
        yield result

    def _reports(self, results: list[Result]) -> Iterator[Results]:
        for first in range(0, len(results), MAX_RESULTS):
            batch = tuple(results[first : first + MAX_RESULTS])
            yield Results(run=self.job.run if self.job else "", results=batch)

    def _status(self, beat: bool) -> Iterator[Status]:
        """On each heartbeat, and at once when the learner would act on the news."""
        run = self.job.run if self.job else ""
        population = self._population[0].round if self._population else 0
        ready_for = 0
        if self.arenas and self._orders:
            rested = self.arenas.totals.game_seconds >= self._rest_until
            ready_for = self._orders.rounds_done + rested
        last = self._last_status
        if beat or not last or (last.run, last.ready_for) != (run, ready_for):
            self._statuses_sent += 1
            self._last_status = Status(
                sequence=self._statuses_sent,
                name=self._name,
                arenas=self._arena_count,
                fingerprint=self._fingerprint,
                run=run,
                population=population,
                ready_for=ready_for,
                trial_seconds=self.arenas.trial_seconds if self.arenas else 0.0,
                stats=self._meter.stats(self.arenas.totals if self.arenas else Totals()),
            )
            yield self._last_status

    def _notice_absence(self, now: float) -> None:
        away = self.heard_at is not None and now - self.heard_at > SILENCE_SECONDS
        if away != self._learner_is_away:
            self._learner_is_away = away
            if away:
                log.warning("learner_away", results_held=len(self._unacknowledged))
            else:
                log.info("learner_back")


def _bytes(job: Job) -> int:
    return -(-job.bits // 8)
