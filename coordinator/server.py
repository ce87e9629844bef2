"""Serve the coordinator over a socket that is already listening."""

import socket
import ssl
from types import FrameType

import uvicorn
from fastapi import FastAPI

SHUTDOWN_SECONDS = 5  # for calls under way; container engines wait 10 before they kill


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, tls: ssl.SSLContext | None = None) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=60,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            ssl_context_factory=(lambda config, default: tls) if tls else None,
        )
        super().__init__(config)
        self._app = app

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        if self.started:
            self._app.state.changes.close()


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one. Clients can connect from now on, and are answered once the server runs."""
    listener = socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
    )
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted connections inherit it
    return listener
