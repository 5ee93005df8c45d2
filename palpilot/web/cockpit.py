"""The page of `palpilot play`: a person's keys in, and the game out."""

import time
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, WebSocket
from pydantic import TypeAdapter

from agent.person import Hands, Key, Sight
from palpilot.web.channel import Channel
from palpilot.web.server import page_app

# The keys that are down, or None for a person who has paused or looks elsewhere.
_KEYS: TypeAdapter[frozenset[Key] | None] = TypeAdapter(frozenset[Key] | None)


class Cockpit:
    """One seat. The page that was opened last has it."""

    def __init__(self, enemy: str) -> None:
        self.hands = Hands()
        self.learning: dict[str, Any] | None = None  # about the run, with a learner
        self._enemy = enemy
        self._seated: Channel | None = None

    def show(self, sight: Sight | None) -> None:
        """From the game's thread. None while there is no game."""
        if seated := self._seated:
            game = {"phase": sight.phase, "score": asdict(sight.score)} if sight else {}
            seated.post(sight and sight.scene, enemy=self._enemy, learning=self.learning, **game)

    def app(self) -> FastAPI:
        app = page_app("play.html")
        app.websocket("/api/game")(self._seat)
        return app

    async def _seat(self, socket: WebSocket) -> None:
        seat = self._seated = Channel(socket)
        self.hands.leave()

        def hear(text: str) -> None:
            if self._seated is not seat:
                seat.post(None, replaced=True)
            elif (keys := _KEYS.validate_json(text)) is None:
                self.hands.leave()
            else:
                self.hands.hold(keys, time.monotonic())

        try:
            await seat.converse(hear)
        finally:
            if self._seated is seat:
                self._seated = None
                self.hands.leave()
