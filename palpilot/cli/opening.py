"""The opening that commands share: their common flags, their settings, and their logs.

A command names the flags that it takes with `@flags`, and declares only its own options. Its first
argument is then an `Opening`, which holds the flags' values and makes settings of them. This module
is imported for `--help`, so it imports the settings and the logs only when a command runs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from palpilot.process import exit_after, stop_on_signals

if TYPE_CHECKING:
    from palpilot.settings import Settings

Command = Callable[..., None]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
RunDirectory = Annotated[Path, Argument(metavar="RUN")]
RESULTS = Option(metavar="DIR", help="Where the results are kept. It resumes from here.")

_ADDRESS = "tcp://127.0.0.1:5555 by default."
_WALLS_ONLY = "Play the map's walls and bases under the default physics."
_ACCEPT = "Resume although a file or a condition has changed. The run records the change."
# The type of each, and its option. Those up to `log_format` are the settings of the same names.
_FLAGS: dict[str, tuple[type, Any]] = {
    "agents": (int, Option(help="2 by default, and 1 for a task file.")),
    "arenas": (int, Option(help="Games that an agent plays at once.")),
    "speed": (float, Option(help="Run the live clock this many times faster.")),
    "generations": (int, Option(help="115 by default; 0 means until stopped.")),
    "minutes": (float, Option(help="Stop learning after so many minutes.")),
    "ray": (str, Option(metavar="ADDRESS", help="Play the simulated trials on this Ray cluster.")),
    "seed": (int, Option(help="0 by default.")),
    "dir": (Path, Option(metavar="RUN", help="Where the run is kept. It resumes from here.")),
    "accept_changes": (bool, Option("--accept-changes", help=_ACCEPT)),
    "bind": (str, Option(help=_ADDRESS)),
    "connect": (str, Option(help=_ADDRESS)),
    "keys": (Path, Option(metavar="DIR", help="Keys made by `palpilot keys`.")),
    "xpilot": (
        list[str],
        Option(metavar="HOST:PORT", help="An Xpilot 4.5.5 server; may be repeated."),
    ),
    "threads": (int, Option(help="By default, every core that may be used.")),
    "log_format": (str, Option(metavar="console|json", help="How to log.")),
    "map": (str, Option(metavar="FILE", help="A built-in map or an .xp file.")),
    "walls_only": (bool, Option("--walls-only", help=_WALLS_ONLY)),
    "config": (Path, Option(metavar="FILE", help="A TOML file of settings.")),
    "set": (list[str], Option(metavar="KEY=VALUE", help="Any setting; may be repeated.")),
    "port": (int, Option(help="8016 by default, or any free port if that is taken.")),
    "host": (str, Option(help="127.0.0.1 by default. Beyond loopback, a token is required.")),
    "token": (str, Option(envvar="WATCH_TOKEN", help="To require, in place of a random one.")),
}


class Opening:
    def __init__(self, flags: dict[str, Any]) -> None:
        site = {key: flags.pop(key, None) for key in ("host", "port", "token")}
        self.site = {key: value for key, value in site.items() if value is not None}  # of a page
        self.flags = flags  # None for each that was not given

    def settings(self, scope: str, **more: Any) -> "Settings":
        """`scope` names a `Scope`, outside which a `--set` is refused. `more` are further flags."""
        from palpilot.settings import Scope, load_settings, merge

        given, used = self.flags | more, Scope[scope].keys
        config, assignments = given.pop("config", None), given.pop("set", None)
        on_map = {key: given.pop(key, None) for key in ("map", "walls_only")}
        sides = dict.fromkeys(used & {"sim", "live"}, on_map)
        return load_settings(config, assignments or (), merge(sides, given), used)

    @contextmanager
    def process(self, role: str, scope: str, **more: Any) -> Iterator["Settings"]:
        """For a command that stays. Signals set `self.stop`, and the block ends the process."""
        self.stop = stop_on_signals()
        from palpilot.logs import SINKS, configure_logs

        settings = self.settings(scope, **more)
        configure_logs(role, SINKS[settings.log_format])
        with exit_after(json_errors=settings.log_format == "json"):
            yield settings


def flags(names: str) -> Callable[[Command], Command]:
    """Adds these flags, whose names are parted by spaces, to a command's own options."""
    shared = []
    for name in names.split():
        kind, option = _FLAGS[name]
        typed: Any = Annotated[kind | None, option]
        shared.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))

    def with_flags(command: Command) -> Command:
        @wraps(command)
        def opened(**arguments: Any) -> None:
            command(Opening({flag.name: arguments.pop(flag.name) for flag in shared}), **arguments)

        _, *own = signature(command).parameters.values()
        vars(opened)["__signature__"] = Signature([*own, *shared])  # which typer reads
        opened.__annotations__ = {option.name: option.annotation for option in own + shared}
        return opened

    return with_flags
