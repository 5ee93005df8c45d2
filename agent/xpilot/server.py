"""A private Xpilot server: on loopback, unannounced, and gone when its parent is.

`Hosting` says how to start one so that it plays the arena's game under given conditions. A
server's teams own their bases, whereas in the arena any ship may start on any base unless the
map's rules are kept. So for a game with allies, the bases are dealt to the teams anew each trial.
"""

import os
import shutil
import signal
import socket
import subprocess
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import monotonic, sleep

import numpy as np

from agent.xpilot.codec import contact
from arena.game.setups import Game, rules_of, teams_of, world_of
from arena.maps import blocks
from arena.maps.options import TRIAL_RULES
from arena.maps.reader import load_map, map_path
from arena.maps.xpfile import write_map
from arena.physics.state import share_out_bases
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import free_port

HOST = "127.0.0.1"
ROBOT_NICK = "Robo"
MAX_SHIPS = 64  # a server admits one in 7 frames, and drops those who have waited for 640
MAX_TEAMS = 10
_ROBOT_FILE = f"type: default\npara: 50 50\nname: {ROBOT_NICK}\n\n"
_ANSWER_SECONDS = 30
_MAX_MAP_BYTES = 4 << 20  # the largest map has 900 x 900 blocks
# Leads the server's process group, and ends it when our end of the pipe closes, however we die.
_WATCHDOG = ("/bin/sh", "-c", "read line; kill -s KILL 0")

ServerOptions = Mapping[str, bool | int | float | str]

_USUAL: ServerOptions = {
    **TRIAL_RULES.model_dump(by_alias=True),
    "allowShipShapes": False,
    "defaultShipShape": "(SH: 15,0 -9,8 -9,-8)(MG: 15,0)(EN: -9,0)",
    "itemProbMult": 0,  # guns alone, even on a map that leaves items at their default
    "allowViewing": True,  # or a player who is out of lives gets every second frame
    "robotsLeave": False,
    "robotsTalk": False,
    "maxClientsPerIP": 0,
    "noQuit": True,
    # A defaults file, the stock one included, adds gravity and items to maps that name none.
    "defaultsFileName": os.devnull,
    "passwordFileName": os.devnull,
}
_PRIVACY: ServerOptions = {"reportMeta": False, "serverHost": HOST}
_STEPPED: ServerOptions = {
    "timerResolution": 2,  # a frame for each SIGALRM, and the fewest of its own: two a second
    "idleRun": True,  # time passes with no player there
}


class ServerError(OSError):
    """A server cannot start, has stopped, or will not have us."""


def find_xpilots() -> str | None:
    return shutil.which("xpilots")


class PrivateServer(ExitStack):
    """Runs in real time or, if `stepped`, a frame for each `tick`.

    `game_map` is a file or its contents. It plays by a trial's rules, unless `options` differ.
    """

    def __init__(
        self,
        game_map: Path | bytes,
        *,
        robot: bool = False,
        stepped: bool = False,
        options: ServerOptions | None = None,
        port: int | None = None,
    ) -> None:
        super().__init__()
        program = find_xpilots()
        if not program:
            raise ServerError("xpilots is not on PATH: install the Xpilot 4.5.5 server")
        self.robot = robot
        settings = {
            **_USUAL,
            **(_STEPPED if stepped else {}),
            "minRobots": int(robot),
            "maxRobots": int(robot),
            **(options or {}),
            "map": "map.xp",
            "robotFile": "robots",
        }
        with ExitStack() as cleanup, TemporaryDirectory() as folder:  # read only at the start
            text = game_map if isinstance(game_map, bytes) else _read_map(game_map)
            Path(folder, "map.xp").write_bytes(text)
            Path(folder, "robots").write_text(_ROBOT_FILE)
            self._log = cleanup.enter_context(TemporaryFile("a+", encoding="latin-1"))
            self._socket = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            self._socket.bind((HOST, 0))  # first, or it might be given the port that is chosen
            self.port = settings["port"] = port or free_port(socket.SOCK_DGRAM)
            self._socket.connect((HOST, self.port))
            self._socket.settimeout(0.1)
            watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0)
            cleanup.enter_context(watchdog)
            self.process = subprocess.Popen(
                [Path(program).absolute(), *_arguments(settings), *_arguments(_PRIVACY)],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                process_group=watchdog.pid,
            )
            cleanup.callback(self._stop)
            self.sync()  # a signal any earlier would kill it
            if "map has no bases" in self._output():  # it would run, and admit nobody
                raise ServerError("the map has no bases")
            self.push(cleanup.pop_all())

    def sync(self) -> None:
        """Return once the server answers. By then it has read what its players sent before."""
        deadline = monotonic() + _ANSWER_SECONDS
        self._socket.send(contact.PING)
        while self.process.poll() is None:
            try:
                self._socket.recv(64)
                return
            except ConnectionRefusedError:  # not listening yet
                sleep(0.001)
                self._socket.send(contact.PING)
            except TimeoutError:
                pass
            if monotonic() > deadline:
                raise ServerError(f"xpilots has not answered for {_ANSWER_SECONDS} s")
        last_words = " ".join(self._output().splitlines()[-2:])
        raise ServerError(f"xpilots has stopped: {last_words}")

    def tick(self) -> None:
        self.process.send_signal(signal.SIGALRM)

    def _output(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def _stop(self) -> None:
        self.process.kill()  # on SIGTERM it sometimes hangs, and it has nothing to save
        self.process.wait()


def _read_map(path: Path) -> bytes:
    """Checked here, because xpilots quietly plays some other map when it cannot use this one."""
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_MAP_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the map {path}: {error.strerror}") from error
    if len(text) > _MAX_MAP_BYTES:
        raise InputError(f"the map {path} is larger than {_MAX_MAP_BYTES >> 20} MiB")
    lines = text.removeprefix(BOM_UTF8).splitlines()
    if not any(b"".join(line.split()).lower().startswith(b"mapdata:") for line in lines):
        raise InputError(f"{path} is no Xpilot map: it has no mapData")
    return b"\n".join(lines) + b"\n"


def _arguments(options: ServerOptions) -> list[str]:
    arguments = []
    for name, value in options.items():
        if isinstance(value, bool):
            arguments.append(f"-{name}" if value else f"+{name}")
        else:
            arguments += [f"-{name}", str(value)]
    return arguments


class Hosting:
    """Making one reads the map, and reports bad input."""

    def __init__(self, setup: Game) -> None:
        self.setup, conditions = setup, setup.conditions
        rules, teams = rules_of(conditions), teams_of(conditions)
        if len(teams) > MAX_SHIPS:
            raise InputError(f"a private server takes {MAX_SHIPS} ships at most, not {len(teams)}")
        self.deals_bases = not rules.team_play and len(set(teams)) < len(teams)
        self.teams: Sequence[int] | None = None  # of each ship, ours first, if there are any
        if team_play := rules.team_play or self.deals_bases:
            self.teams = teams = share_out_bases(world_of(conditions), teams)[0]
            if len(set(teams)) > MAX_TEAMS:
                raise InputError(f"a server has {MAX_TEAMS} teams at most, not {len(set(teams))}")
        self.options = rules.model_dump(by_alias=True) | {
            "teamPlay": team_play,
            "robotTeam": teams[-1],
            "reserveRobotTeam": setup.opponent is None,
        }
        self._map_text = _read_map(map_path("box" if conditions.walls_only else conditions.map))
        self._grid: blocks.Grid | None = None  # in place of the text's own blocks
        if conditions.walls_only or self.deals_bases:
            self._grid = load_map(conditions.map, conditions.walls_only).grid

    def map_file(self, rng: np.random.Generator) -> bytes:
        if self._grid is None:
            return self._map_text
        grid = self._grid.copy()
        if self.deals_bases and self.teams:
            bases = blocks.marked(grid, blocks.BASES)
            grid[bases] = rng.permutation(np.resize(self.teams, bases.sum()))
        rows = ["".join(row) for row in grid[::-1]]
        return write_map({"extraBorder": "no"}, rows, override=True).encode() + self._map_text
