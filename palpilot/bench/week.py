"""The part of the benchmark that opens a short run and a week's, in every way that a user can.

The week is stored in seconds: it is one real generation and its games, varied again and again.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

import numpy as np

from learner.optimisers.ga import coin_flips
from learner.plan import Plan
from learner.rounds import Generation, Update, make_round
from learner.run import Run
from learner.service.learner import GENERATIONS_ALL_KEPT, THEN_ONE_IN
from learner.store.reader import DATABASE
from learner.store.writer import Store
from palpilot.bench.processes import afresh, cost_of
from palpilot.bench.soak import ROUNDS_A_WEEK
from palpilot.runs.experiment import resolve_run
from palpilot.runs.learner import on_any_port, open_learner
from palpilot.settings import Settings
from palpilot.studies.methods import play_round
from palpilot.tasks.base import load_task, new_run
from protocol.champions import ChampionFile

ANYTIME_GENERATIONS = 1500  # in a round, at ten a second
AGENTS = 8
SHORT_RUN, WEEK = 10, round(ROUNDS_A_WEEK)  # rounds
_ROUNDS_A_COMMIT = 200
_EVERY_SECOND = "/api/status", "/api/details"
_AT_FIRST = "/", "/plotly.min.js", *_EVERY_SECOND


def week() -> None:
    for preset in ("paper", "strong"):
        short = _uses_of_a_run(preset, SHORT_RUN)
        print(f"a run under {preset}, after {SHORT_RUN} rounds and after a week's {WEEK:,}")
        for use, cost in _uses_of_a_run(preset, WEEK).items():
            print(f"  {use}: {short[use]}; then {cost}")


def _uses_of_a_run(preset: str, rounds: int) -> dict[str, str]:
    with TemporaryDirectory() as run:
        long_run(Path(run), preset, rounds)
        costs = {"its store": f"{Path(run, DATABASE).stat().st_size / 1e6:,.0f} MB"}
        if rounds == SHORT_RUN:
            cost_of("explain", run, "--trials", 2, "--set", "trial_seconds=1")  # it compiles
        of_page = afresh(f"{__name__}:page", Path(run))
        seconds = {"resuming": afresh(f"{__name__}:resume", Path(run))} | of_page
        costs |= {command: cost_of(command, run) for command in ("status", "report", "export")}
    return costs | {use: f"{seconds[use]:.2f} CPU-seconds" for use in seconds}


def long_run(folder: Path, preset: str, rounds: int) -> None:
    """A learner can resume it. Each round has a new champion, which is the most to store."""
    given = Settings(preset=preset, generations=0)
    with open_learner(on_any_port(resolve_run(given, folder))) as running:
        plan, task = running.settings, running.task
    simulator, rng = task.simulator(1), np.random.default_rng(0)
    run = new_run(plan, task, simulator)
    genome, size = run.genome, plan.round_size or plan.population
    real = make_round(plan, 1, 1, run.evolve().chromosomes[:size], run.generation.fitness[:size])
    agents = {f"agent-{number + 1}": simulator for number in range(AGENTS)}
    trials = play_round(agents, real, genome, run.biasing).results.trials
    with closing(Store(folder, genome)) as store:
        for number in range(1, rounds + 1):
            for latest in _generations(run, _numbers_kept(plan, number), rng):
                store.add_generation(latest, whole=not plan.anytime)
            rows = rng.permutation(size)
            if plan.champion == "contest":  # its few contestants fill most of a round
                rows[size // 4 :] = np.resize(rows[:3], size - size // 4)
            tested = latest.chromosomes[rows]
            round_ = make_round(plan, number, latest.number, tested, latest.fitness[rows])
            store.add_round(round_)
            for index, row in enumerate(rng.integers(size, size=size).tolist()):
                store.add_trial(round_, index, trials[row])
            store.finish_round(number, Update(latest.biases[rows], tested[0]), latest.number)
            store.set_champion(
                ChampionFile(
                    pilot=task.name,
                    id=run.id_of(tested[0]),
                    round=number,
                    generation=latest.number,
                    genes=task.describe(genome.decode(tested[0])),
                )
            )
            if number % _ROUNDS_A_COMMIT == 0 or number == rounds:
                run.main.latest, run.main.champion = latest, tested[0]
                store.set_checkpoint(run.checkpoint(), lambda _: None)
                store.commit()


def _numbers_kept(plan: Plan, round_: int) -> range:
    """Of the generations that lead up to this round."""
    count = ANYTIME_GENERATIONS if plan.anytime else plan.interval
    before = (round_ - 1) * count
    step = 1 if before < GENERATIONS_ALL_KEPT else min(THEN_ONE_IN, count)
    return range(before + step, before + count + 1, step)


def _generations(run: Run, numbers: range, rng: np.random.Generator) -> Iterator[Generation]:
    """An anytime run keeps only its generations' figures, so their chromosomes stay as they are."""
    first = run.generation
    for number in numbers:
        luck = rng.uniform(0.8, 1.2, (2, len(first.fitness)))
        chromosomes = first.chromosomes
        if not run.plan.anytime:
            chromosomes = chromosomes ^ coin_flips(chromosomes.shape, run.plan.mutation, rng)
        yield Generation(number, chromosomes, first.fitness * luck[0], first.biases * luck[1])


def page(directory: Path) -> dict[str, float]:
    """CPU-seconds for what a browser asks of the server, and for asking."""
    from palpilot.web.server import PageServer
    from palpilot.web.watch import FRESH_SECONDS, watching

    def fetch(*paths: str) -> float:
        started = time.process_time()
        for path in paths:
            with browser.open(urljoin(site.url, path)) as response:
                response.read()
        return time.process_time() - started

    site, browser = PageServer(port=0), build_opener(ProxyHandler({}))
    with watching(directory, site, None, None):
        first_load, refreshes = fetch(*_AT_FIRST), []
        for _ in range(3):
            time.sleep(FRESH_SECONDS)
            refreshes.append(fetch(*_EVERY_SECOND))
        replays = [fetch(f"/api/replay?round=1&opponent=sel&seed={seed}") for seed in (0, 1)]
    return {
        "the page's first load": first_load,
        "the page's refresh": min(refreshes),
        "a replay on the page": replays[-1],
    }


def resume(directory: Path) -> float:
    """From after the imports until the learner listens."""
    load_task(Settings())
    started = time.process_time()
    with open_learner(on_any_port(resolve_run(Settings(), directory))):
        return time.process_time() - started
