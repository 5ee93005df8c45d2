"""One pilot on real servers, with no learner."""

import time
from collections.abc import Callable
from dataclasses import replace

import structlog

from agent.arenas.base import POLL_SECONDS
from agent.meter import Meter
from agent.xpilot.arenas.remote import RemoteArenas
from agent.xpilot.server import ServerError
from agent.xpilot.session.connection import wait
from arena.bots.process import QuitError
from arena.game.conditions import Rules
from arena.pilots.loading import load_flyer
from palpilot.settings import Settings
from palpilot.tasks.xpilot.games import new_game
from palpilot.tasks.xpilot.real_server import addresses, nick_for, on_servers
from protocol.inputs import WRITTEN
from protocol.plumbing.errors import InputError

log = structlog.get_logger()


def fly(name: str, settings: Settings, should_stop: Callable[[], bool]) -> None:
    """Until told to stop. A server that goes away is rejoined; one never reached is an error."""
    if not settings.xpilot:
        raise InputError("give the server to fly on: --xpilot HOST:PORT")
    pilot, values = load_flyer(name)
    # Its file and environment may serve agents too, but here there are no rounds to schedule.
    settings = settings.model_copy(update={"schedule": {}, "speed": 1, "arenas": None})
    servers = addresses(settings)
    name, team = pilot.source.stem, None
    if pilot.bot:
        greeting = pilot.bot.introduce()
        name, team = greeting.name, greeting.team
        pilot = replace(pilot, bot=replace(pilot.bot, attended=True))
    setups = on_servers(replace(new_game(pilot, settings, "live"), rules=Rules()), settings)
    nick = nick_for(settings.name or name)
    team = team if settings.team is None else settings.team
    meter = Meter()
    arenas = RemoteArenas(setups, servers, nick, team)
    try:
        arenas.fly(values, 0)
        while not should_stop():
            wait([game.connection for game in arenas.games], POLL_SECONDS)
            arenas.poll(now := time.monotonic())
            meter.read(arenas.totals, now)
            for game in arenas.games:
                if game.last_disconnect and not game.has_joined:
                    raise ServerError(game.last_disconnect.message)
    except InputError as error:
        if not isinstance(error.__cause__ or error, QuitError):
            raise
    finally:
        arenas.close()
        if pilot.bot and WRITTEN in (seen := pilot.bot.inputs.seen).values():
            files = [name for name in seen if seen[name] == WRITTEN]
            log.info("bot_saved_files", files=files[:10], folder=str(pilot.bot.sources.home))
    totals = arenas.totals
    log.info(
        "flight_done",
        frames=round(totals.frames),
        late_frames=totals.late_frames,
        kills=totals.kills,
        deaths=totals.deaths,
        **({"exceptions": dict(pilot.bot.exceptions)} if pilot.bot else {}),
    )
