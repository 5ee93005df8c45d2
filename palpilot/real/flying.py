"""One pilot on real servers, with no learner."""

import time
from collections.abc import Callable
from contextlib import closing

import structlog

from agent.meter import Meter
from agent.xpilot.connection import wait
from agent.xpilot.remote import POLL_SECONDS, RemoteArenas
from agent.xpilot.server import ServerError
from arena.conditions import Rules
from arena.errors import InputError
from arena.roster import load_entrant
from palpilot.real import checks
from palpilot.settings import Settings
from palpilot.xpilot_task import live_missions

log = structlog.get_logger()


def fly(name: str, settings: Settings, should_stop: Callable[[], bool]) -> None:
    """Until told to stop. A server that goes away is rejoined; one never reached is an error."""
    if not settings.xpilot:
        raise InputError("give the server to fly on: --xpilot HOST:PORT")
    pilot, values = load_entrant(name)
    # Its file and environment may serve agents too, but here there are no rounds to schedule.
    settings = settings.model_copy(update={"schedule": {}, "speed": 1, "arenas": None})
    addresses = checks.addresses(settings)
    missions = live_missions(pilot, Rules(), settings)
    nick = checks.nick_for(settings.name or pilot.source.stem)
    meter = Meter()
    with closing(RemoteArenas(missions, addresses, nick)) as arenas:
        arenas.fly_values(missions.at(0), values)
        while not should_stop():
            wait([game.connection for game in arenas.games], POLL_SECONDS)
            arenas.poll(now := time.monotonic())
            meter.read(arenas.totals, now)
            for game in arenas.games:
                if game.trouble and not game.has_joined:
                    raise ServerError(game.trouble.message)
    totals = arenas.totals
    log.info(
        "flight_done",
        frames=round(totals.frames),
        late_frames=totals.late_frames,
        kills=totals.kills,
        deaths=totals.deaths,
    )
