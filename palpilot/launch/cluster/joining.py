"""Joining a Ray cluster. palpilot never starts one."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from protocol.common.errors import InputError, RunError

KNOCK_SECONDS = 10


@contextmanager
def joined(address: str) -> Iterator[Any]:
    """The module `ray`, connected. Its errors leave the block as ours."""
    _knock(address)
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: pip install 'palpilot[ray]'") from None

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise RunError(
            f"cannot use the Ray cluster at {address}: {str(error).splitlines()[0]}"
        ) from None
    try:
        yield ray
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise RunError(f"Ray gave up: {str(error).splitlines()[0]}") from None
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for many minutes, or start a cluster for "local"."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), KNOCK_SECONDS).close()
    except ValueError:
        raise InputError(f"--ray takes HOST:PORT or auto, not {address!r}") from None
    except OSError as error:
        raise RunError(f"nothing answers at {address}: {error}") from None
