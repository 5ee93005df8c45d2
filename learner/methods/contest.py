"""The champion by contest: it gives way only to a pilot that is shown to be better.

A round then tests the champion, a challenger from the latest generation and the last contest's
runner-up many times each, beside a sample of the population. A pilot's fitness is estimated from
both its simulated and its live trials. The less the simulator agrees with live play, the less
weight it gets.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from learner.methods.biases import penalties, softened
from learner.plan import draw_seeds
from learner.rounds import Notes, RoundResults, Update
from learner.simulator import Scorer
from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome

SAMPLE_SHARE = 0.25  # of a round's trials, for the population
SIMULATED_PER_LIVE = 8  # trials
MAX_SIMULATED = 128  # for one pilot
MARGIN = 1.0  # standard errors by which a pilot must lead the champion


def contest_rows(contestants: Sequence[Chromosomes], size: int) -> Chromosomes:
    """The contestants' share of a round of `size` trials. They get equal numbers of them."""
    distinct = np.array(list({row.tobytes(): row for row in contestants}.values()))
    each = max(1, int(size * (1 - SAMPLE_SHARE)) // len(distinct))
    return np.repeat(distinct, each, axis=0)[:size]


def decide(
    update: Update,
    champion: Chromosomes | None,
    results: RoundResults,
    genome: Genome,
    score: Scorer,
    rng: np.random.Generator,
) -> Update:
    """The update with the contest's winner and runner-up. `champion` is the one that defends."""
    live: dict[bytes, list[float]] = {} if champion is None else {genome.pack(champion): []}
    for chromosome, trial in zip(results.round.chromosomes, results.trials, strict=True):
        live.setdefault(genome.pack(chromosome), []).append(trial.fitness)
    pilots = genome.unpack(b"".join(live))

    seeds = draw_seeds(rng, MAX_SIMULATED)
    simulated = []
    for pilot, trials in zip(pilots, live.values(), strict=True):
        its_seeds = seeds[None, : SIMULATED_PER_LIVE * len(trials) or MAX_SIMULATED]
        simulated.append(score(pilot[None], its_seeds)[0])
    tables = [*simulated, *map(np.array, live.values())]
    scores, ends = np.concatenate(tables), np.cumsum([len(table) for table in tables[:-1]])
    soft = np.split(softened(scores), ends)
    fitness, variance = estimates(soft[: len(pilots)], soft[len(pilots) :])

    # The luckiest of many single trials always looks good, so a sample can only be runner-up.
    counts = np.array([len(trials) for trials in live.values()])
    may_win = counts >= min(2, counts.max())
    # Nothing outweighs a huge penalty, so only those that met the fewest in live play may win.
    met = np.array([part.sum() for part in np.split(penalties(scores), ends)[len(pilots) :]])
    risk = met / np.maximum(counts, 1)
    least_risk = risk[may_win].min()
    may_win &= risk == least_risk
    caution = fitness - 2 * MARGIN * np.sqrt(variance)
    if champion is None or risk[0] > least_risk:
        winner = int(np.where(may_win, caution, -np.inf).argmax())
    else:
        leads = may_win * (fitness - fitness[0] - MARGIN * np.sqrt(variance + variance[0]))
        winner = int(leads.argmax()) if leads.max() > 0 else 0
    others = [int(pilot) for pilot in np.argsort(-caution, kind="stable") if pilot != winner]
    notes = update.notes | Notes(champion_estimate=float(fitness[winner]))
    runner_up = pilots[others[0]] if others else None
    return replace(update, champion=pilots[winner], runner_up=runner_up, notes=notes)


def estimates(simulated: Sequence[Values], live: Sequence[Values]) -> tuple[Values, Values]:
    """Each pilot's live fitness and the variance of that estimate, from its trials of both kinds.

    This is the normal model with a normal prior. Before its live trials, a pilot's fitness is
    its simulated mean plus the usual surprise (live less simulated). That prior's variance is the
    simulated mean's own, plus the simulator's error: the part of the squared surprises that
    chance does not explain. The live mean and the prior are then weighted by their precisions.
    """
    sim_mean = np.array([trials.mean() for trials in simulated])
    spreads, sizes = np.array([(trials.var(ddof=1), len(trials)) for trials in simulated]).T
    # A few trials may agree by chance, so no pilot is taken to vary less than the usual one.
    sim_variance = np.maximum(spreads, np.average(spreads, weights=sizes - 1)) / sizes
    counts = np.array([len(trials) for trials in live])
    tested = counts > 0
    live_mean = np.array([trials.sum() for trials in live]) / np.maximum(counts, 1)
    repeats = (counts - 1)[tested].sum()
    if repeats:
        scatter = sum(trials.var() * len(trials) for trials in live if len(trials)) / repeats
    else:
        scatter = spreads.mean()
    live_variance = scatter / np.maximum(counts, 1)

    surprise = live_mean - sim_mean
    unexplained = surprise**2 - live_variance - sim_variance
    prior_mean = sim_mean + np.average(surprise, weights=counts)
    prior_variance = sim_variance + max(0.0, np.average(unexplained, weights=counts))
    total = prior_variance + live_variance
    weight = tested * np.divide(prior_variance, total, out=np.ones_like(total), where=total > 0)
    return prior_mean + weight * (live_mean - prior_mean), (1 - weight) * prior_variance
