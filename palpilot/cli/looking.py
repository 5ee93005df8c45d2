"""The commands that show a run or a pilot to a person."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from palpilot.cli import options as opt
from palpilot.process import exit_after, stop_on_signals
from protocol.plumbing.errors import InputError

Host = Annotated[str, Option(help="On an address other than loopback, a token is required.")]
Port = Annotated[int | None, Option(help="8016 by default, or any free port if that is taken.")]
Token = Annotated[
    str, Option(envvar="WATCH_TOKEN", help="The token to require, in place of a random one.")
]

ALONE_KEYS = {"live"}
ATTACHED_KEYS = {"live", "pilot", "fitness", "name", "keys"}


def watch(
    directory: Annotated[Path, Argument(metavar="RUN")],
    port: Port = None,
    host: Host = "127.0.0.1",
    token: Token = "",
    learner: Annotated[
        str | None, Option(metavar="HOST", help="Where the learner runs, if not on this machine.")
    ] = None,
    keys: opt.Keys = None,
    log_format: opt.LogFormat = None,
) -> None:
    """Serve a web page of a run, live or finished."""
    stop = stop_on_signals()
    import structlog

    from palpilot.logs import SINKS, configure_logs
    from palpilot.settings import load_settings
    from palpilot.web.server import PageServer
    from palpilot.web.watch.page import check_run, watching
    from protocol.transport.keys import AgentKeys

    log_format = load_settings(None, (), {"log_format": log_format}, ()).log_format
    configure_logs("watch", SINKS[log_format])
    with exit_after(json_errors=log_format == "json"):
        check_run(directory)
        if learner and ("/" in learner or ":" in learner.rpartition("]")[2]):
            raise InputError(f"--learner takes a host's name or address alone, not {learner}")
        agent_keys = AgentKeys.load(keys) if keys else None
        site = PageServer.open(host, port, token)
        with watching(directory, site, learner, agent_keys):
            if log_format == "json":
                structlog.get_logger().info("page_served", url=site.url)
            else:
                print(f"Watch {directory} at {site.url}", flush=True)
            stop.wait()


def play(
    pilot: Annotated[
        str | None,
        Argument(
            help="The enemy: a pilot, champion or bot file; sel by default. "
            "With --learn, the pilot to evolve."
        ),
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="Start a learner too, whose pilot evolves against you.")
    ] = False,
    connect: Annotated[
        str | None, Option(metavar="ADDRESS", help="Be an agent of the learner there.")
    ] = None,
    directory: opt.Directory = None,
    keys: opt.Keys = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    port: Port = None,
    host: Host = "127.0.0.1",
    token: Token = "",
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Fly a ship by keyboard, in a browser, against a pilot or against a learner."""
    stop = stop_on_signals()
    from palpilot.logs import configure_logs, write_console
    from palpilot.runs.learner import new_directory, open_learner
    from palpilot.runs.local import on_any_port
    from palpilot.runs.status import read_status, summary
    from palpilot.settings import Scope, load_settings

    _check_mode(pilot, learn, connect, directory, keys)
    from palpilot.web import play as modes
    from palpilot.web.play import PlayPage
    from palpilot.web.server import PageServer

    flags = opt.map_flags(map_, walls_only, "live", *(["sim"] if learn else []))
    if learn or connect:
        flags |= {"pilot": pilot, "connect": connect, "dir": directory, "keys": keys}
    learning_keys = (ATTACHED_KEYS | Scope.LEARNER.keys) - {"task", "log_format"}
    used = learning_keys if learn else ATTACHED_KEYS if connect else ALONE_KEYS
    settings = load_settings(config, assignments or (), flags, used)
    configure_logs("play", write_console)
    page = PlayPage("the learner" if learn or connect else Path(pilot or "sel").stem)
    site = PageServer.open(host, port, token)
    with exit_after(json_errors=False), site.serving(page.app()):
        invitation = f"Play at {site.url}"
        if learn:
            directory = settings.dir or new_directory()
            run = modes.run_for_a_person(settings, directory)
            modes.agent_settings(run.settings)
            with open_learner(on_any_port(run)) as running:
                own = modes.agent_settings(running.settings)
                print(invitation, flush=True)
                modes.play_and_learn(running, own, page, stop.is_set)
            print("", *summary(read_status(directory), directory), sep="\n")
        elif connect:
            own = modes.agent_settings(settings)
            print(invitation, flush=True)
            modes.play_attached(own, page, stop.is_set)
        else:
            arena = modes.lone_arena(pilot or "sel", settings, page)
            print(invitation, flush=True)
            modes.play_alone(arena, stop.is_set)


def _check_mode(
    pilot: str | None, learn: bool, connect: str | None, directory: Path | None, keys: Path | None
) -> None:
    if learn and connect:
        raise InputError("--learn starts a learner and --connect joins one; give one of them")
    if directory and not learn:
        raise InputError("--dir has no effect without --learn")
    if keys and not (learn or connect):
        raise InputError("--keys has no effect without --connect or --learn")
    if connect and pilot and not pilot.lower().endswith(".py"):
        raise InputError("with --connect the learner chooses the pilot; name only its .py file")


EXPLAIN_KEYS = {"seed", "threads", "fitness", "trial_seconds", "live"}


def explain(
    champion: Annotated[
        str, Argument(help="A champion file, a run's directory, a built-in pilot or a pilot file.")
    ],
    opponent: Annotated[str | None, Option(help="By default the run's, or else sel.")] = None,
    trials: Annotated[int | None, Option(help="For each gene or input; 200 in a duel.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page here too, with pictures and CSV.")
    ] = None,
    seed: opt.Seed = None,
    map_: opt.Map = None,
    walls_only: opt.WallsOnly = None,
    threads: opt.Threads = None,
    as_json: opt.AsJson = False,
    config: opt.Config = None,
    assignments: opt.Assignments = None,
) -> None:
    """Show how a pilot lives and dies: its rules, its deaths, and the genes that matter."""
    from rich.progress import Progress

    from palpilot.logs import STDERR
    from palpilot.matches.explanation import explain_named
    from palpilot.reports.of_pilot import print_explanation
    from palpilot.settings import load_settings, merge

    flags = merge(opt.map_flags(map_, walls_only, "live"), {"live": {"opponent": opponent}})
    flags |= {"seed": seed, "threads": threads}
    settings = load_settings(config, assignments or (), flags, EXPLAIN_KEYS)
    with Progress(console=STDERR, transient=True, disable=not STDERR.is_terminal) as progress:
        bar = progress.add_task("playing", total=1)
        found = explain_named(
            champion, settings, trials, lambda share: progress.update(bar, completed=share)
        )
    if as_json:
        print(json.dumps(found.as_json()))
    else:
        print_explanation(found)
    if out:
        from palpilot.reports.of_pilot import explanation_sections
        from palpilot.reports.page import Page, write_page

        text = "How this pilot lives and dies in the built-in arena."
        page = write_page(Page(f"Pilot: {champion}", text, explanation_sections(found)), out)
        STDERR.print(f"The page is {page}", markup=False, highlight=False, soft_wrap=True)
