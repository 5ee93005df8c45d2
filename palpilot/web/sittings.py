"""A person at the keys: alone against one pilot, or as an agent of a learner."""

import time
from collections.abc import Callable
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

import structlog

from agent.agent import Agent
from agent.arenas import Arenas
from agent.person import KEYBOARD, READY_SECONDS, PersonArena
from agent.schedule import Schedule
from arena.conditions import Rules
from arena.errors import InputError
from arena.setups import Setup
from arena.units import FPS
from learner.history import DATABASE
from palpilot.duels import duel_setup
from palpilot.learning import Station, settle
from palpilot.local import local_address
from palpilot.playing import play_as
from palpilot.settings import AGENT_KEYS, Settings, merge, validated
from palpilot.web.cockpit import Cockpit
from palpilot.xpilot_task import XpilotTask
from protocol.messages import Orders, Population, ToAgent, ToLearner

# One person has one arena, so a round must be short.
FOR_A_PERSON = {
    "population": 12,
    "trial_seconds": 20,
    "play_seconds": 15,
    "closing_trials": 8,
    "generations": 0,
}
ENDLESS = Rules(frames=1_000_000)

log = structlog.get_logger()


def lone_arena(enemy: str, settings: Settings, cockpit: Cockpit) -> PersonArena:
    setup, values = duel_setup(enemy, KEYBOARD, _against_a_person(settings), live=True)
    endless = Setup(setup.pilot, setup.conditions, ENDLESS, setup.world)
    arena = PersonArena(Schedule(endless, {}, lambda it, _: it), cockpit.hands, cockpit.show)
    arena.spar(values)
    return arena


def play_alone(arena: PersonArena, should_stop: Callable[[], bool]) -> None:
    while not should_stop():
        arena.poll(time.monotonic())
        now = time.monotonic()
        time.sleep(max(0, arena.poll_again_at(now) - now))


def agent_settings(settings: Settings) -> Settings:
    """Those of a person's agent, checked."""
    own = _against_a_person(settings).model_dump(include=AGENT_KEYS, exclude_unset=True)
    checked = validated(own | {"name": settings.name or "person"})
    XpilotTask(checked).check_live()
    return checked


def play_attached(settings: Settings, cockpit: Cockpit, should_stop: Callable[[], bool]) -> None:
    """`settings` come from `agent_settings`."""

    def new_arena(told: Settings) -> Arenas:
        return PersonArena(XpilotTask(told).live_schedule(), cockpit.hands, cockpit.show)

    play_as(partial(_PersonsAgent, cockpit), 1, new_arena, settings, should_stop)


def learner_settings(given: Settings, directory: Path) -> Settings:
    """Those of the run in `directory`, or of a new run that suits one person."""
    if not (directory / DATABASE).exists():
        given = validated(FOR_A_PERSON | given.model_dump(exclude_unset=True))
    return settle(given, directory)


def play_and_learn(
    station: Station, settings: Settings, cockpit: Cockpit, should_stop: Callable[[], bool]
) -> None:
    """The person may play on against the champion when the run is done."""
    attached = settings.model_copy(update={"connect": local_address(station)})
    with ThreadPool(1) as thread:
        game = thread.apply_async(play_attached, (attached, cockpit, should_stop))
        station.serve(lambda: should_stop() or game.ready())
        game.get()


def _against_a_person(settings: Settings) -> Settings:
    if settings.live.keys() & {"opponent", "style"}:
        raise InputError("you are the live opponent here; leave out live.opponent and live.style")
    if settings.task:
        raise InputError("a task of your own has no ship for a person to fly")
    live = merge(settings.live, {"opponent": KEYBOARD})
    return settings.model_copy(update={"live": live, "live_arena": "builtin", "xpilot": ()})


class _PersonsAgent(Agent):
    """It keeps the person told of the run, and of how long a round will take."""

    def __init__(self, cockpit: Cockpit, name: str, arena_count: int, fingerprint: str) -> None:
        super().__init__(name, arena_count, fingerprint)
        self._cockpit = cockpit
        self._rounds_done = self._trials_a_round = 0

    def receive(self, message: ToAgent, now: float) -> None:
        super().receive(message, now)
        if isinstance(message, Orders):
            self._rounds_done = message.rounds_done
        elif isinstance(message, Population):
            size = message.first + len(message.seeds)
            if size != self._trials_a_round:
                self._trials_a_round = size
                log.info("round_length", trials=size, minutes_at_most=self._round_minutes)

    def tick(self, now: float) -> list[ToLearner]:
        self._cockpit.learning = {
            "connected": self.is_well(now),
            "round": self._rounds_done + 1,
            "trials": self._trials_a_round,
            "minutes": self._round_minutes,
        }
        if self.arenas is None:
            self._cockpit.show(None)
        return super().tick(now)

    @property
    def _round_minutes(self) -> float:
        """With no other agent to share the trials."""
        frames = int(self.job.rules.get("frames", 0)) if self.job else 0
        return round(self._trials_a_round * (frames / FPS + READY_SECONDS) / 60, 1)
