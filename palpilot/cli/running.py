"""`run` and `learner` at a console: logs or a progress bar, and then a summary."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Event

from arena.bots.marks import evolved_in
from learner.store.reader import CHAMPION
from palpilot.logs import SINKS, STDERR, Sink, configure_logs, kills_to_deaths
from palpilot.logs.console import run_progress
from palpilot.process import exit_unfinished
from palpilot.runs.experiment import ResolvedRun, resolve_run
from palpilot.runs.learner import RUNS, new_directory, open_learner, run_locally
from palpilot.runs.status import read_status, summary
from palpilot.settings import Settings
from palpilot.web.watch import LocalPage

DUEL_TRIALS, DUEL_GAME_SECONDS = 500, 60_000


def learn(given: Settings, stop: Event, with_agents: bool, watch: bool = False) -> None:
    directory = given.dir or (new_directory() if with_agents else RUNS / "learner")
    run = resolve_run(given, directory, with_agents)
    page = LocalPage(directory, given.keys) if watch else None
    if stop.is_set():
        _end_stopped(run)
        return
    with _shown(run) as sink:
        if with_agents:
            run_locally(run, sink, stop.is_set, page.start if page else lambda: None)
        else:
            with open_learner(run) as running:
                running.serve(stop.is_set)
    if with_agents and given.log_format == "console" and not stop.is_set():
        _compare_with_opponent(run)
    if page and not stop.is_set():
        print(f"The page stays at {page.url} until Ctrl-C.", flush=True)
        stop.wait()


def _end_stopped(run: ResolvedRun) -> None:
    """A run with no limit goes on until it is stopped, so a stop does not cut it short."""
    if run.settings.generations or run.settings.minutes:
        exit_unfinished()


def _compare_with_opponent(run: ResolvedRun) -> None:
    """A duel under the live conditions, where one takes only a moment."""
    settings = run.settings
    is_slow = settings.task or settings.live_arena != "builtin" or evolved_in(run.directory)
    if is_slow or settings.schedule:
        return
    from arena.pilots.loading import BUILT_IN
    from palpilot.matches.duels import duel
    from palpilot.tasks.xpilot.task import XpilotTask

    conditions = XpilotTask(settings).live_schedule().at(0).conditions
    if conditions.opponent not in BUILT_IN or conditions.ships + conditions.enemies != 2:
        return
    trials = max(2, min(DUEL_TRIALS, round(DUEL_GAME_SECONDS / settings.trial_seconds)))
    # Named, since the opponent would otherwise play its own leg on the map that is usual for it.
    settings = settings.model_copy(update={"live": settings.live | {"map": conditions.map}})
    score = duel(str(run.directory / CHAMPION), conditions.opponent, trials, settings, live=True)
    print(f"Against {conditions.opponent}, in {trials} more trials under the live conditions:")
    for name, side in (("the champion", score), (conditions.opponent, score.b)):
        print(f"  {name:<13} fitness {side.fitness}, {kills_to_deaths(vars(side))}")
    verdicts = {"a": "The champion wins.", "b": f"The champion loses to {conditions.opponent}."}
    print(verdicts.get(score.winner or "", "It is too close to tell who wins."))


@contextmanager
def _shown(run: ResolvedRun) -> Iterator[Sink]:
    settings = run.settings
    for_a_person = settings.log_format == "console"
    plain = nullcontext(SINKS[settings.log_format])
    # A task file may print, or ask a question, where the bar would be.
    with_a_bar = for_a_person and STDERR.is_terminal and not settings.task
    with run_progress(settings, run.seconds_learnt) if with_a_bar else plain as sink:
        configure_logs("learner", sink)
        yield sink
    status = read_status(run.directory)
    if for_a_person:
        print("", *summary(status, run.directory), sep="\n")
    if status["state"] != "done":
        _end_stopped(run)
