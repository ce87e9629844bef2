"""The API and the dashboard over real HTTP."""

import threading
from contextlib import contextmanager

import httpx

from coordinator.api.app import create_app
from coordinator.dashboard.routes import router
from coordinator.server import Server, listen


@contextmanager
def serving(database):
    """Without the scheduler, so that only the test moves a run."""
    app = create_app(database)
    app.include_router(router)
    server, listener = Server(app), listen("127.0.0.1", 0)
    server.config.lifespan = "off"
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60
        ) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
