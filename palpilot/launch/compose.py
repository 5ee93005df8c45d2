"""What a process does differently as a service of Docker Compose."""

import re
import socket
from contextlib import suppress
from functools import cache
from threading import Event

IS_SERVICE = Event()  # set by `palpilot --compose`

REMEDY = (
    "This service has stopped, since a restart cannot help. Mend the setting or the file, and run "
    "`docker compose up` again. Here --accept-changes is PALPILOT_ACCEPT_CHANGES=true, and "
    "`docker compose -p NAME up` starts a new run beside the stored one."
)


@cache
def replica_name() -> str | None:
    """Such as `agent-2`, which is also the prefix of its lines in `docker compose logs`.

    Only Docker's name server knows it. The address is asked for in its IPv6 form, because
    /etc/hosts would answer for the plain form with the container's id.
    """
    with suppress(OSError):
        address = socket.gethostbyname(socket.gethostname())
        container = socket.getnameinfo((f"::ffff:{address}", 0, 0, 0), 0)[0].partition(".")[0]
        if found := re.search(r"[^-]+-\d+$", container):
            return found[0]
    return None
