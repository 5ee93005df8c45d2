"""The course of a run: generations, punctuated by rounds. It does no I/O and reads no clock.

Everything follows from the plan's seed, the rounds' results, and the generation at which each of
them was taken in. So a study and a live learner drive the same object, and resuming is exact.

This `Run` takes all agents for one group. `learner/adapting.py` extends it to many.
"""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from learner.groups import Group, News, Placing, Presence
from learner.methods import biases, contest
from learner.optimisers.base import Batch, Optimiser, State
from learner.optimisers.pg import PolicyGradient
from learner.plan import Plan, Purpose, draw_seeds
from learner.rounds import Generation, Round, RoundOutcome, RoundResults, Update, make_round
from learner.simulator import Model, Scorer, Seeds, Simulator, fitness_table, in_league
from protocol.bias import Biasing
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome, chromosome_id
from protocol.plumbing.errors import InputError

CONTESTANT_TRIALS = 8  # simulated, for the figure that goes out with a contestant

Search = Optimiser | PolicyGradient


class Step(Enum):
    EVOLVE = auto()
    ROUND = auto()
    CLOSE = auto()
    WAIT = auto()  # for the round that is out
    DONE = auto()


@dataclass(frozen=True)
class Checkpoint:
    """With its last rounds, all that a run needs to go on from here."""

    groups: list[tuple[Group, State]]  # each with its optimiser's state
    main: int = 0
    placings: Mapping[str, Placing] = field(default_factory=dict)


class Run:
    """Call `evolve`, or `open_round` and later `conclude`, as `next_step` says."""

    def __init__(
        self,
        plan: Plan,
        genome: Genome,
        optimiser: Search,
        biasing: Biasing,
        simulator: Simulator,
        method: biases.Method = biases.as_in_the_paper,
    ) -> None:
        self.plan, self.genome, self.biasing, self._method = plan, genome, biasing, method
        self.main = Group(0, league=genome.unpack(b""))  # the one with the most arenas
        self.groups = {0: self.main}
        self.evolved = self.main  # the one that had the last generation
        self.placings: dict[str, Placing] = {}  # by agent
        self.news: list[News] = []  # for the caller to take
        self.out: Round | None = None
        self.rounds_done = 0
        self.tries = 0  # live trials that have begun, of which the caller keeps count
        self.set_aside: set[str] = set()  # the ids of chromosomes whose live trial failed
        self.time_is_up = False
        self._optimisers, self._simulator = {0: optimiser}, simulator
        self._results: RoundResults | None = None  # the last that it learned from
        self._tested_at = self._closed_at = 0  # generations

    @property
    def latest(self) -> Generation | None:
        return self.evolved.latest

    @property
    def generation(self) -> Generation:
        return self.evolved.generation

    @property
    def champion(self) -> Chromosomes | None:
        return self.champion_of(self.main)

    def champion_of(self, group: Group) -> Chromosomes | None:
        """None only if every candidate has been set aside."""
        return self._first_usable(self._candidates(group))

    def group_of(self, agent: str) -> Group:
        return self.groups[self.placings[agent].group] if agent in self.placings else self.main

    @property
    def is_finished(self) -> bool:
        """With evolving. Rounds may remain."""
        reached = self.latest.number if self.latest else 0
        return self.time_is_up or 0 < self.plan.generations <= reached

    @property
    def trials_left(self) -> int:
        return (self.plan.live_trials or sys.maxsize) - self.tries

    @property
    def can_afford_a_round(self) -> bool:
        return self.trials_left - self.plan.closing_trials >= 2

    @property
    def next_step(self) -> Step:
        plan, finished = self.plan, self.is_finished
        if self.latest is None or self.evolved.stale:
            return Step.EVOLVE
        reached = self.latest.number
        if self.out:
            free = plan.anytime and not finished and not self.out.closing
            return Step.EVOLVE if free else Step.WAIT
        due = reached % plan.interval == 0 or (finished and self._needs_a_last_round)
        if due and reached > self._tested_at and self.wants_rounds and self.can_afford_a_round:
            return Step.ROUND
        if not finished:
            return Step.EVOLVE
        may_close = min(plan.closing_trials, self.trials_left) > 0
        return Step.CLOSE if may_close and self._closed_at != reached else Step.DONE

    @property
    def wants_rounds(self) -> bool:
        return True

    def attend(self, present: Mapping[str, Presence], may_regroup: bool = True) -> None:
        """Be told which agents are there. If it `may_regroup`, another group may become main."""

    def players(self) -> Collection[str] | None:
        """The agents who are to play the round that is out. None for all."""
        return None

    def evolve(self) -> Generation:
        """The next generation. After an accepted change, the last one scored anew."""
        if self.evolved.stale:
            group, last = self.evolved, self.generation
            fitness = self._score(group, Batch(last.chromosomes), last.number)
            group.latest, group.stale = replace(last, fitness=fitness), False
            return group.latest
        number = self.latest.number + 1 if self.latest else 1
        group = self._group_to_evolve(number)
        generation = self._breed(group, number)
        self.evolved = group
        return generation

    def open_round(self) -> Round:
        plan, number, reached = self.plan, self.rounds_done + 1, self.generation.number
        if self.next_step is not Step.CLOSE:
            rows = self._round_rows(self._group_to_test(number))
            self.out = make_round(plan, number, reached, *rows)
        elif (champion := self.champion) is None:
            raise InputError("there is no champion: the live trial of every candidate has failed")
        else:
            copies = np.tile(champion, (min(plan.closing_trials, self.trials_left), 1))
            self.out = make_round(plan, number, reached, copies, np.zeros(len(copies)), True)
        return self.out

    def conclude(self, outcome: RoundOutcome) -> Update | None:
        """Take in a round. A closing round selects nothing, and has no update."""
        to_blame = outcome.failed & [bool(ending.agent) for ending in outcome.endings]
        self.set_aside |= set(map(self.id_of, outcome.round.chromosomes[to_blame]))
        update = None if outcome.round.closing else self._learn_from(outcome)
        self._take_in(outcome)
        return update

    def drop_round(self) -> None:
        """End the round that is out, and learn nothing from it."""
        assert self.out
        self.rounds_done, self.out = self.out.number, None

    def checkpoint(self) -> Checkpoint:
        groups = [(copy(group), self._optimisers[n].state()) for n, group in self.groups.items()]
        return Checkpoint(groups, self.main.number, dict(self.placings))

    def restore(self, checkpoint: Checkpoint, rounds: Iterable[RoundOutcome]) -> None:
        """`rounds` are the last ones that ended, oldest first."""
        self.groups = {group.number: copy(group) for group, _ in checkpoint.groups}
        self.main, self.placings = self.groups[checkpoint.main], dict(checkpoint.placings)
        self.evolved = max(self.groups.values(), key=lambda group: group.generation.number)
        for group, state in checkpoint.groups:
            self._optimisers[group.number].restore(state)
        for outcome in rounds:
            self._take_in(outcome)

    def forget_live_trials(self, up_to_round: int) -> None:
        """Those from before an accepted change must not be pooled with those after it."""
        if self._results and self._results.round.number <= up_to_round:
            self._results = None
        if self.rounds_done <= up_to_round:
            self.rounds_done, self._closed_at = up_to_round, 0

    def id_of(self, chromosome: Chromosomes) -> str:
        return chromosome_id(self.genome.pack(chromosome))

    @property
    def _needs_a_last_round(self) -> bool:
        return self.plan.champion == "contest" or bool(self.plan.live_trials)

    def _group_to_evolve(self, generation: int) -> Group:
        return self.main

    def _group_to_test(self, round_: int) -> Group:
        return self.main

    def _learn_from(self, outcome: RoundOutcome) -> Update:
        return self._learn(self.main, outcome)

    def _conclusion(self, group: Group, results: RoundResults) -> Update:
        return self._method(results, self.biasing)

    def _take_in(self, outcome: RoundOutcome) -> None:
        self.out, self.rounds_done = None, outcome.round.number
        if not outcome.round.closing:
            self._tested_at = outcome.round.generation
            if outcome.results.trials:
                self._results = outcome.results
        elif not outcome.failed.any():
            self._closed_at = outcome.round.generation

    def _breed(self, group: Group, number: int) -> Generation:
        optimiser, before = self._optimisers[group.number], group.latest
        if isinstance(optimiser, PolicyGradient):
            seeds = self._seeds(number, self.plan.population)
            rows, fitness = optimiser.practise(self._in_league(group), group.model, seeds)
            batch = Batch(rows)
        else:
            if before:
                optimiser.tell(self._corrected(before))
            batch = optimiser.ask(self.plan.rng(Purpose.BREEDING, number))
            fitness = self._score(group, batch, number)
        if before and batch.parents is not None:
            its_biases = biases.inherited(batch, before.biases)
        else:
            its_biases = self._biases_for(group, batch.chromosomes)
        group.latest = Generation(number, batch.chromosomes, fitness, its_biases)
        group.age += 1
        return group.latest

    def _score(self, group: Group, batch: Batch, number: int) -> Values:
        seeds, simulator = self._seeds(number, len(batch.chromosomes)), self._in_league(group)
        if batch.seed_groups is not None:
            seeds = seeds[batch.seed_groups]
        table = fitness_table(simulator, self.genome.decode, batch.chromosomes, seeds, group.model)
        return np.asarray(table.mean(axis=1))

    def _seeds(self, generation: int, size: int) -> Seeds:
        rng = self.plan.rng(Purpose.SIMULATED_TRIALS, generation)
        return draw_seeds(rng, size * self.plan.sim_trials).reshape(size, -1)

    def _in_league(self, group: Group) -> Simulator:
        return in_league(self._simulator, self.genome.decode(group.league))

    def _scorer(self, model: Model) -> Scorer:
        return partial(fitness_table, self._simulator, self.genome.decode, model=model)

    def _biases_for(self, group: Group, chromosomes: Chromosomes) -> Values:
        if group.tested is not None and group.biases is not None:
            return biases.by_likeness(chromosomes, group.tested, group.biases)
        return np.full(len(chromosomes), self.biasing.neutral)

    def _corrected(self, generation: Generation) -> Values:
        rows = generation.chromosomes
        set_aside = bool(self.set_aside) and [self.id_of(row) in self.set_aside for row in rows]
        return np.where(set_aside, 0.0, biases.corrected(generation, self.biasing))

    def _round_rows(self, group: Group) -> tuple[Chromosomes, Values]:
        """The chromosomes of a round's trials, and their simulated fitness."""
        latest = group.generation
        size = min(self.plan.round_trials, self.trials_left - self.plan.closing_trials)
        if size == len(latest.fitness) and self.plan.champion != "contest":
            return latest.chromosomes, latest.fitness
        rng = self.plan.rng(Purpose.SAMPLING, self.generation.number)
        rows, fitness = self._contestants(group, size, rng)
        sample = np.resize(rng.permutation(len(latest.fitness)), size - len(rows))
        chromosomes = np.vstack([rows, latest.chromosomes[sample]])
        return chromosomes, np.append(fitness, latest.fitness[sample])

    def _contestants(
        self, group: Group, size: int, rng: np.random.Generator
    ) -> tuple[Chromosomes, Values]:
        challenger = self._first_usable(self._best_of_generation(group))
        if self.plan.champion != "contest" or challenger is None:
            return self.genome.unpack(b""), np.zeros(0)
        field = [challenger, self.champion_of(group), self._first_usable([group.runner_up])]
        rows = contest.contest_rows([pilot for pilot in field if pilot is not None], size)
        ids = [*map(self.id_of, rows)]
        _, distinct, places = np.unique(ids, return_index=True, return_inverse=True)
        seeds = np.tile(draw_seeds(rng, CONTESTANT_TRIALS), (len(distinct), 1))
        return rows, self._scorer(group.model)(rows[distinct], seeds).mean(axis=1)[places]

    def _learn(self, group: Group, outcome: RoundOutcome) -> Update:
        """Give the group the biases and the champion that follow from these trials."""
        results, rows = outcome.results, outcome.round.chromosomes
        champion = self.champion_of(group)
        if results.trials:
            update = self._conclusion(group, results)
            if self.plan.champion == "contest":
                rng = self.plan.rng(Purpose.CONTEST, outcome.round.generation)
                score = self._scorer(update.model)
                update = contest.decide(update, champion, results, self.genome, score, rng)
        else:  # nothing was learned; `champion_of` passes over a choice that is set aside
            kept = rows[0] if champion is None or group.champion is None else champion
            update = Update(np.zeros(0), kept, group.runner_up, group.model)
        all_biases = biases.with_failures(outcome, update.biases, self.biasing)
        group.tested, group.biases = rows, all_biases
        new_biases = self._biases_for(group, group.generation.chromosomes)
        group.latest = replace(group.generation, biases=new_biases)
        return self._crown_winner(group, replace(update, biases=all_biases))

    def _crown_winner(self, group: Group, update: Update) -> Update:
        group.champion, group.runner_up = update.champion, update.runner_up
        if self.plan.league and not (group.league == update.champion).all(axis=1).any():
            group.league = np.vstack([group.league, update.champion])[-self.plan.league :]
        return update

    def _candidates(self, group: Group) -> Iterator[Chromosomes | None]:
        """For champion, best first. The later ones matter only when the earlier have failed."""
        yield from (group.champion, group.runner_up)
        if results := self._results:
            ranks = np.argsort(-results.fitness, kind="stable")
            yield from (results.round.chromosomes[row] for row in ranks)
        yield from self._best_of_generation(group)

    def _best_of_generation(self, group: Group) -> Iterator[Chromosomes | None]:
        yield self._optimisers[group.number].recommend()
        latest = group.generation
        fitness = biases.corrected(latest, self.biasing)
        yield from (latest.chromosomes[row] for row in np.argsort(-fitness, kind="stable"))

    def _first_usable(self, candidates: Iterable[Chromosomes | None]) -> Chromosomes | None:
        present = (row for row in candidates if row is not None)
        return next((row for row in present if self.id_of(row) not in self.set_aside), None)
