"""`run` and `learner`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from palpilot.cli import options as opt
from palpilot.cli.progress import run_progress
from palpilot.launch.learner import RUNS, new_directory, open_learner, resolve_settings
from palpilot.launch.local import run_locally
from palpilot.launch.logs import SINKS, STDERR, Sink, configure_logs
from palpilot.launch.process import exit_after, stop_on_signals
from palpilot.reports.status import read_status, summary
from palpilot.settings import LEARNER_KEYS, RUN_KEYS, Settings, load_settings
from palpilot.web.local_page import LocalPage


def run(
    agents: Annotated[int | None, Option(help="2 by default.")] = None,
    arenas: opt.Arenas = None,
    speed: opt.Speed = None,
    generations: opt.Generations = None,
    seed: opt.Seed = None,
    directory: opt.Directory = None,
    watch: Annotated[
        bool, Option("--watch", help="Serve a web page of the run, until Ctrl-C.")
    ] = False,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Run a learner and its agents as separate processes on this machine."""
    stop = stop_on_signals()
    flags = opt.map_flags(map_, walls_only, "sim", "live")
    flags |= {"agents": agents, "arenas": arenas, "speed": speed, "generations": generations}
    flags |= {"seed": seed, "dir": directory, "log_format": log_format}
    settings = load_settings(config, assignments or (), flags, RUN_KEYS)
    directory = settings.dir or new_directory()
    settings = resolve_settings(settings, directory)
    page = LocalPage(directory, settings.keys) if watch else None

    def keep_the_page() -> None:
        if page and not stop.is_set():
            print(f"The page stays at {page.url} until Ctrl-C.", flush=True)
            stop.wait()

    with _learner_process(settings, directory, keep_the_page) as sink:
        run_locally(settings, directory, sink, stop.is_set, page.start if page else lambda: None)


def learner(
    bind: Annotated[str | None, Option(help="tcp://127.0.0.1:5555 by default.")] = None,
    generations: opt.Generations = None,
    seed: opt.Seed = None,
    directory: opt.Directory = None,
    keys: opt.Keys = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Run the learner, in runs/learner unless --dir is given. It resumes the run there."""
    stop = stop_on_signals()
    flags = opt.map_flags(map_, walls_only, "sim")
    flags |= {"bind": bind, "generations": generations, "seed": seed, "dir": directory}
    flags |= {"keys": keys, "log_format": log_format}
    settings = load_settings(config, assignments or (), flags, LEARNER_KEYS)
    directory = settings.dir or RUNS / "learner"
    settings = resolve_settings(settings, directory)
    with _learner_process(settings, directory), open_learner(settings, directory) as running:
        running.serve(stop.is_set)


@contextmanager
def _learner_process(
    settings: Settings, directory: Path, afterwards: Callable[[], None] = lambda: None
) -> Iterator[Sink]:
    """Logs or a progress bar while the block runs; then a summary, and the process ends."""
    as_json = settings.log_format == "json"
    with exit_after(json_errors=as_json):
        plain = nullcontext(SINKS[settings.log_format])
        in_terminal = STDERR.is_terminal and not as_json
        with run_progress(settings, settings.speed) if in_terminal else plain as sink:
            configure_logs("learner", sink)
            yield sink
        if not as_json:
            print("", *summary(read_status(directory), directory), sep="\n")
        afterwards()
