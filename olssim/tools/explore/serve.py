"""Serving the page to this computer alone."""

import os
import socket
import webbrowser
from contextlib import suppress
from threading import Thread

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from olssim.core.errors import InputError

LOOPBACK = "127.0.0.1"


def _guarded(app: ASGIApp, port: int) -> ASGIApp:
    """Any site that is open in the browser can reach loopback, directly or by pointing its own name there.
    The first shows in the Origin, and the second in the Host."""
    host = LOOPBACK if port == 80 else f"{LOOPBACK}:{port}"

    def is_own(headers: Headers) -> bool:
        return headers.getlist("host") == [host] and headers.getlist("origin") in ([], [f"http://{host}"])

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_own(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse(f"The explorer answers only at http://{host}/", 403)(scope, receive, send)

    return guard


def reserve(port: int | None) -> socket.socket:
    if port is not None and not 1 <= port <= 65535:
        raise InputError(f"found --port {port}; expected 1 to 65535")
    try:
        listener = socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        message = f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
        raise InputError(f"{message}. Give another --port, or none for a free one") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: ASGIApp, listener: socket.socket, browser: bool) -> None:
    port = listener.getsockname()[1]
    address = f"http://{LOOPBACK}:{port}/"
    print(f"The explorer is at {address} (Ctrl-C stops it)", flush=True)
    if browser:  # opening some browsers returns only when they close
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    # A long simulation would miss a ping, and lose the page.
    config = uvicorn.Config(
        _guarded(app, port), log_level="warning", ws_ping_interval=None, timeout_graceful_shutdown=1
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
