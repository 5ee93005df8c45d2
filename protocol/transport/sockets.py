"""ZeroMQ sockets with safe options: who may connect, and nothing that blocks or grows.

Each connection is an open file, and a process usually starts with leave for only 1,024. So the
learner raises its limit, hangs up on those who take its last files, and repeats work that found
none free in the meantime.
"""

import errno
import ipaddress
import os
import re
import resource
import socket
import threading
import time
from collections.abc import Callable, Container
from contextlib import suppress
from socket import AF_INET, getaddrinfo
from typing import Any, TypeVar
from urllib.parse import urlsplit

import zmq
from zmq.auth.thread import ThreadAuthenticator

from protocol.messages import HEARTBEAT_SECONDS
from protocol.plumbing.errors import InputError
from protocol.plumbing.throttle import Throttle
from protocol.transport.keys import AgentKeys, LearnerKeys

SPARE_FILES = 100  # for all that is not a connection
FREE_FILES = 40  # of those, which no connection may keep
TRIES, SECONDS_BETWEEN_TRIES = 600, 0.1

_Result = TypeVar("_Result")
Socket = zmq.Socket[bytes]

QUEUE_LENGTH = 64  # messages, for each peer and direction
BACKLOG = 2000  # connections not yet accepted; after a restart, all agents come at once
LINGER_MS = 200
CONNECT_TIMEOUT_MS = 2000
LOOKUP_SECONDS = 0.5
EXCESS_CHECK_SECONDS = 0.02

_only_ipv6: dict[str, bool] = {}  # by host name


def allow_connections(wanted: int, files_each: int = 1) -> int:
    """Raise this process's limit as far as is needed and allowed. Returns how many then fit."""
    needed = wanted * files_each + SPARE_FILES
    limit, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if ceiling == resource.RLIM_INFINITY else min(needed, ceiling)
    if limit != resource.RLIM_INFINITY and limit < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    return max(0, allowed - SPARE_FILES) // files_each


def _hang_up_on_excess(ports: Container[int]) -> bool:
    """End the connections to these ports that hold the last files. Says whether there were any.

    ZeroMQ accepts all who come, and has no limit to set. A new file takes the lowest free number,
    so the highest numbers are in use only when the limit is near.
    """
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError):
        os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
        if limit == resource.RLIM_INFINITY or lowest_free < limit - FREE_FILES:
            return False
    found = False
    for number in range(limit - FREE_FILES, limit):
        with suppress(OSError):  # it is closed, or no socket
            connection = socket.socket(fileno=number)
            try:
                if connection.family != socket.AF_UNIX and connection.getsockname()[1] in ports:
                    connection.shutdown(socket.SHUT_RDWR)
                    found = True
            finally:
                connection.detach()  # ZeroMQ closes it
    return found


def outlasting_a_burst(work: Callable[[], _Result]) -> _Result:
    """Do work that may be repeated, and again if connections took every file for a moment."""
    for _ in range(TRIES):
        try:
            return work()
        except Exception as error:  # an import or a reader gives the cause in its own error
            if os.strerror(errno.EMFILE) not in str(error):
                raise
        time.sleep(SECONDS_BETWEEN_TRIES)
    return work()


def open_socket(context: zmq.Context[Socket], kind: int, max_bytes: int) -> Socket:
    socket = context.socket(kind)
    socket.linger = LINGER_MS
    socket.sndhwm = socket.rcvhwm = QUEUE_LENGTH
    # ZeroMQ hangs up silently past this, so leave room for the decoder to refuse with a reason.
    socket.maxmsgsize = 4 * max_bytes
    return socket


def is_port(text: str) -> bool:
    return re.fullmatch("[0-9]{1,5}", text) is not None and 0 < int(text) < 2**16


def connect(socket: Socket, address: str, keys: AgentKeys | None) -> None:
    unusable = InputError(f"cannot connect to {address}: give tcp://HOST:PORT")
    if not re.match("tcp://[^:]", address) or not is_port(address.rpartition(":")[2]):
        raise unusable  # ZeroMQ would dial it for ever
    if keys:
        socket.curve_publickey, socket.curve_secretkey = keys.own
        socket.curve_serverkey = keys.learner
    socket.immediate = True
    socket.connect_timeout = CONNECT_TIMEOUT_MS
    host = address.removeprefix("tcp://").rpartition(":")[0]
    socket.ipv6 = "[" in host or _has_only_ipv6(host)
    try:
        socket.connect(address)
    except zmq.ZMQError:
        raise unusable from None


def _has_only_ipv6(host: str) -> bool:
    """ZeroMQ looks up one family of addresses. Were it always IPv6, `localhost` would miss a
    learner on 127.0.0.1. A slow answer is not waited for: it serves the next connection."""

    def look_up() -> None:
        with suppress(OSError, UnicodeError):
            families = {family for family, *_ in getaddrinfo(host, None)}
            _only_ipv6[host] = AF_INET not in families

    lookup = threading.Thread(target=look_up, daemon=True)
    lookup.start()
    if host not in _only_ipv6:
        lookup.join(LOOKUP_SECONDS)
    return _only_ipv6.setdefault(host, False)


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(urlsplit(address).hostname or "").is_loopback
    except ValueError:
        return False


class Gate:
    """The learner's side of all its sockets: they share one context and one list of keys."""

    def __init__(self, keys: LearnerKeys | None) -> None:
        self.context: zmq.Context[Socket] = zmq.Context()
        self._keys = keys
        self.warnings = Throttle()
        self._admitted: dict[str, str] = {}
        self._read_at = -float("inf")
        self._reading = threading.Lock()  # the authenticator and the relay have their own threads
        # Without a running authenticator, CURVE would encrypt for anyone who asks.
        self._authenticator = ThreadAuthenticator(self.context)
        if keys:
            self._authenticator.start()
            self._authenticator.configure_curve_callback("*", self)
        self._ports: set[int] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_files_free, daemon=True).start()

    def _keep_files_free(self) -> None:
        while not self._closed.wait(EXCESS_CHECK_SECONDS):
            while _hang_up_on_excess(self._ports):
                reason = "too many have connected for the limit on open files; raise `ulimit -Hn`"
                self.warnings.warn(time.monotonic(), "agent_refused", reason=reason)

    def bind(self, socket: Socket, address: str) -> str:
        """Returns the address, with a port in place of `*`."""
        address = address.replace("://localhost:", "://127.0.0.1:")
        port = address.rpartition(":")[2]
        if not address.startswith("tcp://") or not (port in ("*", "0") or is_port(port)):
            raise InputError(f"cannot listen on {address}: give tcp://ADDRESS:PORT, up to 65535")
        if self._keys:
            socket.curve_publickey, socket.curve_secretkey = self._keys.own
            socket.curve_server = True
        elif not is_loopback(address):
            raise InputError(f"{address} is not loopback, so it needs --keys (see `palpilot keys`)")
        socket.ipv6 = "[" in address
        socket.backlog = BACKLOG
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0)
            raise InputError(f"cannot listen on {address}: {cause}") from None
        address = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._ports.add(int(address.rpartition(":")[2]))
        return address

    def callback(self, _domain: str, key: bytes) -> bool:
        """The authenticator asks this of each new connection."""
        admitted = self._admits(key.decode()) or self._admits(key.decode(), list_seconds=0)
        if not admitted:
            reason = "its key is not admitted"
            self.warnings.warn(time.monotonic(), "agent_refused", reason=reason, key=key.decode())
        return admitted

    def still_admits(self, frame: Any) -> bool:
        """Whether the sender's key is admitted now: it may have been revoked since it connected."""
        return not self._keys or self._admits(frame.get("User-Id"))

    def _admits(self, key: str, list_seconds: float = HEARTBEAT_SECONDS) -> bool:
        """By a list of keys that is at most so old."""
        with self._reading:
            if self._keys and time.monotonic() - self._read_at >= list_seconds:
                self._read_at = time.monotonic()
                with suppress(OSError):  # too many have connected at once for a file to open
                    self._admitted = self._keys.admitted()
            return key in self._admitted

    def close(self) -> None:
        self._closed.set()
        if self._keys:
            self._authenticator.stop()
        self.context.destroy()
