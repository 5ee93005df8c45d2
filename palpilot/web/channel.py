"""Scenes as the pages read them, and the WebSocket that brings a browser the latest one."""

import asyncio
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from protocol.scenes import Scene, WallMap


def wall_data(wall_map: WallMap) -> dict[str, Any]:
    """Its rows run from the bottom, with a hexadecimal digit for each block's solid sides."""
    rows = [row.tobytes().hex()[1::2] for row in wall_map.shapes()]
    return {"rows": rows, "wraps": wall_map.wraps, "features": wall_map.features()}


def replay_json(scenes: Iterable[Scene]) -> str:
    """Of one game. Each scene becomes text at once, which takes far less memory."""
    texts = []
    for scene in scenes:
        texts.append(scene.model_dump_json(exclude={"wall_map"}))
    return f'{{"map":{json.dumps(wall_data(scene.wall_map))},"scenes":[{",".join(texts)}]}}'


class BrowserChannel:
    """It holds one update at most, so a stalled browser costs no memory."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._loop = asyncio.get_running_loop()
        self._pending: tuple[Scene | None, dict[str, Any]] = None, {}
        self._fresh = asyncio.Event()

    def post(self, scene: Scene | None, **extras: Any) -> None:
        """From any thread."""
        self._pending = scene, extras
        if not self._fresh.is_set():
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._fresh.set)

    async def serve(self, on_message: Callable[[str], None]) -> None:
        """Until the browser leaves, or says something that `on_message` finds invalid."""
        await self._socket.accept()
        sending = asyncio.create_task(self._send())
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                on_message(message.get("text") or "")
        except ValidationError:
            await self._socket.close(1003)
        finally:
            sending.cancel()

    async def _send(self) -> None:
        wall_map = None
        with suppress(WebSocketDisconnect):
            while await self._fresh.wait():
                self._fresh.clear()
                scene, extras = self._pending
                message = extras | {"scene": scene and scene.model_dump(exclude={"wall_map"})}
                if scene and scene.wall_map != wall_map:
                    wall_map, message["map"] = scene.wall_map, wall_data(scene.wall_map)
                await self._socket.send_json(message)
