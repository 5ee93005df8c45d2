"""Serving a page: its port, its files, the thread that answers, and who may use it.

A page is open to this machine's own browser or, on any other address, to whoever holds its token.
Scenes reach it as JSON: the latest one over a WebSocket, or all those of a replay at once.
"""

import asyncio
import errno
import ipaddress
import json
import re
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from protocol.plumbing.errors import InputError, RunError
from protocol.scenes import Scene, WallMap
from protocol.transport.sockets import is_loopback

STATIC = Path(__file__).with_name("static")
USUAL_PORT = 8016
MAX_CONNECTIONS = 512
MAX_MESSAGE_BYTES = 4096  # from a browser
HEADERS = {
    # Plotly writes styles into the page; nothing may write scripts.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_refusal = partial(PlainTextResponse, status_code=403)


class RequestGuard:
    """Without a token, Host must be a loopback name, so that no other site can pose as ours."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._own_answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (answer or self._app)(scope, receive, send)

    def _own_answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        if request.scope["path"] == "/health":
            return PlainTextResponse("ok")
        host = request.headers.get("host", "")
        try:
            name, port = urlsplit(f"//{host}").hostname, urlsplit(f"//{host}").port
        except ValueError:
            return _refusal("That is not a host's name.")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return _refusal("Other sites may not use this page.")
        if self._token is None:
            local = name == "localhost" or is_loopback(f"//{host}")
            return None if local else _refusal("Open this page as 127.0.0.1 or localhost.")
        cookie = f"palpilot-{port}"  # a browser shares cookies between a host's ports
        if self._is_token(request.query_params.get("token")):
            welcome = RedirectResponse("/")
            welcome.set_cookie(cookie, self._token, httponly=True)
            return welcome
        if self._is_token(request.cookies.get(cookie)):
            return None
        return _refusal("Open the link with the token, which palpilot printed when it started.")

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self._token or "").encode())


class PageServer:
    def __init__(self, host: str = "127.0.0.1", port: int | None = None, token: str = "") -> None:
        """With no port given: the usual one, or any that is free."""
        if token and not re.fullmatch(r"[\w-]{16,128}", token, re.ASCII):
            raise InputError("a token is 16 to 128 letters, digits, '-' and '_'")
        self.listener = _listen(host, port)
        if not ipaddress.ip_address(self.listener.getsockname()[0]).is_loopback:
            token = token or secrets.token_urlsafe(24)
        self.token = token or None

    @property
    def url(self) -> str:
        host, port, *_ = self.listener.getsockname()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        query = f"?token={self.token}" if self.token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"

    @contextmanager
    def serving(self, app: FastAPI) -> Iterator[None]:
        config = uvicorn.Config(
            RequestGuard(app, self.token),
            headers=list(HEADERS.items()),
            lifespan="off",
            log_level="error",
            limit_concurrency=MAX_CONNECTIONS,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([self.listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(timeout=1)  # a stalled browser must not hold up the exit


def page_app(page: str) -> FastAPI:
    """An application that serves one of the pages in static/."""
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/")(lambda: FileResponse(STATIC / page))

    @app.exception_handler(InputError)
    @app.exception_handler(RunError)
    def refuse(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 503 if isinstance(error, RunError) else 400)

    return app


def _listen(host: str, port: int | None) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"there is no port {port}; they end at 65535")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return _listen(host, 0)
        reason = getattr(error, "strerror", str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port or USUAL_PORT}: {reason}") from None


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
