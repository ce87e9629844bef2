"""Serve the dashboard on what a demo or a simulation left behind."""

from contextlib import closing, suppress
from pathlib import Path

from coordinator.api.app import create_app
from coordinator.dashboard.routes import router
from coordinator.dashboard.session import HOME
from coordinator.database.opening import open_database
from coordinator.server import Server, listen
from fedvigil.simulator.folder import Folder
from shared.errors import SettingsError
from shared.signing import Signer


def show(root: Path, port: int) -> None:
    """Until it is interrupted. The token is in no address and no output: the person fetches it from its file."""
    folder = Folder(root.parent if root.is_file() else root)
    if missing := [path.name for path in (folder.database, folder.key, folder.token) if not path.is_file()]:
        raise SettingsError(f"{root} has no {' or '.join(missing)}; name the folder of a demo or a simulation")
    with closing(open_database(folder.database, Signer.from_pem(folder.key.read_bytes()))) as database:
        app = create_app(database)
        app.include_router(router)
        with listen("127.0.0.1", port) as listener, suppress(KeyboardInterrupt):
            print(f"Open http://127.0.0.1:{listener.getsockname()[1]}{HOME}")
            print(f"and sign in with the token in {folder.token}. Ctrl-C stops it.", flush=True)
            Server(app).run([listener])
