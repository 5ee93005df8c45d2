"""A person at the keys: alone against one pilot, or as an agent of a learner.

The page of `palpilot play`: a person's keys in, and the game out.
"""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import structlog
from fastapi import FastAPI, WebSocket
from pydantic import TypeAdapter

from agent.agent import Agent
from agent.arenas.base import Arenas, Schedule
from agent.arenas.human import READY_SECONDS, HumanArena, Key, PlayView, PressedKeys
from arena.game.conditions import Rules
from arena.game.setups import Setup
from arena.units import FPS
from learner.store.reader import DATABASE
from palpilot.runs.agent import play_as
from palpilot.runs.experiment import ResolvedRun, resolve_run
from palpilot.runs.learner import RunningLearner
from palpilot.runs.local import local_address
from palpilot.settings import Scope, Settings, merge, validated
from palpilot.tasks.xpilot.games import named_game
from palpilot.tasks.xpilot.task import XpilotTask
from palpilot.web.channel import BrowserChannel
from palpilot.web.server import page_app
from protocol.messages import Orders, Population, ToAgent, ToLearner
from protocol.plumbing.errors import InputError

# The keys that are down, or None for a person who has paused or looks elsewhere.
_KEYS: TypeAdapter[frozenset[Key] | None] = TypeAdapter(frozenset[Key] | None)


class PlayPage:
    """For one player: the page that was opened last."""

    def __init__(self, enemy: str) -> None:
        self.pressed = PressedKeys()
        self.learning: dict[str, Any] | None = None  # about the run, with a learner
        self._enemy = enemy
        self._player: BrowserChannel | None = None

    def show(self, view: PlayView | None) -> None:
        """From the game's thread. None while there is no game."""
        if player := self._player:
            game = {"phase": view.phase, "score": asdict(view.score)} if view else {}
            player.post(view and view.scene, enemy=self._enemy, learning=self.learning, **game)

    def app(self) -> FastAPI:
        app = page_app("play.html")
        app.websocket("/api/game")(self._join)
        return app

    async def _join(self, socket: WebSocket) -> None:
        player = self._player = BrowserChannel(socket)
        self.pressed.leave()

        def on_message(text: str) -> None:
            if self._player is not player:
                player.post(None, replaced=True)
            elif (keys := _KEYS.validate_json(text)) is None:
                self.pressed.leave()
            else:
                self.pressed.hold(keys, time.monotonic())

        try:
            await player.serve(on_message)
        finally:
            if self._player is player:
                self._player = None
                self.pressed.leave()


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


def lone_arena(enemy: str, settings: Settings, page: PlayPage) -> HumanArena:
    game, values = named_game(enemy, _against_a_person(settings), "live", _others(settings))
    endless = Setup(game.pilot, game.conditions, ENDLESS)
    arena = HumanArena(Schedule(endless, {}, lambda it, _: it), page.pressed, page.show)
    arena.spar(values)
    return arena


def play_alone(arena: HumanArena, should_stop: Callable[[], bool]) -> None:
    while not should_stop():
        arena.poll(time.monotonic())
        now = time.monotonic()
        time.sleep(max(0, arena.poll_again_at(now) - now))


def agent_settings(settings: Settings) -> Settings:
    """Those of a person's agent, checked."""
    own = _against_a_person(settings).model_dump(include=Scope.AGENT.keys, exclude_unset=True)
    checked = validated(own | {"name": settings.name or "person"})
    XpilotTask(checked).check_live()
    return checked


def play_attached(settings: Settings, page: PlayPage, should_stop: Callable[[], bool]) -> None:
    """`settings` come from `agent_settings`."""

    def new_arena(told: Settings) -> Arenas:
        return HumanArena(XpilotTask(told).live_schedule(), page.pressed, page.show)

    play_as(partial(_HumanAgent, page), 1, new_arena, settings, should_stop)


def run_for_a_person(given: Settings, directory: Path) -> ResolvedRun:
    """The run in `directory`, or a new run that suits one person."""
    if not (directory / DATABASE).exists():
        given = validated(FOR_A_PERSON | given.given())
    return resolve_run(given, directory)


def play_and_learn(
    running: RunningLearner, settings: Settings, page: PlayPage, should_stop: Callable[[], bool]
) -> None:
    """The person may play on against the champion when the run is done."""
    attached = settings.model_copy(update={"connect": local_address(running)})
    with ThreadPool(1) as thread:
        game = thread.apply_async(play_attached, (attached, page, should_stop))
        running.serve(lambda: should_stop() or game.ready())
        game.get()


def _others(settings: Settings) -> str:
    """The pilot of the enemy's other ships, if it has more than the person's."""
    return str(settings.live.get("opponent", "sel"))


def _against_a_person(settings: Settings) -> Settings:
    if settings.live.keys() & {"opponent", "style"} and settings.live.get("enemies", 1) == 1:
        raise InputError("you are the live opponent here; leave out live.opponent and live.style")
    if settings.task:
        raise InputError("a task of your own has no ship for a person to fly")
    live = merge(settings.live, {"opponent": _others(settings)})
    return settings.model_copy(update={"live": live, "live_arena": "builtin", "xpilot": ()})


class _HumanAgent(Agent):
    """It keeps the person told of the run, and of how long a round will take."""

    def __init__(self, page: PlayPage, name: str, arena_count: int, fingerprint: str) -> None:
        super().__init__(name, arena_count, fingerprint)
        self._page = page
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
        self._page.learning = {
            "connected": self.is_well(now),
            "round": self._rounds_done + 1,
            "trials": self._trials_a_round,
            "minutes": self._round_minutes,
        }
        if self.arenas is None:
            self._page.show(None)
        return super().tick(now)

    @property
    def _round_minutes(self) -> float:
        """With no other agent to share the trials."""
        frames = int(self.job.rules.get("frames", 0)) if self.job else 0
        return round(self._trials_a_round * (frames / FPS + READY_SECONDS) / 60, 1)
