"""An agent without its sockets: a message and the time go in, messages come out."""

from collections.abc import Iterable, Iterator, Sequence

import structlog
from pydantic import ValidationError

from agent.arenas.base import Arenas, Ended, Totals, Trial
from agent.meter import Meter
from protocol import messages
from protocol.genes import Values
from protocol.genomes import genome_of
from protocol.messages import Job, Orders, Population, TrialFailure, TrialKey, TrialResult
from protocol.plumbing.errors import InputError, explain, printable
from protocol.plumbing.throttle import Throttle

KNOCK_SECONDS = 0.2  # between statuses until a learner first answers
# Between two observations: seconds of the game, and the least of the clock.
OBSERVED_SECONDS, OBSERVATION_GAP = 2.0, 0.1

_Report = TrialResult | TrialFailure

log = structlog.get_logger()


class Agent:
    """When `job` is set and `arenas` is not, the shell opens arenas for it and calls `equip`."""

    def __init__(
        self,
        name: str,
        arena_count: int,
        fingerprint: str = "",
        times: Sequence[int] = (),
        counts_rounds: bool = False,
    ) -> None:
        """Its conditions change at these `times`, in seconds of its game, or else by round."""
        self._times, self._counts_rounds = times, counts_rounds
        self.job: Job | None = None
        self.arenas: Arenas | None = None
        self.heard_at: float | None = None
        self._name, self._arena_count, self._fingerprint = name, arena_count, fingerprint
        self._warnings = Throttle()
        self._last_status: messages.Status | None = None
        self._statuses_sent = self._observations_sent = self._learner_start = 0
        self._beat_at = -float("inf")
        self._learner_is_away = False
        self._forget_run()

    def _forget_run(self) -> None:
        if self.arenas:
            self.arenas.close()
        self.arenas = None
        self._meter = Meter()
        self.orders: Orders | None = None
        self._round = 0  # whose population it holds
        self._population: list[Population] = []  # each trial's part
        self._playing: dict[TrialKey, float] = {}  # the simulated fitness of each
        self._unacknowledged: dict[TrialKey, _Report] = {}
        self._flying: tuple[str, int] | None = None  # the champion's id, and the schedule's place
        self._time = 0  # the last of `times` that has passed
        self._observed_at = 0.0, -float("inf")  # in the game, and by the clock
        self._announced = 0, False  # a round whose trials it played, and whether it still does
        self._rest_until = 0.0  # in game time
        self._changed = True

    def equip(self, arenas: Arenas) -> None:
        assert self.job
        self.arenas, self._changed = arenas, True
        self._genome = genome_of(arenas.genes, self.job.encoding)

    def is_well(self, now: float) -> bool:
        """Whether it has arenas to fly in and hears a learner."""
        heard = self.heard_at is not None and now - self.heard_at <= messages.SILENCE_SECONDS
        return heard and self.arenas is not None

    def receive(self, message: messages.ToAgent, now: float) -> None:
        self.heard_at = now
        match message:
            case messages.Refusal():
                raise InputError(f"the learner refused this agent: {message.reason}")
            case messages.Welcome():
                same_run = self.job is not None and self.job.run == message.job.run
                rejoined = same_run and message.start != self._learner_start
                self._join(message.job)
                if rejoined and not self._learner_is_away:  # it restarted before it was missed
                    log.info("learner_back")
                self._learner_start = message.start
            case _ if self.job is None or message.run != self.job.run:
                pass
            case messages.Receipt():
                for key in message.keys:
                    self._unacknowledged.pop(key, None)
            case Population():
                self._hold(message, self.job, now)
            case Orders():
                self._obey(message, self.job, now)

    def tick(self, now: float) -> list[messages.ToLearner]:
        fresh: list[_Report] = []
        observations: list[messages.Observation] = []
        if self.arenas and self.job:
            champion = self._flying[0] if self._flying and not self._playing else None
            for ended in self.arenas.poll(now):
                simulated = self._playing.pop(ended.key)
                # One that broke off is still in the next orders, so it is played again.
                if ended.failure or ended.measures is not None:
                    fresh.append(_result(ended, simulated, self.job))
                    self._unacknowledged[ended.key] = fresh[-1]
            self._meter.credit(champion, self.arenas.totals, self._arena_count)
            observations += self._observe(self.arenas, self.job, now)
            if self._times:
                self._follow_schedule(self.arenas, self.job)
            if self._changed and self.orders:
                self._carry_out(self.orders, self.arenas, self.job)
            self._meter.read(self.arenas.totals, now)
        self._notice_absence(now)
        period = KNOCK_SECONDS if self.heard_at is None else messages.HEARTBEAT_SECONDS
        beat = now - self._beat_at >= period
        if beat:
            self._beat_at = now
        results = list(self._unacknowledged.values()) if beat else fresh
        return [*self._reports(results), *self._status(beat), *observations]

    def _observe(self, arenas: Arenas, job: Job, now: float) -> Iterator[messages.Observation]:
        played, (last_played, last_now) = arenas.totals.game_seconds, self._observed_at
        is_due = played - last_played >= OBSERVED_SECONDS and now - last_now >= OBSERVATION_GAP
        if job.watches and is_due and arenas.flies_champion:
            self._observed_at, (record, map_text) = (played, now), arenas.observe()
            self._observations_sent += 1
            yield messages.Observation(
                run=job.run,
                sequence=self._observations_sent,
                record=record,
                map=messages.map_id(map_text),
                map_text=map_text if self.orders and self.orders.wants_map else "",
                flight=self._meter.take_flight(),
            )

    def _follow_schedule(self, arenas: Arenas, job: Job) -> None:
        passed = max((at for at in self._times if at <= arenas.totals.game_seconds), default=0)
        if passed != self._time:
            self._time, self._changed = passed, True
            log.info("schedule_advanced", seconds=passed)
            if job.watches:  # they are played again
                self._cancel(list(self._playing), arenas)

    def _cancel(self, keys: Iterable[TrialKey], arenas: Arenas) -> None:
        for key in keys:
            arenas.cancel(key)
            del self._playing[key]

    def _join(self, job: Job) -> None:
        # A learner may resume with another `play_seconds`, or after an accepted change.
        may_differ = {"play_seconds": job.play_seconds}
        if self.job is None or job != self.job.model_copy(update=may_differ):
            self._forget_run()
            log.info("run_joined", run=job.run, pilot=job.pilot)
        self.job = job

    def _hold(self, part: Population, job: Job, now: float) -> None:
        size = len(part.seeds)
        if len(part.sim_fitness) != size or len(part.chromosomes) != size * job.chromosome_bytes:
            self._warnings.warn(now, "message_refused", reason="the population's sizes disagree")
            return
        if part.round > self._round:
            self._round, self._population = part.round, []
        if (part.round, part.first) == (self._round, len(self._population)):
            self._population += [part] * size
            self._changed = True

    def _obey(self, orders: Orders, job: Job, now: float) -> None:
        if orders.champion and len(orders.champion.chromosome) != job.chromosome_bytes:
            self._warnings.warn(now, "message_refused", reason="the champion's size is wrong")
        elif self.orders is None or orders.sequence > self.orders.sequence:
            if self.orders and orders.rounds_done < self.orders.rounds_done:
                self._forget_run()  # it was restored from a copy, and may take another course
            if self.orders and orders.rounds_done > self.orders.rounds_done and self.arenas:
                self._rest_until = self.arenas.totals.game_seconds + job.play_seconds
            self.orders, self._changed = orders, True

    def _carry_out(self, orders: Orders, arenas: Arenas, job: Job) -> None:
        """Make the arenas play just what the orders list."""
        round_ = orders.rounds_done + 1
        stage = self._time if self._times else round_ - orders.rounds_unjudged
        wanted = [TrialKey(round=round_, trial=trial) for trial in orders.trials]
        self._cancel(self._playing.keys() - wanted, arenas)
        self._fly(orders, stage, arenas, job)
        self._changed = False
        self._announce(orders, arenas)
        held = len(self._population) if self._round == round_ and not orders.paused else 0
        for key in wanted:
            if key in self._playing or key in self._unacknowledged or key.trial >= held:
                continue
            if not arenas.free:
                self._changed = True
                return
            part, length = self._population[key.trial], job.chromosome_bytes
            row = key.trial - part.first
            chromosome = part.chromosomes[row * length : (row + 1) * length]
            self._playing[key] = part.sim_fitness[row]
            arenas.start(Trial(key, self._values(chromosome, job), part.seeds[row], stage))

    def _announce(self, orders: Orders, arenas: Arenas) -> None:
        """Each turn between trials and the champion, once a round."""
        round_, in_trials = self._announced
        if orders.trials and round_ != orders.rounds_done + 1:
            self._announced = orders.rounds_done + 1, True
            log.info("playing_trials", round=orders.rounds_done + 1)
        elif in_trials and not orders.trials:
            self._announced = round_, False
            flies = self._flying and arenas.flies_champion
            log.info("flying_champion" if flies else "waiting_for_trials", round=round_)

    def _fly(self, orders: Orders, stage: int, arenas: Arenas, job: Job) -> None:
        champion = None if orders.paused else orders.champion
        flying = (champion.id, stage) if champion else None
        if flying == self._flying:
            return
        if champion and (not self._flying or self._flying[0] != champion.id):
            log.info("champion_changed", champion=champion.id, round=champion.round)
        self._flying = flying
        arenas.fly(self._values(champion.chromosome, job) if champion else None, stage)

    def _values(self, chromosome: bytes, job: Job) -> Values:
        try:
            return self._genome.decode(self._genome.unpack(chromosome)).squeeze(0)
        except ValueError as error:
            other_genes = f"the learner's {job.pilot} has other genes than this agent's"
            raise InputError(f"{other_genes}: {error}") from None

    def _reports(self, results: list[_Report]) -> Iterator[messages.TrialResults]:
        sizes = [len(result.measures) for result in results if isinstance(result, TrialResult)]
        step = min(messages.MAX_RESULTS, messages.MAX_MEASURES_SENT // max([1, *sizes]))
        for first in range(0, len(results), step):
            batch = tuple(results[first : first + step])
            yield messages.TrialResults(run=self.job.run if self.job else "", results=batch)

    def _status(self, beat: bool) -> Iterator[messages.Status]:
        """On each heartbeat, and at once when the learner would act on the news."""
        run = self.job.run if self.job else ""
        population = self._round, len(self._population)
        ready_for = 0
        if self.arenas and self.orders:
            rested = self.arenas.totals.game_seconds >= self._rest_until
            ready_for = self.orders.rounds_done + rested
        last, news = self._last_status, (run, population, ready_for)
        if beat or not last or (last.run, last.population, last.ready_for) != news:
            self._statuses_sent += 1
            self._last_status = messages.Status(
                sequence=self._statuses_sent,
                name=self._name,
                arenas=self._arena_count,
                fingerprint=self._fingerprint,
                run=run,
                start=self._learner_start,
                population=population,
                ready_for=ready_for,
                trial_seconds=self.arenas.trial_seconds if self.arenas else 0.0,
                stats=self._meter.stats(self.arenas.totals if self.arenas else Totals()),
                flight=self._meter.flight,
                needs_trials=self._counts_rounds
                or bool(self.arenas and not self.arenas.flies_champion),
            )
            yield self._last_status

    def _notice_absence(self, now: float) -> None:
        away = self.heard_at is not None and now - self.heard_at > messages.SILENCE_SECONDS
        if away != self._learner_is_away:
            self._learner_is_away = away
            if away:
                log.warning("learner_away", results_held=len(self._unacknowledged))
            else:
                log.info("learner_back")


def _result(ended: Ended, simulated: float, job: Job) -> _Report:
    key, measures = ended.key, dict(ended.measures or {})
    if ended.failure:
        return _failure(key, ended.failure, ended.vetoed)
    fitness = measures.pop("fitness")
    if not job.lowest_fitness <= fitness <= job.highest_fitness:
        return _failure(key, f"a fitness of {fitness} is impossible")
    bias = job.biasing.between(fitness, simulated)
    try:
        return TrialResult(key=key, fitness=fitness, bias=bias, measures=measures)
    except ValidationError as error:
        return _failure(key, explain(error))


def _failure(key: TrialKey, cause: str, vetoed: bool = False) -> TrialFailure:
    fit_to_send = printable(cause[: messages.MAX_REASON], " ")
    return TrialFailure(key=key, cause=fit_to_send, vetoed=vetoed)
