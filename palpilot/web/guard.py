"""Who may use a page: this machine's own browser, or whoever holds the token."""

import secrets
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from protocol.transport.sockets import is_loopback

HEADERS = {
    # Plotly writes styles into the page; nothing may write scripts.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


class RequestGuard:
    """Without a token, Host must be a loopback name, so that no other site can pose as ours."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        answer = self._own_answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (answer or self._app)(scope, receive, send_with_headers)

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


def _refusal(reason: str) -> Response:
    return PlainTextResponse(reason, status_code=403)
