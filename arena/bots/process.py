"""A bot in its own process and folder, for one game. Whatever it does, it can only forfeit.

A `_Launch` starts the process, and leaves nothing behind but the files that the bot saved. A
`BotProcess` trades frames for replies with it, within limits of time and output. Those guard
against accidents, and are no defence against a bot that means harm.
"""

import atexit
import os
import select
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, NoReturn

import msgpack
import structlog
from pydantic import Field, TypeAdapter

from arena.bots import wire
from arena.bots.client import launcher, main
from arena.bots.files import data_files, inputs_with_data, library_names, refuse_linkoping
from arena.bots.folders import SAVED, lay_out, stamps
from arena.bots.marks import Marks
from arena.bots.wire import QUIT, SCREEN_REACH, BotReply, BotWelcome, Frame, shortest
from arena.units import FPS
from protocol.bundles import JOURNAL, Bundle
from protocol.genes import Values
from protocol.inputs import Inputs
from protocol.plumbing.errors import InputError, RunError, printable
from protocol.plumbing.processes import Child

_KEPT_VARIABLES = ("HOME", "PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_LEAVING_SECONDS = 2  # for the code after `start`, which may save what the bot has learnt
# Time is counted in frames of real time that pass with no answer. A bot earns one for each
# answer, up to its reserve. Being suspended along with its game therefore costs it nothing.
START_SECONDS, RESERVE_SECONDS = 20, 3
OUTPUT_RESERVE, OUTPUT_A_FRAME = 1_000_000, 10_000  # bytes
MAX_COMMANDS = 2000  # in a frame
MAX_SAVED_GAMES, MAX_SAVED_BYTES = 1000, 1_000_000_000  # of one bot, in each of our processes
_MAX_ERRORS_LISTED = 50
_CHUNK = 1 << 16
_SHIPS = Frame._fields.index("ships")  # and the shots come next

_Operation = Annotated[int, Field(ge=wire.PRESS, le=wire.RESISTANCE)]
_Value = Annotated[int, Field(ge=-128, le=64 * wire.SETTING_UNIT)]
_Line = Annotated[str, Field(max_length=200)]
_check_reply = TypeAdapter(
    tuple[list[tuple[_Operation, _Value]], _Line, _Line, _Line, _Line, int | None]
).validator.validate_python

_idle_launchers: list[Child] = []
_of_the_parent: list["_Launch"] = []  # in a fork, kept so that their folders are not removed


class _Launch:
    """`link` carries the bot's frames and replies, and `output` what it prints."""

    def __init__(self, bot: "Bot", source: bytes, welcome: BotWelcome) -> None:
        self._folder = tempfile.TemporaryDirectory(
            prefix="palpilot-bot-", ignore_cleanup_errors=True
        )
        root, sources, inputs = Path(self._folder.name).resolve(), bot.sources, bot.inputs
        (root / main.TEMPORARY).mkdir(parents=True)
        self._bot, self._journal = bot, (journal := root / main.TEMPORARY / JOURNAL).open("w+b")
        self._place = sources.home if bot.attended else root / (sources.home.name or "bot")
        if not bot.attended:
            lay_out(self._place, sources.home, {**sources.files, bot.name: source}, bot.data)
        self._root, self._at_first = root, stamps(root)
        known = Inputs(inputs.home, inputs.code, dict(inputs.seen), journal)
        how = library_names(sources), source, sources.arguments
        self.launcher = _take_launcher()
        self.link, their_link = socket.socketpair()
        self.output, their_output = socket.socketpair()
        self._code: int | None = None
        connection = self.launcher.connection
        try:
            with their_link, their_output, socket.socket(fileno=os.dup(connection.fileno())) as way:
                connection.send((root, self._place / bot.name, known, list(welcome), *how))
                socket.send_fds(way, [b"\0"], [their_link.fileno(), their_output.fileno()])
            self.pid: int = connection.recv()
        except (EOFError, ConnectionError):
            raise RunError(f"cannot start a process for {sources.path.name}") from None

    def exit_code(self, seconds: float | None) -> int | None:
        """None if the bot is still running after that long. A signal's number is negative."""
        if self._code is None and self.launcher.connection.poll(seconds):
            try:
                self._code = self.launcher.connection.recv()
            except (EOFError, ConnectionError):  # someone has killed the launcher
                self.kill()
                self._code = -signal.SIGKILL
        return self._code

    def close(self) -> None:
        if self.launcher.inherited:
            _of_the_parent.append(self)
            return
        self.link.close()  # `start` returns
        if self.exit_code(START_SECONDS if self._bot.attended else _LEAVING_SECONDS) is None:
            self.kill()
            self.exit_code(None)
        self.output.close()
        with self._journal:
            self._bot.inputs.add_lines(self._journal.read())
        new, caches = stamps(self._root) - self._at_first, f"{self._root / main.HOME}/."
        saved = {path: size for path, size, _ in new if not str(path).startswith(caches)}
        if saved and sum(self._bot.saves) < MAX_SAVED_BYTES:
            self._bot.keep(saved, self._place)
        self._folder.cleanup()
        _idle_launchers.append(self.launcher)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def _take_launcher() -> Child:
    with suppress(IndexError):
        while not (child := _idle_launchers.pop()).alive:
            child.connection.close()
        return child
    # A bot gets none of the user's environment but its paths.
    environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | {
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "OMP_NUM_THREADS": "1",
        "MPLBACKEND": "Agg",
    }
    function = f"{launcher.__name__}:{launcher.serve.__name__}"
    return Child(function, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


@atexit.register
def _stop_launchers() -> None:
    """Ends those that are idle. Their bots' CPU time then counts among our children's."""
    while _idle_launchers:
        with _idle_launchers.pop():
            pass


class ForfeitError(InputError):
    """The bot can play no more of its game."""


class QuitError(ForfeitError):
    """The bot chose to leave."""


@dataclass(frozen=True, eq=False)
class Bot:
    sources: Bundle
    exceptions: Counter[str] = field(default_factory=Counter)  # over all its games in this process
    saves: list[int] = field(default_factory=list)  # each one's share of the limit, in bytes
    attended: bool = False  # it keeps its own folder, real time and luck, and its output is shown

    def __post_init__(self) -> None:
        refuse_linkoping(self.sources)

    @property
    def name(self) -> str:
        return self.sources.path.name

    @cached_property
    def data(self) -> dict[str, Path]:
        return data_files(self.sources)

    @cached_property
    def inputs(self) -> Inputs:
        return inputs_with_data(self.sources)

    @cached_property
    def marks(self) -> Marks | None:
        """None if it has none, or one that cannot be read. It can play all the same."""
        with suppress(InputError):
            return Marks(self.sources)
        return None

    def introduce(self) -> BotReply:
        """Runs it as far as `start`, for the name and team that it asks for."""
        nowhere = BotWelcome([b"\0"], wraps=False, shot_speed=1, fire_repeat=1, fps=FPS, seed=0)
        rehearsing = replace(self, saves=[MAX_SAVED_BYTES])  # so that nothing is kept
        with closing(BotProcess(rehearsing, nowhere)) as process:
            return process.greeting

    def keep(self, sizes: dict[Path, int], folder: Path) -> None:
        """The files that it saved in one game, where it worked in `folder`."""
        top = Path.cwd() / SAVED / f"{folder.name}-{self.sources.path.stem}"
        game = top / f"{datetime.now():%Y%m%d-%H%M%S-%f}"
        names = {file: os.path.relpath(file, folder).replace("../", "above/", 1) for file in sizes}
        log = structlog.get_logger().bind(bot=self.name, files=sorted(names.values())[:10])
        self.saves.append(max(sum(sizes.values()), MAX_SAVED_BYTES // MAX_SAVED_GAMES))
        try:
            for file, name in names.items():
                (game / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, game / name)
            if len(self.saves) == 1:
                log.info("bot_saved_files", kept_for_each_game_in=str(top))
            if sum(self.saves) >= MAX_SAVED_BYTES:
                raise OSError(f"{top} has reached its limit")
        except OSError as error:
            log.warning("bot_files_no_longer_kept", reason=str(error))
            self.saves.append(MAX_SAVED_BYTES)

    def count_exception(self, line: str) -> None:
        if line not in self.exceptions and len(self.exceptions) >= _MAX_ERRORS_LISTED:
            line = "other exceptions"
        if line not in self.exceptions:
            structlog.get_logger().warning("bot raised an exception", bot=self.name, error=line)
        self.exceptions[line] += 1


_loaded: dict[tuple[Path, str], Bot] = {}


def load_bot(sources: Bundle) -> Bot:
    """One `Bot` for each place, content and inputs, so that its exceptions are counted together."""
    bot, key = Bot(sources), (sources.path, sources.digest)
    if (old := _loaded.get(key)) is None or (old.inputs, old.data) != (bot.inputs, bot.data):
        _loaded[key] = bot
    return _loaded[key]


class BotProcess:
    """Joins on creation. Creating one and `answer` raise ForfeitError, having cleaned up."""

    def __init__(self, bot: Bot, welcome: BotWelcome, values: Values | None = None) -> None:
        """`values` are for its genes, if it has any."""
        if bot.attended:
            welcome = welcome._replace(seed=None)
        self._bot, self._welcome = bot, welcome
        source, self._hint = bot.sources.files[bot.name], ""  # at why it may forfeit
        if bot.marks and values is not None:
            numbers = bot.marks.numbers(bot.marks.genes.named(values))
            source = bot.marks.source_with(numbers)
            self._hint = ", ".join(f"{name} = {number}" for name, number in numbers.items())
        code = b"".join(bot.sources.files.values())
        if (b"argv" in code or b"argparse" in code) and not bot.sources.arguments:
            self._hint = f'it has no arguments; to give it some, name it as "{bot.name} 0110"'
        self._launch = launch = _Launch(bot, source, welcome)
        self.id, self.close = launch.pid, weakref.finalize(self, launch.close)
        launch.link.setblocking(False)
        self._link, self._output = launch.link.fileno(), launch.output.fileno()
        self._poll = select.poll()
        self._poll.register(self._output, select.POLLIN)  # first, so that last words are heard
        self._poll.register(self._link, select.POLLIN)
        self._pack = msgpack.Packer().pack
        self._replies = msgpack.Unpacker(max_buffer_size=2 * _CHUNK, max_array_len=MAX_COMMANDS)
        self._output_left, self._patience = OUTPUT_RESERVE, START_SECONDS * FPS
        self.greeting = self._receive(f"it did not call start within {START_SECONDS} s")

    def answer(self, frame: Frame) -> BotReply:
        """Ships and shots beyond the screen are left out here."""
        if self._launch.launcher.inherited:
            self._forfeit("its game began before this process was forked; begin a new one")
        self._patience = min(self._patience + 1, RESERVE_SECONDS * FPS)
        self._output_left = min(self._output_left + OUTPUT_A_FRAME, OUTPUT_RESERVE)
        with suppress(OSError):  # its reply, or the lack of one, will tell why
            os.write(self._link, self._pack(self._on_screen(frame)))
        reply = self._receive(f"it hung, or fell {RESERVE_SECONDS} s behind real time")
        if reply.error:
            self._bot.count_exception(printable(reply.error, ""))
        return reply

    def _on_screen(self, frame: Frame) -> tuple[object, ...]:
        x, y, ships, shots, reach = frame.x, frame.y, frame.ships, frame.shots, SCREEN_REACH
        near = [ship[1:3] for ship in ships]
        if self._welcome.wraps:
            width, height = self._welcome.size
            shots = [(x + shortest(u - x, width), y + shortest(v - y, height)) for u, v in shots]
            near = [(x + shortest(u - x, width), y + shortest(v - y, height)) for u, v in near]
        places = zip(ships, near, strict=True)
        ships = [ship for ship, (u, v) in places if abs(u - x) < reach and abs(v - y) < reach]
        shots = [(u, v) for u, v in shots if abs(u - x) < reach and abs(v - y) < reach]
        return (*frame[:_SHIPS], ships, shots, *frame[_SHIPS + 2 :])

    def _receive(self, if_late: str) -> BotReply:
        waiting_since = time.monotonic()
        while True:
            for descriptor, _ in self._poll.poll(1000 / FPS):
                if descriptor == self._output:
                    self._take_output()
                elif reply := self._take_reply():
                    return reply
            if time.monotonic() - waiting_since >= 1 / FPS:
                self._patience, waiting_since = self._patience - 1, time.monotonic()
            if self._patience < 0:
                self._launch.kill()
                self._forfeit(if_late)

    def _take_output(self) -> None:
        text = os.read(self._output, _CHUNK)
        if not text:
            self._poll.unregister(self._output)
        self._output_left -= len(text)
        if self._output_left < 0:
            self._launch.kill()
            self._forfeit(f"it flooded its output, beyond {OUTPUT_A_FRAME // 1000} kB a frame")
        if self._bot.attended:
            sys.stderr.buffer.write(text)
            sys.stderr.buffer.flush()

    def _take_reply(self) -> BotReply | None:
        try:
            data = os.read(self._link, _CHUNK)
        except ConnectionError:
            data = b""
        if not data:
            self._forfeit(self._how_it_ended())
        try:
            self._replies.feed(data)
            reply = BotReply(*_check_reply(self._replies.unpack()))
        except msgpack.OutOfData:
            return None
        except (ValueError, msgpack.UnpackException):
            self._forfeit(f"it gave more than {MAX_COMMANDS} commands in a frame, or garbled them")
        if reply.ending:
            self._forfeit(reply.ending)
        return reply

    def _how_it_ended(self) -> str:
        code = self._launch.exit_code(RESERVE_SECONDS)
        if code is None:
            return "it closed its link to the game"
        if code == -signal.SIGXFSZ:
            return f"it wrote a file of more than {main.MAX_FILE_BYTES // 10**6} MB"
        if code < 0:
            return f"it crashed: {signal.strsignal(-code)}"
        return f"it exited with status {code}"

    def _forfeit(self, cause: str) -> NoReturn:
        self.close()
        kind, hint = QuitError if cause == QUIT else ForfeitError, self._hint and f" ({self._hint})"
        raise kind(printable(f"{self._bot.name} forfeits: {cause}{hint}", ""))
