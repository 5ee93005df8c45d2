"""What the learner logs: each figure beside the ones that it should be compared with."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import structlog

from learner.fleet.conversation import Fleet
from learner.fleet.membership import Member
from learner.groups import BeliefNews, ChampionNews, FlightNews, Group, News, RefusalNews
from learner.rounds import Generation, LiveTrial, RoundOutcome, Update
from learner.run import Run
from learner.store.reader import History
from protocol.plumbing.intervals import estimate

PROGRESS_SECONDS = 10.0
LONG_ROUND_SECONDS = 600.0
MAX_NAMES = 16  # of agents, in one event
FAR_BEHIND, FALSE_ALARMS = 1 / 3, 0.005  # a share of the others' fitness, and of rounds

log = structlog.get_logger()


class Reporter:
    def __init__(self, history: History, trials_are_timed: bool) -> None:
        """Unless trials are timed, their length is unknown until one has ended."""
        self._history, self._trials_are_timed = history, trials_are_timed
        self._length_checked = 0  # the last round whose length has been estimated
        self._scores: dict[str, list[float]] = {}  # each agent's, in the last round that it played
        self._announced = ""  # the id of the last champion whose news has been told
        self._reported_at = -float("inf")
        self._records: dict[str, dict[str, float]] = {}  # of the last round's choice, by its id

    def generation_done(self, generation: Generation, group: int) -> None:
        log.info(
            "generation_done",
            generation=generation.number,
            group=group,
            mean_fitness=float(generation.fitness.mean()),
            best_fitness=float(generation.fitness.max()),
        )

    def round_started(self, fleet: Fleet, run: Run, now: float) -> None:
        assert fleet.open
        round_ = fleet.open.round
        self._reported_at = now if fleet.membership.present else -float("inf")
        generations = self._history.generations(at_most=2)
        log.info(
            "closing_started" if round_.closing else "round_started",
            round=round_.number,
            generation=round_.generation,
            total=len(round_.seeds),
            trials_left=run.plan.live_trials and run.trials_left,
            first_sim_mean=generations[0].mean_fitness,
            sim_mean=generations[-1].mean_fitness,
            **_named(fleet.playing),
        )
        self._warn_of_length(fleet, now)

    def _warn_of_length(self, fleet: Fleet, now: float) -> None:
        """Once a round, as soon as there is an estimate."""
        assert fleet.open
        round_, is_known = fleet.open.round, self._trials_are_timed or fleet.trial_lengths
        if is_known and round_.number > self._length_checked and (left := fleet.seconds_left(now)):
            self._length_checked = round_.number
            if left > LONG_ROUND_SECONDS and len(round_.seeds) > 2:
                setting = "closing_trials" if round_.closing else "round_size"
                log.warning(
                    "round_is_long", round=round_.number, eta_s=round(left), setting=setting
                )

    def progress(self, fleet: Fleet, now: float) -> None:
        if not fleet.open or fleet.paused or now - self._reported_at < PROGRESS_SECONDS:
            return
        self._reported_at, current = now, fleet.open
        number, done, total = current.round.number, len(current.endings), len(current.ids)
        if not fleet.membership.present:
            log.warning("waiting_for_agents", round=number, done=done, total=total)
            return
        self._warn_of_length(fleet, now)
        so_far = [end.fitness for end in current.endings.values() if isinstance(end, LiveTrial)]
        log.info(
            "round_progress",
            round=number,
            done=done,
            total=total,
            eta_s=round(fleet.seconds_left(now) or 0.0, 1),
            live_mean=float(np.mean(so_far)) if so_far else None,
            champion_flown=self._flown(),
            **_named(fleet.playing),
        )

    def round_done(self, outcome: RoundOutcome, update: Update, run: Run, fleet: Fleet) -> None:
        results, number = outcome.results, outcome.round.number
        if not results.trials:
            log.warning("round_failed", round=number, reason="no trial gave a fitness")
            return
        by_agent: dict[str, list[float]] = {}
        for trial in results.trials:
            by_agent.setdefault(trial.agent, []).append(trial.fitness)
        # A round may have been one group's alone, so the others are judged by their last.
        still_here = self._scores.keys() & fleet.membership.labels.values()
        self._scores = {agent: self._scores[agent] for agent in still_here} | by_agent
        its_rows = np.flatnonzero((results.round.chromosomes == update.champion).all(axis=1))
        its_trials = [results.trials[row] for row in its_rows.tolist()]
        self._records = {run.id_of(update.champion): _record(its_trials)}
        first, last = self._history.live_means_before(number)
        log.info(
            "round_done",
            round=number,
            generation=results.round.generation,
            trials=len(results.trials),
            live_mean=float(results.fitness.mean()),
            last_live_mean=last,
            first_live_mean=first,
            sim_mean=float(results.round.sim_fitness.mean()),
            champion_flown=self._flown(),
            trials_by_agent={agent: len(scores) for agent, scores in by_agent.items()},
            live_mean_by_agent={
                agent: float(np.mean(scores)) for agent, scores in by_agent.items()
            },
            far_behind=far_behind(self._scores),
        )

    def champion_changed(self, name: str, round_: int) -> None:
        if name != self._announced:
            record = self._records.get(name, {})
            log.info("champion_changed", champion=name, round=round_, record=record)

    def tell(self, news: News, run: Run, fleet: Fleet, now: float) -> None:
        match news:
            case RefusalNews(agent, reason):
                fleet.warnings.warn(now, "observation_refused", agent=agent, reason=reason)
            case BeliefNews(agent, placing, changed) if placing.group in run.groups:
                belief, group = placing.belief, run.groups[placing.group]
                about = {"round": run.rounds_done, "agent": agent}
                if changed:
                    log.warning("live_conditions_changed", **about)
                log.info(
                    "model_changed",
                    believes=belief.words,
                    grounds=belief.grounds,
                    misfit=belief.misfit,
                    **about | _about_group(run, group),
                )
            case ChampionNews(number, reason, gain) if number in run.groups:
                group = run.groups[number]
                about = _about_group(run, group) | _agents_of(run, group, fleet)
                self._announced = str(about["champion"])
                has_record = reason == "round" and run.plan.champion == "contest"
                log.info(
                    "champion_changed",
                    round=run.rounds_done,
                    record=self._records.get(self._announced, {}) if has_record else {},
                    reason=reason,
                    predicted=group.standing.predicted,
                    gain=gain,
                    expected=group.standing.expected,
                    **about,
                )
            case FlightNews(number, fitness, error, predicted, withdrawn) if number in run.groups:
                group = run.groups[number]
                (log.warning if withdrawn else log.info)(
                    "champion_withdrawn" if withdrawn else "champion_flown",
                    fitness=fitness,
                    fitness_ci=[fitness - 2 * error, fitness + 2 * error],
                    predicted=predicted,
                    before=group.standing.before,
                    **_about_group(run, group) | _agents_of(run, group, fleet),
                )

    def run_done(self, generation: int) -> None:
        champion = self._history.champion()
        assert champion
        scores = [trial.fitness for trial in self._history.closing_trials(champion)]
        # Under `live_trials`, there may be no closing ones.
        known = estimate(scores) if len(scores) > 1 else (champion.expected or {}).values()
        mean, *ends = known or [None]
        log.info(
            "run_done",
            generation=generation,
            champion_fitness=mean,
            champion_ci=ends or None,
            fresh_trials=len(scores),
        )

    def _flown(self) -> dict[str, float] | None:
        """The champion's record outside trials. The trial that chose it would flatter it."""
        champion = self._history.champion()
        return self._history.flown(champion) if champion else None


def far_behind(scores: Mapping[str, Sequence[float]]) -> dict[str, tuple[float, float]]:
    """The agents that do far worse than the rest, worst first, with their mean and the rest's.

    Fitness is skewed, so luck is ruled out by Mann and Whitney's test of ranks.
    """
    everyone, found = np.sort(np.concatenate(list(scores.values()))), {}
    total, limit = everyone.sum(), NormalDist().inv_cdf(FALSE_ALARMS / len(scores))
    for agent, own in scores.items() if len(scores) > 1 else ():
        others = len(everyone) - len(own)
        below, up_to = np.searchsorted(everyone, own), np.searchsorted(everyone, own, "right")
        excess = (below + up_to - len(everyone)).sum() / 2  # of its ranks, over the middle one
        is_sure = excess / np.sqrt(len(own) * others * (len(everyone) + 1) / 12) < limit
        mean, rest = float(np.mean(own)), float((total - sum(own)) / others)
        if is_sure and mean < rest - FAR_BEHIND * abs(rest):
            found[agent] = mean, rest
    return {agent: found[agent] for agent in sorted(found, key=found.__getitem__)[:MAX_NAMES]}


def _named(members: Iterable[Member]) -> dict[str, Any]:
    names = sorted(member.label for member in members)
    return {"agents": len(names), "agent_names": names[:MAX_NAMES]}


def _about_group(run: Run, group: Group) -> dict[str, Any]:
    champion = run.champion_of(group)
    return {"group": group.number, "champion": None if champion is None else run.id_of(champion)}


def _agents_of(run: Run, group: Group, fleet: Fleet) -> dict[str, Any]:
    members = fleet.membership.present.values()
    return _named(member for member in members if run.group_of(member.label) is group)


def _record(trials: Sequence[LiveTrial]) -> dict[str, float]:
    """Means for a trial."""
    if not trials:
        return {}
    record = {"trials": len(trials), "fitness": float(np.mean([trial.fitness for trial in trials]))}
    if all({"kills", "deaths"} <= trial.measures.keys() for trial in trials):
        for name in ("kills", "deaths"):
            record[name] = float(np.mean([trial.measures[name] for trial in trials]))
    return record
