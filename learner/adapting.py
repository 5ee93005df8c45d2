"""`method=adaptive`: a run with a belief about each agent, and a champion for each kind of agent.

An estimator turns each agent's evidence into a belief. Agents whose beliefs agree form a group,
which evolves in a simulator that is set as they believe. A group that has lost its agents sleeps
until its conditions return, and its champion stays in the repertoire from which new groups start.

Where agents report their flight, a challenger that wins a simulated race flies at once, and is
withdrawn if it does clearly worse than the pilot that was last proven live. Otherwise, and where
the simulator does not explain live play and there are arenas to spare, only a round can crown it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from learner.beliefs import Belief, Company, Estimator, Evidence, Stretch, Tried
from learner.groups import (
    BeliefNews,
    ChampionNews,
    FlightNews,
    Group,
    Placing,
    Presence,
    Record,
    RefusalNews,
    Standing,
)
from learner.methods.judging import FIELD, Finish, judge, race
from learner.plan import Plan, Purpose
from learner.rounds import Generation, Notes, Round, RoundOutcome, RoundResults, Update
from learner.run import Checkpoint, Run, Search, Step
from learner.simulator import Simulator
from protocol.bias import Biasing
from protocol.genomes import Chromosomes, Genome

MAX_KINDS = 16  # groups that have agents; an agent of a further kind joins the nearest
MAX_GROUPS = 32  # with those that sleep
MAX_PLACINGS = 4000  # with agents that have gone
_HEAD_START = 100  # generations that are added to a group's age, when time is shared out

# Simulated trials: between two races, and for each finalist as a share of those.
_SOONEST_RACE, _LATEST_RACE, _FINALIST_SHARE = 1536, 12_288, 1 / 32
_FEWEST_FINALS = 96

_TOLERANCE = 0.25  # of the predicted fitness, by which live play may differ and be explained
_CLEARLY = 3.5  # standard errors
# Flight counts only after so many more stretches, in which a change would have been noticed.
_WAITING_STRETCHES = 8
_FEWEST_TRIALS = 0.5  # that flight must be worth, for any judgement


@dataclass
class _Probation:
    """A group's flight since it was last judged. A restart begins it anew."""

    record: Record = field(default_factory=Record)
    needed: float = 1.0  # trials' worth, for the next judgement
    first: Chromosomes | None = None  # the pilot that began it
    is_held: bool = False  # after a withdrawal, the proven pilot flies until then
    champions: dict[str, tuple[Chromosomes, float]] = field(default_factory=dict)  # recent, by id


class _Flown(NamedTuple):
    probation: _Probation  # under which it was flown
    pilot: Chromosomes
    predicted: float
    live: float
    trials: float


class AdaptiveRun(Run):
    """Call `attend` and `observe` too, as often as there is news."""

    def __init__(
        self,
        plan: Plan,
        genome: Genome,
        optimiser: Search,
        biasing: Biasing,
        simulator: Simulator,
        estimator: Estimator,
        optimiser_from: Callable[[Chromosomes], Search],
        repertoire: Sequence[Chromosomes] = (),
    ) -> None:
        super().__init__(plan, genome, optimiser, biasing, simulator)
        self.estimator = estimator
        self._optimiser_from, self._repertoire = optimiser_from, repertoire
        self._present: Mapping[str, Presence] = {}
        self._awake = Counter({0: 0})  # the arenas of each group that has agents
        self._under_test: Group | None = None
        self._told: dict[str, bool] = {}  # whether it changed, by agent, since the last round
        self._waiting: defaultdict[str, deque[_Flown]] = defaultdict(deque)  # by agent
        self._records: defaultdict[str, Record] = defaultdict(Record)  # by agent
        self._probations: defaultdict[int, _Probation] = defaultdict(_Probation)  # by group

    @property
    def wants_rounds(self) -> bool:
        return not self._present or any(map(self._takes_trials, self._present))

    def attend(self, present: Mapping[str, Presence], may_regroup: bool = True) -> None:
        is_new, self._present = present != self._present, present
        if is_new and may_regroup:
            self._count_arenas()

    def players(self) -> Collection[str] | None:
        closing = bool(self.out and self.out.closing)
        willing = [agent for agent in self._present if closing or self._takes_trials(agent)]
        group = self.main if closing else self._under_test
        return {agent for agent in willing if self.group_of(agent) is group} or set(willing)

    def observe(self, stretches: Iterable[Stretch], serial: int) -> None:
        """Take in what agents have reported. `serial` picks the random stream."""
        by_agent: defaultdict[str, list[Stretch]] = defaultdict(list)
        for stretch in stretches:
            by_agent[stretch.agent].append(stretch)
            self._follow_flight(stretch)
        self._revise(by_agent, self.plan.rng(Purpose.OBSERVING, serial))

    def evolve(self) -> Generation:
        generation, group = super().evolve(), self.evolved
        if group.age >= group.standing.race_at:
            self._challenge(group)
        return generation

    def open_round(self) -> Round:
        if self.next_step is Step.CLOSE:  # so that the last generations count
            for number in self._awake:
                self._challenge(self.groups[number])
        return super().open_round()

    def restore(self, checkpoint: Checkpoint, rounds: Iterable[RoundOutcome]) -> None:
        for group, _ in checkpoint.groups:
            if group.number not in self._optimisers:
                first = group.generation.chromosomes[0]
                self._optimisers[group.number] = self._optimiser_from(first)
        super().restore(checkpoint, rounds)
        self._count_arenas()
        self.main = self.groups[checkpoint.main]
        for group in self.groups.values():
            if group.champion is not None and group.standing.predicted is not None:
                champions = self._probations[group.number].champions
                champions[self.id_of(group.champion)] = group.champion, group.standing.predicted

    # Who gets the learner's time, and the agents'.

    @property
    def _needs_a_last_round(self) -> bool:
        return super()._needs_a_last_round or not self.estimator.watches

    def _takes_trials(self, agent: str) -> bool:
        """One arena is better spent on the champion, if its flight tells as much as a trial."""
        arenas, needs_trials = self._present[agent]
        return arenas > 1 or needs_trials or not (self.plan.anytime and self.estimator.watches)

    def _group_to_evolve(self, generation: int) -> Group:
        """A search gains about in inverse proportion to its age."""
        groups = [self.groups[number] for number in sorted(self._awake)]
        weights = 1 / (np.array([group.age for group in groups]) + _HEAD_START)
        rng = self.plan.rng(Purpose.SHARING, generation)
        return groups[rng.choice(len(groups), p=weights / weights.sum())]

    def _group_to_test(self, round_: int) -> Group:
        """They take turns."""
        willing = filter(self._takes_trials, self._present)
        numbers = sorted({self.group_of(agent).number for agent in willing}) or [self.main.number]
        self._under_test = self.groups[numbers[round_ % len(numbers)]]
        return self._under_test

    def _count_arenas(self) -> None:
        """While no agent is there, the groups go on as they were."""
        awake: Counter[int] = Counter()
        for agent in self._present.keys() & self.placings.keys() or self.placings:
            awake[self.placings[agent].group] += self.placings[agent].arenas
        self._awake = awake or Counter({self.main.number: 0})
        most = max(sorted(self._awake), key=self._awake.__getitem__)
        if self._awake[most] > self._awake.get(self.main.number, -1):
            self.main = self.groups[most]

    # From evidence to groups.

    def _revise(self, evidence: Mapping[str, Evidence], rng: np.random.Generator) -> None:
        models = [group.model for group in self.groups.values()]
        champions = [self.genome.decode(pilot) for pilot in self._champions()]
        for agent, its_evidence in evidence.items():
            old = self.placings.get(agent) or Placing(Belief(), self.main.number, 0)
            alike = max(1, self._awake[old.group] // max(1, old.arenas))
            company = Company(models, champions, alike)
            try:
                belief = self.estimator.revise(old.belief, its_evidence, company, rng)
            except ValueError as error:
                self.news.append(RefusalNews(agent, str(error)))
                continue
            if belief is not None:
                self._place(agent, old, belief)
        for by_agent in (self.placings, self._told, self._records, self._waiting):
            for agent in [*islice(by_agent, max(0, len(by_agent) - MAX_PLACINGS))]:
                del by_agent[agent]

    def _place(self, agent: str, old: Placing, belief: Belief) -> None:
        changed, news_so_far = belief.changes > old.belief.changes, len(self.news)
        if changed or belief.model != old.belief.model:
            self._records.pop(agent, None)
            self._waiting.pop(agent, None)
        if self.estimator.watches and not changed:
            belief = self._checked(belief, old, self._records[agent])
        group = self._group_for(agent, belief) if belief.grounds else self.groups[old.group]
        arenas = self._present.get(agent, Presence(max(1, old.arenas))).arenas
        self.placings.pop(agent, None)  # the oldest come first
        placing = self.placings[agent] = Placing(belief, group.number, arenas)
        is_first = bool(belief.grounds) and not old.belief.grounds
        if changed or is_first or (belief.words, group.number) != (old.belief.words, old.group):
            self.news.insert(news_so_far, BeliefNews(agent, placing, changed))
            self._told[agent] = changed or self._told.get(agent, False)
        if placing[1:] != old[1:]:
            self._count_arenas()

    def _checked(self, belief: Belief, old: Placing, record: Record) -> Belief:
        """With whether the agent's live fitness has been as predicted."""
        if record.trials < 2:
            return replace(belief, misfit=old.belief.misfit, is_explained=old.belief.is_explained)
        beyond = abs(record.live - record.predicted) - _TOLERANCE * abs(record.predicted)
        error = record.error(self.groups[old.group].standing.spread)
        misfit = max(0.0, beyond / record.trials / error)
        if record.trials > 16:  # the latest play counts most
            record.add(-record.trials / 2, -record.live / 2, record.predicted / record.trials)
        is_explained = misfit < (_CLEARLY if old.belief.is_explained else 1)
        return replace(belief, misfit=misfit, is_explained=is_explained)

    def _group_for(self, agent: str, belief: Belief) -> Group:
        current, knobs = self.group_of(agent), self._simulator.knobs

        def distance(group: Group) -> float:
            unlike = group.standing.is_explained != belief.is_explained
            return belief.distance(group.model, knobs) + unlike

        founder = f"{agent} {belief.changes}"
        own = self.placings.get(agent)
        is_alone = own is not None and self._awake[current.number] <= own.arenas
        # Until its next change, a group that was made for one agent follows what is learned of it.
        follows = is_alone and current.standing.founder == founder
        if not distance(current) and not (follows and belief.model != current.model):
            return current
        # A robot whose model still holds has no use for the stale search of a sleeping group.
        may_wake = self.estimator.watches or belief.distance(current.model, knobs)
        numbers = self.groups if may_wake else sorted(self._awake)
        others = (self.groups[number] for number in numbers if number != current.number)
        if suiting := [group for group in others if not distance(group)]:
            return max(suiting, key=lambda group: (group.model == belief.model, group.age))
        if follows or (is_alone and not belief.distance(current.model, knobs)):
            self._remodel(current, belief)
            return current
        if len(self._awake) - is_alone >= MAX_KINDS:
            return min((self.groups[number] for number in sorted(self._awake)), key=distance)
        return self._found(current, belief, founder)

    def _found(self, parent: Group, belief: Belief, founder: str) -> Group:
        number = max(self.groups) + 1
        asleep = (self.groups[n] for n in self.groups.keys() - self._awake.keys())
        spare = [group for group in asleep if group not in (parent, self.main, self.evolved)]
        if len(self.groups) >= MAX_GROUPS:
            self._forget(min(spare, key=lambda group: group.age).number)
        champion = self.champion_of(parent)
        group = Group(number, parent.league, champion=champion, standing=Standing(founder=founder))
        self.groups[number] = group
        start = self._remodel(group, belief)
        if self.genome.encoding == "bits" and start is champion:  # a population keeps its variety
            self._optimisers[number] = self._optimiser_from(parent.generation.chromosomes[0])
            self._optimisers[number].restore(self._optimisers[parent.number].state())
            neutral = self._biases_for(group, parent.generation.chromosomes)
            group.latest = replace(parent.generation, biases=neutral)
        elif group.latest is None:
            self._restart(group, parent.generation.chromosomes[0] if start is None else start)
        return group

    def _forget(self, number: int) -> None:
        del self.groups[number], self._optimisers[number]
        self._probations.pop(number, None)
        self.placings = {agent: at for agent, at in self.placings.items() if at.group != number}

    def _remodel(self, group: Group, belief: Belief) -> Chromosomes | None:
        """Simulate the group as this belief says. Returns the pilot to search from."""
        group.standing = replace(
            group.standing, words=belief.words, is_explained=belief.is_explained, knobs=belief.knobs
        )
        if group.latest and (belief.model == group.model or not self.estimator.watches):
            group.model = belief.model
            return None
        group.model, group.tested, group.biases = belief.model, None, None
        field = self._field([group.champion, *self._champions(), *self._repertoire])
        if not field:
            return None
        finish = self._race(group, field, 2 * _FEWEST_FINALS)  # a whole search rests on it
        best = field[finish.winner]
        if self.estimator.watches:  # a robot's champion changes only after a live trial
            self._probations.pop(group.number, None)
            self._crown(group, best, finish, "repertoire")
            before = group.standing.before if group.latest else finish.defender
            group.standing = replace(group.standing, before=before)
        if finish.winner:
            self._restart(group, best)
        return best

    def _restart(self, group: Group, start: Chromosomes) -> None:
        number, self._optimisers[group.number] = self.generation.number, self._optimiser_from(start)
        group.latest, group.age = None, 0
        self._breed(group, number)
        self._plan_race(group)

    # Champions.

    def _champions(self) -> list[Chromosomes]:
        return [group.champion for group in self.groups.values() if group.champion is not None]

    def _field(self, pilots: Iterable[Chromosomes | None]) -> list[Chromosomes]:
        """The distinct ones that may fly, in order."""
        by_id: dict[str, Chromosomes] = {}
        for pilot in pilots:
            if pilot is not None:
                by_id.setdefault(self.id_of(pilot), pilot)
        return [pilot for name, pilot in by_id.items() if name not in self.set_aside]

    def _race(self, group: Group, field: Sequence[Chromosomes], finals: int) -> Finish:
        rows, rng = np.array(field), self.plan.rng(Purpose.RACING, self.generation.number)
        biases = self._biases_for(group, rows)
        return race(rows, self._scorer(group.model), self.biasing, biases, finals, rng)

    def _trusts_simulator(self, group: Group) -> bool:
        if not self.estimator.watches:
            return False
        tested = map(self.group_of, filter(self._takes_trials, self._present))
        return group.standing.is_explained or not any(other is group for other in tested)

    def _challenge(self, group: Group) -> None:
        """Race the champion against the best of the search."""
        trials = self._plan_race(group)
        if not self._trusts_simulator(group) or self._probations[group.number].is_held:
            return
        favourite, *others = islice(self._best_of_generation(group), FIELD)
        field = self._field([group.champion, *(others if favourite is None else [favourite])])
        if field:
            finish = self._race(group, field, max(_FEWEST_FINALS, int(trials * _FINALIST_SHARE)))
            self._crown(group, field[finish.winner], finish, "race")

    def _plan_race(self, group: Group) -> int:
        """A young search improves fast, so it is raced often. Returns the trials until then."""
        each = self.plan.population * self.plan.sim_trials
        trials = min(max(group.age * each // 4, _SOONEST_RACE), _LATEST_RACE)
        group.standing = replace(group.standing, race_at=group.age + max(1, trials // each))
        return trials

    def _crown(self, group: Group, pilot: Chromosomes, finish: Finish, reason: str) -> None:
        name, champions = self.id_of(pilot), self._probations[group.number].champions
        if group.champion is None or name != self.id_of(group.champion):
            gain = None if group.champion is None else finish.fitness - finish.defender
            self.news.append(ChampionNews(group.number, reason, gain if finish.winner else None))
        champions.pop(name, None)  # the oldest come first
        group.champion, champions[name] = pilot, (pilot, finish.fitness)
        group.standing = replace(group.standing, predicted=finish.fitness, spread=finish.spread)
        if group.proven is None or reason in ("repertoire", "round"):  # nothing better is known
            group.proven = pilot
            group.standing = replace(group.standing, proven_fitness=finish.fitness)
        for old in [*champions][:-FIELD]:
            del champions[old]

    def _follow_flight(self, stretch: Stretch) -> None:
        group, waiting = self.group_of(stretch.agent), self._waiting[stretch.agent]
        probation, (live, trials) = self._probations[group.number], self.estimator.worth(stretch)
        if trials and (champion := probation.champions.get(stretch.flight.champion)):
            waiting.append(_Flown(probation, *champion, live, trials))
        flown = waiting.popleft() if len(waiting) > _WAITING_STRETCHES else None
        if flown and flown.probation is probation:
            probation.first = probation.first if probation.record.trials else flown.pilot
            for record in (probation.record, self._records[stretch.agent]):
                record.add(flown.trials, flown.live, flown.predicted)
            if probation.record.trials >= _FEWEST_TRIALS:
                self._judge_flight(group, probation)

    def _judge_flight(self, group: Group, probation: _Probation) -> None:
        record, standing, proven = probation.record, group.standing, group.proven
        fitness, predicted = record.live / record.trials, record.predicted / record.trials
        error = record.error(standing.spread)
        # The proven pilot's own figure may be as rough as one trial's.
        margin = _CLEARLY * np.hypot(error, standing.spread / np.sqrt(2 * probation.needed))
        expected = min(standing.proven_fitness, predicted)
        failing = fitness + margin < expected - _TOLERANCE / 2 * abs(expected)
        withdrawn = bool(failing) and len(self._field([group.champion, proven])) == 2
        if not withdrawn and record.trials < probation.needed:
            return
        self.news.append(FlightNews(group.number, fitness, error, predicted, withdrawn))
        if withdrawn and proven is not None:
            self._probations[group.number] = _Probation(needed=probation.needed, is_held=True)
            self._crown(group, proven, self._race(group, [proven], _FEWEST_FINALS), "withdrawal")
            self._restart(group, proven)
        else:
            group.proven = probation.first
            group.standing = replace(standing, proven_fitness=fitness)
            probation.needed = min(1.5 * probation.needed, 4 * max(1, self._awake[group.number]))
            probation.record, probation.is_held = Record(), False

    # Rounds.

    def _learn_from(self, outcome: RoundOutcome) -> Update:
        """Each group learns from its own agents' trials. The update tells of the busiest."""
        rng = self.plan.rng(Purpose.FITTING, outcome.round.generation)
        if not self.estimator.watches:
            tried: defaultdict[str, list[Tried]] = defaultdict(list)
            values = self.genome.decode(outcome.results.round.chromosomes)
            for genes, trial in zip(values.tolist(), outcome.results.trials, strict=True):
                tried[trial.agent].append(Tried(genes, trial.measures | {"fitness": trial.fitness}))
            self._revise(dict(sorted(tried.items())), rng)
        numbers = np.array([self.group_of(ending.agent).number for ending in outcome.endings])
        all_biases = np.zeros(len(numbers))
        for number, _ in reversed(Counter(numbers.tolist()).most_common()):
            rows = (numbers == number) | outcome.failed  # a failure is a warning to all
            update = self._learn(self.groups[number], outcome.part(rows))
            all_biases[rows] = update.biases
        notes = self._notes(self.groups[number]) | update.notes
        return replace(update, biases=all_biases, notes=notes)

    def _notes(self, group: Group) -> Notes:
        told, self._told = self._told, {}
        beliefs = [at.belief for at in self.placings.values() if at.group == group.number]
        return Notes(
            believes=list(group.standing.words),
            misfit=max((belief.misfit for belief in beliefs), default=0.0),
            conditions_changed=any(told.values()),
            model_changed=bool(told),
        )

    def _conclusion(self, group: Group, results: RoundResults) -> Update:
        """Biases for what the model leaves unexplained, and the best of the trials with those."""
        rng, biasing = self.plan.rng(Purpose.FITTING, results.round.generation), self.biasing
        score = self._scorer(group.model)
        simulated, corrections, heritability = judge(results, self.genome, score, rng)
        for trial, predicted in zip(results.trials, simulated.tolist(), strict=True):
            if not self._told.get(trial.agent):  # or it may be from before the change
                self._records[trial.agent].add(1, trial.fitness, predicted)
        expected = np.maximum(simulated + corrections, 0.0 if biasing is Biasing.RATIO else -np.inf)
        biases = np.array(list(map(biasing.between, expected, simulated)))
        group.tested, group.biases = results.round.chromosomes, biases
        ranked = results.round.chromosomes[np.argsort(-expected, kind="stable")[:FIELD]]
        # A pilot that was never tried live has no title to defend.
        field = self._field([group.champion if self._results else None, *ranked]) or [ranked[0]]
        is_chosen_here = self.plan.champion != "contest" and not self._trusts_simulator(group)
        best = field[self._race(group, field, 64).winner] if is_chosen_here else ranked[0]
        return Update(biases, best, model=group.model, notes=Notes(heritability=heritability))

    def _crown_winner(self, group: Group, update: Update) -> Update:
        if self._trusts_simulator(group):
            self._challenge(group)
            update = update if group.champion is None else replace(update, champion=group.champion)
        elif self.estimator.watches:
            finish = self._race(group, [update.champion], _FEWEST_FINALS)
            self._crown(group, update.champion, finish, "round")
        elif group.champion is None or not np.array_equal(group.champion, update.champion):
            self.news.append(ChampionNews(group.number, "round"))
        return super()._crown_winner(group, update)
