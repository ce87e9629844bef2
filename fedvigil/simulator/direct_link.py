"""The link from a bank to a coordinator in the same process. It makes the calls that the HTTP routes make."""

from coordinator.access.principals import authenticate
from coordinator.database.connection import Database
from coordinator.runs.dispatch import assignment, greet
from coordinator.runs.downloads import version_file
from coordinator.runs.intake import take_key_share, take_release
from shared.protocol.exchange import Assignment, Hello, Poll, Receipt, Welcome
from shared.signing import Signed


class DirectLink:
    """A poll never waits: whoever drives the banks knows when there is work."""

    def __init__(self, database: Database, token: str) -> None:
        self._database = database
        with database.read() as connection:
            self._bank = authenticate(connection, token)

    def hello(self, hello: Hello) -> Welcome:
        return greet(self._database, self._bank.name, hello)

    def poll(self, poll: Poll) -> Assignment:
        return assignment(self._database, self._bank.name, poll)

    def send_key_share(self, share: Signed) -> None:
        take_key_share(self._database, self._bank, share)

    def send_release(self, release: Signed, then: Poll | None = None) -> Receipt:
        return take_release(self._database, self._bank, release)

    def model_file(self, run: str) -> str:
        with self._database.read() as connection:
            return version_file(connection, run, None, self._bank.name)
