"""A process that forks a fresh copy of itself for each game, which then becomes the bot.

Starting Python would cost as much as a short game. The launcher runs no bot's code itself, so every
game begins from the same state, and it can always end a bot, with any processes that the bot began.
"""

import gc
import os
import shutil
import signal
import socket
import warnings
from contextlib import suppress

from arena.bots.client.main import run_bot
from protocol.plumbing.processes import parent


def serve() -> None:
    """For each job, it answers with the bot's process id, and later with its exit code."""
    gc.freeze()
    while True:
        try:
            folder, *job = parent().recv()
        except (EOFError, ConnectionError):
            return None
        with socket.socket(fileno=os.dup(parent().fileno())) as carrier:
            _, (link, output), _, _ = socket.recv_fds(carrier, 1, 2)
        with warnings.catch_warnings(action="ignore"):  # our one other thread holds no lock
            bot = os.fork()
        os.setpgid(bot, bot)  # in both, so that neither need wait for the other
        if not bot:
            _detach(link, output)
            return run_bot(link, folder, *job)
        os.close(link)
        os.close(output)
        try:
            _outlive(bot)
            parent().poll(None)  # the game takes what the bot saved, before its next job
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # even if the game's process has been killed


def _detach(link: int, output: int) -> None:
    parent().close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.set_inheritable(link, False)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


def _outlive(bot: int) -> None:
    try:
        parent().send(bot)
        code = os.waitstatus_to_exitcode(os.waitpid(bot, 0)[1])
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(bot, signal.SIGKILL)
    with suppress(ConnectionError):
        parent().send(code)
