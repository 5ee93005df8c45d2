"""The course of a run: generations, punctuated by rounds. It does no I/O and reads no clock.

Everything follows from the plan's seed, the rounds' results, and the generation at which each of
them was taken in. So a study and a live learner drive the same object, and resuming is exact.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from learner.methods import biases, contest
from learner.optimisers.base import Batch, Optimiser, State
from learner.plan import Plan, Purpose, draw_seeds
from learner.rounds import Generation, Method, Round, RoundOutcome, RoundResults, Update, make_round
from learner.simulator import Model, Simulator, fitness_table, in_league, on_maps
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome, chromosome_id
from protocol.plumbing.errors import InputError

CONTESTANT_TRIALS = 8  # simulated, for the figure that goes out with a contestant


class Step(Enum):
    EVOLVE = auto()
    ROUND = auto()
    CLOSE = auto()
    WAIT = auto()  # for the round that is out
    DONE = auto()


@dataclass(frozen=True)
class Checkpoint:
    """With its last rounds, all that a run needs to go on from here."""

    generation: Generation
    optimiser: State
    league: Chromosomes
    newcomers_due: bool = False
    stale: bool = False  # its fitness is from before an accepted change


class Run:
    """Call `evolve`, or `open_round` and later `conclude`, as `next_step` says."""

    def __init__(
        self, plan: Plan, genome: Genome, optimiser: Optimiser, method: Method, simulator: Simulator
    ) -> None:
        self.plan, self.genome, self.method = plan, genome, method
        self.latest: Generation | None = None
        self.out: Round | None = None
        self.update: Update | None = None  # of the last round that had one
        self.rounds_done = 0
        self.set_aside: set[str] = set()  # the ids of chromosomes whose live trial failed
        self.time_is_up = False
        self._optimiser, self._simulator = optimiser, simulator
        self._results: deque[RoundResults] = deque(maxlen=method.rounds_remembered)
        self._tested: Round | None = None  # the round that gave the update
        self._closed_at = 0  # a generation
        self._league = genome.unpack(b"")
        self._newcomers_due = self._stale = False

    @property
    def generation(self) -> Generation:
        if self.latest is None:
            raise RuntimeError("nothing has evolved yet")
        return self.latest

    @property
    def model(self) -> Model:
        return self.update.model if self.update else {}

    @property
    def champion(self) -> Chromosomes | None:
        """None only if every candidate has been set aside."""
        return self._first_usable(self._candidates())

    @property
    def next_step(self) -> Step:
        plan = self.plan
        if self.latest is None or self._stale:
            return Step.EVOLVE
        reached = self.latest.number
        finished = self.time_is_up or 0 < plan.generations <= reached
        if self.out:
            free = plan.anytime and not finished and not self.out.closing
            return Step.EVOLVE if free else Step.WAIT
        due = reached % plan.interval == 0 or (finished and plan.champion == "contest")
        if due and reached > (self._tested.generation if self._tested else 0):
            return Step.ROUND
        if not finished:
            return Step.EVOLVE
        return Step.DONE if self._closed_at == reached else Step.CLOSE

    def evolve(self) -> Generation:
        """The next generation. After an accepted change, the last one scored anew."""
        if self._stale:
            last, self._stale = self.generation, False
            self.latest = replace(last, fitness=self._score(Batch(last.chromosomes), last.number))
            return self.latest
        number, before = self.latest.number + 1 if self.latest else 1, self.latest
        if before:
            self._optimiser.tell(self._corrected())
        batch, newcomers = self._ask(number)
        if before and batch.parents is not None:
            its_biases = biases.inherited(batch, before.biases, newcomers)
        else:
            its_biases = self._biases_for(batch.chromosomes)
        self.latest = Generation(number, batch.chromosomes, self._score(batch, number), its_biases)
        return self.latest

    def open_round(self) -> Round:
        plan, number, reached = self.plan, self.rounds_done + 1, self.generation.number
        if self.next_step is not Step.CLOSE:
            self.out = make_round(plan, number, reached, *self._round_rows())
        elif (champion := self.champion) is None:
            raise InputError("there is no champion: the live trial of every candidate has failed")
        else:
            copies = np.tile(champion, (plan.closing_trials, 1))
            self.out = make_round(plan, number, reached, copies, np.zeros(len(copies)), True)
        return self.out

    def conclude(self, outcome: RoundOutcome) -> Update | None:
        """Take in a round. A closing round selects nothing, and has no update."""
        self.set_aside |= set(map(self.id_of, outcome.round.chromosomes[outcome.failed]))
        update = None if outcome.round.closing else self._update_from(outcome)
        self._take_in(outcome, update)
        if update:
            new_biases = self._biases_for(self.generation.chromosomes)
            self.latest = replace(self.generation, biases=new_biases)
            self._newcomers_due = update.newcomers is not None
            if self.plan.league and not (self._league == update.champion).all(axis=1).any():
                self._league = np.vstack([self._league, update.champion])[-self.plan.league :]
        return update

    def checkpoint(self) -> Checkpoint:
        state = self._optimiser.state()
        return Checkpoint(self.generation, state, self._league, self._newcomers_due, self._stale)

    def restore(
        self, checkpoint: Checkpoint, rounds: Iterable[tuple[RoundOutcome, Update | None]]
    ) -> None:
        """`rounds` are the last ones that ended, oldest first."""
        self.latest, self._league = checkpoint.generation, checkpoint.league
        self._newcomers_due, self._stale = checkpoint.newcomers_due, checkpoint.stale
        self._optimiser.restore(checkpoint.optimiser)
        for outcome, update in rounds:
            self._take_in(outcome, update)

    def forget_live_trials(self, up_to_round: int) -> None:
        """Those from before an accepted change must not be pooled with those after it."""
        kept = [results for results in self._results if results.round.number > up_to_round]
        self._results = deque(kept, self._results.maxlen)
        if self.rounds_done <= up_to_round:
            self.rounds_done, self._closed_at = up_to_round, 0

    def id_of(self, chromosome: Chromosomes) -> str:
        return chromosome_id(self.genome.pack(chromosome))

    def _take_in(self, outcome: RoundOutcome, update: Update | None) -> None:
        self.out, self.rounds_done = None, outcome.round.number
        if update:
            self.update, self._tested = update, outcome.round
            if outcome.results.trials:
                self._results.append(outcome.results)
        elif not outcome.failed.any():
            self._closed_at = outcome.round.generation

    def _ask(self, number: int) -> tuple[Batch, int]:
        """The next batch, and how many newcomers are in it."""
        batch = self._optimiser.ask(self.plan.rng(Purpose.BREEDING, number))
        newcomers = self.update.newcomers if self.update and self._newcomers_due else None
        self._newcomers_due = False
        if newcomers is None:
            return batch, 0
        batch.chromosomes[-len(newcomers) :] = newcomers
        return batch, len(newcomers)

    def _score(self, batch: Batch, number: int) -> Values:
        size, rng = len(batch.chromosomes), self.plan.rng(Purpose.SIMULATED_TRIALS, number)
        seeds = draw_seeds(rng, size * self.plan.sim_trials).reshape(size, -1)
        if batch.seed_groups is not None:
            seeds = seeds[batch.seed_groups]
        simulator = in_league(self._fitted(self.update), self.genome.decode(self._league))
        table = fitness_table(simulator, self.genome.decode, batch.chromosomes, seeds, self.model)
        return np.asarray(table.mean(axis=1))

    def _fitted(self, update: Update | None) -> Simulator:
        return on_maps(self._simulator, update.maps if update else ())

    def _biases_for(self, chromosomes: Chromosomes) -> Values:
        if self.update and self._tested:
            return biases.by_likeness(chromosomes, self._tested.chromosomes, self.update.biases)
        return np.full(len(chromosomes), self.method.biasing.neutral)

    def _corrected(self) -> Values:
        rows = self.generation.chromosomes
        set_aside = bool(self.set_aside) and [self.id_of(row) in self.set_aside for row in rows]
        return np.where(set_aside, 0.0, biases.corrected(self.generation, self.method.biasing))

    def _round_rows(self) -> tuple[Chromosomes, Values]:
        """The chromosomes of a round's trials, and their simulated fitness."""
        latest, size = self.generation, self.plan.round_size or self.plan.population
        if size == len(latest.fitness) and self.plan.champion != "contest":
            return latest.chromosomes, latest.fitness
        rng = self.plan.rng(Purpose.SAMPLING, latest.number)
        rows, fitness = self._contestants(size, rng)
        sample = np.resize(rng.permutation(len(latest.fitness)), size - len(rows))
        chromosomes = np.vstack([rows, latest.chromosomes[sample]])
        return chromosomes, np.append(fitness, latest.fitness[sample])

    def _contestants(self, size: int, rng: np.random.Generator) -> tuple[Chromosomes, Values]:
        challenger = self._first_usable(self._best_of_generation())
        if self.plan.champion != "contest" or challenger is None:
            return self.genome.unpack(b""), np.zeros(0)
        runner_up = self.update.runner_up if self.update else None
        field = [challenger, self.champion, self._first_usable([runner_up])]
        rows = contest.contest_rows([row for row in field if row is not None], size)
        ids = [*map(self.id_of, rows)]
        _, distinct, places = np.unique(ids, return_index=True, return_inverse=True)
        seeds = np.tile(draw_seeds(rng, CONTESTANT_TRIALS), (len(distinct), 1))
        simulator = self._fitted(self.update)
        table = fitness_table(simulator, self.genome.decode, rows[distinct], seeds, self.model)
        return rows, table.mean(axis=1)[places]

    def _update_from(self, outcome: RoundOutcome) -> Update:
        results, champion = outcome.results, self.champion
        last = self.update
        if last and champion is not None:
            last = replace(last, champion=champion)
        if results.trials:
            recent = [*self._results, results][-self.method.rounds_remembered :]
            update = self.method.conclude(recent, last)
            if self.plan.champion == "contest":
                rng = self.plan.rng(Purpose.CONTEST, outcome.round.generation)
                simulator = self._fitted(update)
                update = contest.decide(update, champion, results, self.genome, simulator, rng)
        else:  # nothing was learned; `champion` passes over a choice that is set aside
            kept = last or Update(np.zeros(0), outcome.round.chromosomes[0])
            notes = kept.notes.without_news()
            update = replace(kept, biases=np.zeros(0), newcomers=None, notes=notes)
        all_biases = biases.with_failures(outcome, update.biases, self.method.biasing)
        return replace(update, biases=all_biases)

    def _candidates(self) -> Iterator[Chromosomes | None]:
        """For champion, best first. The later ones matter only when the earlier have failed."""
        if self.update:
            yield from (self.update.champion, self.update.runner_up)
        for results in reversed(self._results):
            ranks = np.argsort(-results.measures["fitness"], kind="stable")
            yield from (results.round.chromosomes[row] for row in ranks)
        yield from self._best_of_generation()

    def _best_of_generation(self) -> Iterator[Chromosomes | None]:
        yield self._optimiser.recommend()
        latest = self.generation
        fitness = biases.corrected(latest, self.method.biasing)
        yield from (latest.chromosomes[row] for row in np.argsort(-fitness, kind="stable"))

    def _first_usable(self, candidates: Iterable[Chromosomes | None]) -> Chromosomes | None:
        present = (row for row in candidates if row is not None)
        return next((row for row in present if self.id_of(row) not in self.set_aside), None)
