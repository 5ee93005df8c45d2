"""The page of `palpilot play`: a person's keys in, and the game out."""

import time
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, WebSocket
from pydantic import TypeAdapter

from agent.arenas.human import Key, PlayView, PressedKeys
from palpilot.web.channel import BrowserChannel
from palpilot.web.server import page_app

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
