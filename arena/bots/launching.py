"""Starting a bot's process in a folder of its own, and leaving nothing of either behind."""

import atexit
import os
import shutil
import signal
import site
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from arena.bots.client import launcher
from protocol.common.errors import RunError
from protocol.common.inputs import Inputs, parse_journal
from protocol.common.processes import Child
from protocol.common.sources import JOURNAL, Sources

_KEPT_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_LEAVING_SECONDS = 0.25  # for the code after `start`

_idle_launchers: list[Child] = []
_of_the_parent: list["Launch"] = []  # in a fork, kept so that their folders are not removed


class Launch:
    """`link` carries the bot's frames and replies, and `output` what it prints."""

    def __init__(
        self, sources: Sources, data: Mapping[str, Path], inputs: Inputs, *arguments: object
    ) -> None:
        """`arguments` are the last ones of `run_bot`."""
        self._folder = tempfile.TemporaryDirectory(
            prefix="palpilot-bot-", ignore_cleanup_errors=True
        )
        root = Path(self._folder.name).resolve()
        file = _copy(sources, data, root / (sources.origin.parent.name or "bot"))
        self._inputs, self._journal = inputs, (root / JOURNAL).open("w+b")  # outlasts its folder
        known = inputs.home, inputs.code, dict(inputs.seen), root / JOURNAL
        self._launcher = _take_launcher()
        self.link, their_link = socket.socketpair()
        self.output, their_output = socket.socketpair()
        self._code: int | None = None
        connection = self._launcher.connection
        try:
            with their_link, their_output, socket.socket(fileno=os.dup(connection.fileno())) as way:
                connection.send((str(root), str(file), known, *arguments))
                socket.send_fds(way, [b"\0"], [their_link.fileno(), their_output.fileno()])
            self.pid: int = connection.recv()
        except (EOFError, ConnectionError):
            raise RunError(f"cannot start a process for {sources.path.name}") from None

    def exit_code(self, seconds: float | None) -> int | None:
        """None if the bot is still running after that long. A signal's number is negative."""
        if self._code is None and self._launcher.connection.poll(seconds):
            try:
                self._code = self._launcher.connection.recv()
            except (EOFError, ConnectionError):  # someone has killed the launcher
                self._kill()
                self._code = -signal.SIGKILL
        return self._code

    @property
    def inherited(self) -> bool:
        return self._launcher.inherited

    def close(self) -> None:
        if self.inherited:
            _of_the_parent.append(self)
            return
        self.link.close()  # `start` returns
        if self.exit_code(_LEAVING_SECONDS) is None:
            self._kill()
            self.exit_code(None)
        self.output.close()
        with self._journal:
            self._inputs.add(parse_journal(self._journal.read()))
        self._folder.cleanup()
        _idle_launchers.append(self._launcher)

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def _copy(sources: Sources, data: Mapping[str, Path], folder: Path) -> Path:
    for name in (*sources.files, *data):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, content in sources.files.items():
        (folder / name).write_bytes(content)
    for name, original in data.items():
        with suppress(FileNotFoundError, PermissionError):  # the bot will say if it needed it
            shutil.copyfile(original, folder / name)
    return folder / sources.path.name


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
def stop_launchers() -> None:
    """Ends those that are idle. Their bots' CPU time then counts among our children's."""
    while _idle_launchers:
        with _idle_launchers.pop():
            pass
