"""A person at the keys: alone against one pilot, as an agent of a learner, or beside a new one.

The page sends the keys that are down, and gets the latest scene. In each of the three ways to play,
`invite` is called once the settings are found to be in order.
"""

import time
from collections.abc import Callable
from functools import partial
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any

import structlog
from fastapi import FastAPI, WebSocket
from pydantic import TypeAdapter

from agent.agent import Agent
from agent.arenas.base import Arenas, Schedule
from agent.arenas.human import READY_SECONDS, HumanArena, Key, PlayView, PressedKeys
from arena.game.setups import Setup
from arena.units import FPS
from learner.store.reader import DATABASE
from palpilot.runs.agent import play_as
from palpilot.runs.experiment import resolve_run
from palpilot.runs.learner import local_address, new_directory, on_any_port, open_learner
from palpilot.runs.status import read_status, summary
from palpilot.settings import Scope, Settings, validated
from palpilot.tasks.xpilot.games import named_game
from palpilot.tasks.xpilot.task import XpilotTask
from palpilot.web.server import BrowserChannel, page_app
from protocol.messages import ToLearner
from protocol.plumbing.errors import InputError

# The keys that are down, or None for a person who has paused or looks elsewhere.
_KEYS: TypeAdapter[frozenset[Key] | None] = TypeAdapter(frozenset[Key] | None)
FOR_A_PERSON = {"closing_trials": 8, "generations": 0}
# The enemy begins as a good pilot, and learns from how the person flies, with no trials.
ADAPTING = {"preset": "strong", "start": "ace"}
# Another pilot or method needs rounds, which in one arena must be short.
IN_ROUNDS = {"population": 12, "trial_seconds": 20, "play_seconds": 15}
_ITS_OWN_WAY = {"pilot", "hidden", "method", "preset", "optimiser", "population"}

log = structlog.get_logger()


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
            game = {"phase": view.phase, "score": view.score} if view else {}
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


def lone_arena(enemy: str, settings: Settings, page: PlayPage) -> HumanArena:
    settings = _against_a_person(settings)
    game, values = named_game(enemy, settings, "live", str(settings.live["opponent"]))
    setup = Setup(game.pilot, game.conditions, game.rules)
    arena = HumanArena(Schedule(setup, {}, lambda same, _: same), page.pressed, page.show)
    arena.fly(values, 0)
    return arena


def play_alone(
    enemy: str, settings: Settings, page: PlayPage, invite: Callable[[], None], stop: Event
) -> None:
    arena = lone_arena(enemy, settings, page)
    invite()
    while not stop.is_set():
        arena.poll(time.monotonic())
        now = time.monotonic()
        time.sleep(max(0, arena.poll_again_at(now) - now))


def play_attached(
    settings: Settings, page: PlayPage, invite: Callable[[], None], stop: Event
) -> None:
    def new_arena(told: Settings) -> Arenas:
        return HumanArena(XpilotTask(told).live_schedule(), page.pressed, page.show)

    own = _agent_settings(settings)
    invite()
    play_as(partial(_HumanAgent, page), 1, new_arena, own, stop.is_set)


def play_and_learn(
    given: Settings, page: PlayPage, invite: Callable[[], None], stop: Event
) -> None:
    """The person may play on against the champion when the run is done."""
    directory = given.dir or new_directory()
    if not (directory / DATABASE).exists():
        chosen = given.given()
        adapts = _ITS_OWN_WAY.isdisjoint(chosen)
        usual = ADAPTING if adapts else {} if given.preset == "strong" else IN_ROUNDS
        given = validated(FOR_A_PERSON | usual | chosen)
    run = resolve_run(given, directory)
    _agent_settings(run.settings)  # a refusal comes before the directory is touched
    with open_learner(on_any_port(run)) as running, ThreadPool(1) as thread:
        attached = running.settings.model_copy(update={"connect": local_address(running)})
        game = thread.apply_async(play_attached, (attached, page, invite, stop))
        running.serve(lambda: stop.is_set() or game.ready())
        game.get()
    print("", *summary(read_status(directory), directory), sep="\n")


def _agent_settings(settings: Settings) -> Settings:
    """Those of a person's agent, checked."""
    own = _against_a_person(settings).model_dump(include=Scope.AGENT.keys, exclude_unset=True)
    checked = validated(own | {"name": settings.name or "person"})
    XpilotTask(checked).check_live()
    return checked


def _against_a_person(settings: Settings) -> Settings:
    if settings.live.keys() & {"opponent", "style"} and settings.live.get("enemies", 1) == 1:
        raise InputError("you are the live opponent here; leave out live.opponent and live.style")
    if settings.task:
        raise InputError("a task of your own has no ship for a person to fly")
    live = {"opponent": "sel", **settings.live}  # who flies any other ships of the person's team
    return settings.model_copy(update={"live": live, "live_arena": "builtin", "xpilot": ()})


class _HumanAgent(Agent):
    """It keeps the person told of the run, and of how long a round will take."""

    def __init__(self, page: PlayPage, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._page = page
        self._trials_a_round = 0

    def tick(self, now: float) -> list[ToLearner]:
        trials = len(self._population) or self._trials_a_round
        frames = int(self.job.rules.get("frames", 0)) if self.job else 0
        minutes = round(trials * (frames / FPS + READY_SECONDS) / 60, 1)  # with no other agent
        if trials != self._trials_a_round:
            self._trials_a_round = trials
            log.info("round_length", trials=trials, minutes_at_most=minutes)
        self._page.learning = {
            "connected": self.is_well(now),
            "round": self.orders.rounds_done + 1 if self.orders else 1,
            "trials": trials,
            "minutes": minutes,
        }
        if self.arenas is None:
            self._page.show(None)
        return super().tick(now)
