"""`adaptive` for a robot that can be tried only `live_trials` times.

The optimiser first finds the simulator's best genes. From then on a round is one trial, chosen by
a search of one robot's surrogate, and the robots take turns. Those whose trials predict each
other's form a group, which pools them. A group's champion is always among its own trials.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from learner.adapting import MAX_KINDS, AdaptiveRun
from learner.beliefs import Belief, Tried
from learner.groups import ChampionNews, Group
from learner.methods.fitting import Memory, TrialFitter
from learner.methods.surrogate import Reach, propose
from learner.plan import Purpose
from learner.rounds import LiveTrial, Round, RoundOutcome, Update, make_round
from learner.run import Step
from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.plumbing.errors import InputError


class SparingRun(AdaptiveRun):
    estimator: TrialFitter

    def __init__(
        self,
        *parts: Any,
        past: Sequence[tuple[str, Tried]] = (),
        step: float | None = None,
        safe_start: Values | None = None,
    ) -> None:
        """`past` trials come with their robots' names. A `step` leads from the `safe_start`."""
        super().__init__(*parts)
        if self.genome.encoding == "bits" and (past or step):
            raise InputError("setting optimiser: ga cannot hold the exact genes of earlier trials")
        self._past, self._step, self._safe_start = past, step or 1.0, safe_start if step else None
        self._pooled: dict[int, Memory] = {}  # by group

    @property
    def next_step(self) -> Step:
        if self.out:
            return Step.WAIT
        if self.latest is None or self.evolved.stale or not self.is_finished:
            return Step.EVOLVE
        if self.trials_left <= 0:
            return Step.DONE
        if self.trials_left <= self.plan.closing_trials and self.champion is not None:
            return Step.CLOSE
        return Step.ROUND if self._present else Step.WAIT

    def players(self) -> Collection[str] | None:
        if self.out and self.out.closing:
            return super().players()
        robots = sorted(self._present)
        return [robots[self.tries % len(robots)]] if robots else []

    def open_round(self) -> Round:
        if self.next_step is Step.CLOSE:
            return super().open_round()
        (robot,), number = self.players() or (), self.rounds_done + 1
        rng = self.plan.rng(Purpose.SAMPLING, number)
        if robot not in self.placings and self._past:
            its_own = [trial for name, trial in self._past if name in ("", robot)]
            self._take(robot, its_own or [trial for _, trial in self._past], rng)
        elif robot in self.placings and self.group_of(robot).number not in self._pooled:
            self._take(robot, [], rng)  # after a restart
        rows = self._next_trial(robot, rng)[None]
        seeds, model = np.array([number]), self.group_of(robot).model
        simulated = self._simulator.score(self.genome.decode(rows), seeds, model)["fitness"]
        # Rounds share a generation, so their numbers must tell their seeds apart.
        round_ = make_round(self.plan, number, number, rows, simulated)
        self.out = replace(round_, generation=self.generation.number)
        return self.out

    def conclude(self, outcome: RoundOutcome) -> Update | None:
        update, rng = super().conclude(outcome), self.plan.rng(Purpose.CONTEST, self.rounds_done)
        for group in self.groups.values():
            if group.champion is not None and self.id_of(group.champion) in self.set_aside:
                self._recall(rng)
                self._choose_champion(group, rng)
        return update

    def _next_trial(self, robot: str, rng: Generator) -> Chromosomes:
        table, group = self.genome.genes, self.group_of(robot)
        champion, memory = self.champion_of(group), self._pooled.get(group.number)
        own = self.placings[robot].belief.scratch if robot in self.placings else None
        # A champion shows best whether a robot is like the others, or is as it was.
        if champion is not None and robot not in self.placings:
            return champion
        if own and own.doubted:
            genes = own.doubted.champion
        else:
            trials = (trial for at in self.placings.values() for trial in at.belief.trials)
            failed = [trial.values for trial in trials if not trial.measures]
            unsafe = table.to_unit(np.reshape(failed, (len(failed), len(table.low))))
            if memory:
                reach = Reach(table, self._step, memory.surrogate.genes, unsafe)
                left = max(1, int(self.trials_left - self.plan.closing_trials) // len(self._awake))
                genes = propose(memory.surrogate, reach, left, self.plan.fit_trials // 3, rng)
            else:
                best = next(row for row in self._best_of_generation(group) if row is not None)
                start = self.genome.decode(best) if self._safe_start is None else self._safe_start
                genes = Reach(table, self._step, table.to_unit(start[None]), unsafe).first(rng)
        usable = self._first_usable([self.genome.encode(table.from_unit(genes)), champion])
        if usable is None:
            raise InputError("there is no champion: all genes within reach failed or were vetoed")
        return usable

    def _learn_from(self, outcome: RoundOutcome) -> Update:
        (ending,), (chromosome,) = outcome.endings, outcome.round.chromosomes
        measures, bias = {}, self.biasing.neutral
        if isinstance(ending, LiveTrial):
            measures, bias = ending.measures | {"fitness": ending.fitness}, ending.bias
        if ending.agent:  # else it was cut short, which says nothing of its genes
            trial = Tried(self.genome.decode(chromosome).tolist(), measures)
            self._take(ending.agent, [trial], self.plan.rng(Purpose.FITTING, outcome.round.number))
        group = self.group_of(ending.agent)
        champion = chromosome if group.champion is None else group.champion
        return Update(np.array([bias]), champion, model=group.model, notes=self._notes(group))

    def _take(self, robot: str, trials: Sequence[Tried], rng: Generator) -> None:
        before = self.group_of(robot)
        self._recall(rng)
        self._revise({robot: trials}, rng)
        for number in sorted({before.number, self.group_of(robot).number} & self.groups.keys()):
            self._choose_champion(self.groups[number], rng)

    def _recall(self, rng: Generator) -> None:
        for name, placing in self.placings.items():
            recalled = self.estimator.recalled(placing.belief, rng)
            self.placings[name] = placing._replace(belief=recalled)

    def _group_for(self, agent: str, belief: Belief) -> Group:
        current, rng = self.group_of(agent), self.plan.rng(Purpose.OBSERVING, self.rounds_done)
        known = (at for name, at in self.placings.items() if name != agent and at.belief.scratch)
        others = {at.group: at.belief.scratch for at in known}
        if not belief.scratch:
            return current
        for number in sorted(others, key=lambda number: number != current.number):
            if self.estimator.are_alike(belief.scratch, others[number], rng):
                return self.groups[number]
        is_free = current.number not in others or len(self._awake) >= MAX_KINDS
        return current if is_free else self._found(current, belief, agent)

    def _choose_champion(self, group: Group, rng: Generator) -> None:
        members = (at.belief for at in self.placings.values() if at.group == group.number)
        if not (beliefs := [belief for belief in members if belief.scratch]):
            return
        *others, belief = beliefs
        theirs = [trial for other in others for trial in other.scratch.trials]
        if new := [trial for trial in theirs if trial not in belief.trials]:
            belief = self.estimator.believe(belief, new, rng)
        memory = self._pooled[group.number] = cast(Memory, belief.scratch)
        self._remodel(group, belief)
        last, group.champion = group.champion, None
        for trial in memory.surrogate.ranking:
            chromosome = self.genome.encode(np.array(memory.trials[trial].values))
            if self.id_of(chromosome) not in self.set_aside:
                group.champion, expected = chromosome, memory.surrogate.expected(trial)
                group.standing = replace(group.standing, expected=expected)
                if last is None or not np.array_equal(last, chromosome):
                    self.news.append(ChampionNews(group.number, "trial"))
                return

    def _candidates(self, group: Group) -> Iterator[Chromosomes | None]:
        yield group.champion
