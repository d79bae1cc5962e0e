"""What every request must satisfy before any page sees it, and the headers of every answer."""

import ipaddress
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fluxglow.artifacts.model import MAX_BYTES as MODEL_BYTES
from fluxglow.console.config import ConsoleConfig
from fluxglow.runtime.network import is_loopback

MAX_BODY_BYTES = 256 << 10
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class Guard:
    def __init__(self, app: ASGIApp, config: ConsoleConfig) -> None:
        self._app, self._exposed = app, config.exposed
        self._names = {name.lower() for name in (config.host, socket.gethostname(), *config.names)}

    def _is_ours(self, host: str) -> bool:
        """A hostile page can point a name of its own at this address, but cannot forge the Host header."""
        parts = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?", host)
        name = parts[1] or parts[2] if parts else ""
        return is_loopback(name) or (self._exposed and (name in self._names or _is_address(name)))

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[str, int] | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return "This is not a name of this console; add it to names under [console].", 400
        if method in ("GET", "HEAD"):
            return None
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
            return "This form was sent from another site.", 403
        if "transfer-encoding" in headers:
            return "Send a Content-Length.", 411
        limit = MODEL_BYTES if re.fullmatch(r"/teach/[^/]+/model", path) else MAX_BODY_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return f"The form is over the limit of {limit >> 10} KB.", 413
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope["method"], scope["path"], Headers(scope=scope))
        await (PlainTextResponse(*refusal) if refusal else self._app)(scope, receive, send_guarded)
