"""A coordinator's home: set it up, serve from it, back it up and restore it."""

import json
import logging
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from coordinator.access.principals import admit, find, rotate_token
from coordinator.access.roles import Principal
from coordinator.audit.log import COORDINATOR
from coordinator.database.connection import Database, database_url
from coordinator.database.migrate import stored_revision
from coordinator.database.opening import open_database
from coordinator.database.tables import principals
from coordinator.operations import certificates
from coordinator.operations.copying import copy_database
from coordinator.settings import CoordinatorSettings
from fedvigil.hosting.process import server_tls
from fedvigil.hosting.settings import load_settings
from participant.service.private_files import read_private, write_private
from shared.errors import SettingsError, StorageError
from shared.protocol.access import Address, Credential, new_token
from shared.signing import Signer, digest

log = logging.getLogger("fedvigil.coordinator")

OPERATOR, CREDENTIAL = "operator", "operator.json"
DATABASE_WAIT_SECONDS = 120
SIGNING_KEY, AUTHORITY_KEY, SERVER_KEY = "coordinator.key", "authority.key", "server.key"
AUTHORITY, BACKUP_DATABASE, MANIFEST = "authority.pem", "coordinator.db", "backup.json"
_BACKED_UP = (SIGNING_KEY, AUTHORITY_KEY, AUTHORITY, SERVER_KEY)


class CoordinatorHome:
    def __init__(self, folder: Path, **given: object) -> None:
        self.folder = folder
        self.settings = load_settings(CoordinatorSettings, folder, "coordinator", **given)

    def initialise(self) -> Path | None:
        """Make whatever is missing, so that it is safe to repeat. Returns the operator's credential, if it is new."""
        settings, key = self.settings, self.folder / SIGNING_KEY
        if settings.certificate:
            server_tls(settings.certificate, settings.private_key)
        if not key.exists() and self._has_database():
            raise SettingsError(f"the database already holds a consortium, and {key} is missing; put it back")
        if (self.folder / CREDENTIAL).exists():
            self.open().close()  # a home that was set up must not get a second, empty database
        if not key.exists():
            write_private(key, Signer().pem())
        if settings.has_own_authority and not (self.folder / SERVER_KEY).exists():
            self.renew()
        with closing(open_database(self._location(), self._signer())) as database, database.write() as transaction:
            if transaction.connection.scalar(select(principals.c.name).limit(1)):
                return None
            token = new_token()
            admit(transaction, COORDINATOR, Principal(OPERATOR, "operator"), digest(token))
            return self._save(OPERATOR, token, self.folder / CREDENTIAL)

    def renew(self) -> None:
        """A new server certificate from the same authority, which is what the banks have pinned."""
        if not self.settings.has_own_authority:
            raise SettingsError(
                "this coordinator has no authority of its own; replace the file that `certificate` names"
            )
        authority = self.folder / AUTHORITY_KEY
        if not (self.folder / AUTHORITY).exists():
            write_private(authority, certificates.new_authority())
            write_private(self.folder / AUTHORITY, certificates.public_part(authority.read_bytes()))
        write_private(self.folder / SERVER_KEY, certificates.issue(authority.read_bytes(), self.settings.public_host))

    def recover(self, name: str, out: Path) -> None:
        """Whoever holds the signing key and the database can replace an operator's lost token. The log shows it."""
        with closing(self.open()) as database, database.write() as transaction:
            known = find(transaction.connection, name)
            if known is None or (known.role, known.status) != ("operator", "active"):
                raise SettingsError(f"{name!r} is not an active operator; name one")
            if (holder := _holder(out)) not in (None, name):
                raise SettingsError(f"{out} is the credential of {holder!r}; name another file with --out")
            self._save(name, rotate_token(transaction, COORDINATOR, name), out)

    def open(self) -> Database:
        """Never a new database: a wrong path must not pass for an empty consortium."""
        signer = self._signer()
        if not self._has_database():
            raise StorageError("the database is missing or empty; check `database`, or `fedvigil coordinator restore`")
        return open_database(self._location(), signer)

    def serve(self) -> None:
        from coordinator.operations.service import create_service
        from coordinator.server import Server, listen

        settings = self.settings
        certificate = settings.certificate or self.folder / SERVER_KEY
        with closing(self._open_patiently()) as database:
            tls = server_tls(certificate, settings.private_key) if settings.serves_tls else None
            app = create_service(
                database, settings.limits, certificates.expiry(certificate.read_bytes()) if tls else None
            )
            with listen(settings.listen_host, settings.listen_port) as listener:
                log.info("serving %s on %s, port %d", settings.url, settings.listen_host, settings.listen_port)
                try:
                    Server(app, tls).run([listener])
                finally:
                    log.info("stopped")

    def back_up(self, out: Path) -> int:
        """Safe while the coordinator serves. The manifest is written last, so only a whole backup has one."""
        if out.exists() and any(out.iterdir()):
            raise SettingsError(f"{out} is not empty; name a new folder")
        with closing(self.open()) as database:
            for name in _BACKED_UP:
                if (self.folder / name).exists():
                    write_private(out / name, (self.folder / name).read_bytes())
            with closing(Database(_private(out / BACKUP_DATABASE), database.signer)) as copy:
                events = copy_database(database, copy)
        write_private(out / MANIFEST, json.dumps({"format": 1, "events": events, "url": self.settings.url}))
        return events

    def restore(self, backup: Path) -> int:
        from coordinator.audit.verify import verify_database

        if not (backup / MANIFEST).is_file():
            raise SettingsError(f"{backup} has no {MANIFEST}, so it is not a whole backup; name another folder")
        keys = {self.folder / name: (backup / name).read_bytes() for name in _BACKED_UP if (backup / name).exists()}
        if others := [path for path, content in keys.items() if path.exists() and path.read_bytes() != content]:
            raise SettingsError(f"{others[0]} differs from the backup's; restore into a new home")
        signer = self._signer(backup)
        if faults := verify_database(backup / BACKUP_DATABASE, signer.public_key).faults:
            raise StorageError(f"the backup does not verify ({faults[0]}); use another")
        if self._has_database():
            raise StorageError("the database already holds a consortium; restore into an empty one")
        for path, content in keys.items():
            write_private(path, content)
        source, target = Database(backup / BACKUP_DATABASE), Database(self._location(), signer)
        with closing(source), closing(target):
            return copy_database(source, target, as_restore=True)

    def _open_patiently(self) -> Database:
        """After a power cut, the database server may still be starting."""
        deadline = time.monotonic() + DATABASE_WAIT_SECONDS
        while True:
            try:
                return self.open()
            except StorageError as error:
                is_outage = error.__cause__ is not None and isinstance(self._location(create=False), str)
                if not is_outage or time.monotonic() > deadline:
                    raise
                log.warning("%s", error)
                time.sleep(1)

    def _save(self, name: str, token: str, path: Path) -> Path:
        settings = self.settings
        pinned = self.folder / AUTHORITY if settings.has_own_authority else settings.authority
        try:
            authority = certificates.public_part(pinned.read_bytes()) if pinned else None
        except ValueError:
            raise SettingsError(f"{pinned} holds no certificate in PEM form; correct `authority`") from None
        address = Address(url=settings.url, authority=authority, coordinator_key=self._signer().public_key)
        write_private(path, Credential(address=address, name=name, token=token).model_dump_json(indent=2))
        return path

    def _signer(self, folder: Path | None = None) -> Signer:
        path = (folder or self.folder) / SIGNING_KEY
        try:
            return Signer.from_pem(path.read_bytes())
        except FileNotFoundError, ValueError:
            raise SettingsError(
                f"{path} is missing or damaged; restore it, or run `fedvigil coordinator init`"
            ) from None

    def _has_database(self) -> bool:
        location = self._location(create=False)
        if isinstance(location, Path) and not location.exists():
            return False
        with closing(Database(location)) as database, database.read() as connection:
            return stored_revision(connection) is not None

    def _location(self, *, create: bool = True) -> str | Path:
        url = database_url(self.settings.database.get_secret_value())
        if url.get_backend_name() == "sqlite":
            path = self.folder / (url.database or BACKUP_DATABASE)
            return _private(path) if create else path
        if file := self.settings.database_password_file:
            url = url.set(password=file.read_text(encoding="utf-8").strip())
        return url.render_as_string(hide_password=False)


def _holder(credential: Path) -> str | None:
    try:
        return read_private(credential, Credential).name
    except FileNotFoundError, SettingsError:
        return None  # lost or damaged


def _private(database: Path) -> Path:
    """SQLite gives its side files the mode of this one."""
    if not database.exists():
        database.touch(mode=0o600)
    return database
