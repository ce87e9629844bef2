"""Keep each model that arrives, and build the bank's edition of it.

An edition depends on exact records. So it is built on a thread of its own, and neither its outcome nor its duration
reaches the loop that talks to the coordinator.
"""

import logging
import secrets
import threading
from pathlib import Path
from queue import SimpleQueue

from participant.privacy.ledger import Ledger
from participant.scoring.versions import Versions, version_name
from participant.service.readiness import CheckedData
from participant.service.settings import ParticipantSettings
from shared.errors import StorageError
from shared.models.file import ModelFile

log = logging.getLogger("fedvigil.participant")


def held_versions(home: Path) -> Versions:
    return Versions(home / "models")


class Models:
    def __init__(self, home: Path, bank: str, settings: ParticipantSettings, data: CheckedData, ledger: Ledger) -> None:
        self.versions, self._reports = held_versions(home), home / "reports"
        self._bank, self._settings, self._data, self._ledger = bank, settings, data, ledger
        self._waiting: SimpleQueue[str] = SimpleQueue()

    def start(self) -> None:
        """A stop may have interrupted the newest edition."""
        if self._settings.edition:
            for name in [name for name in self.versions.names() if not name.endswith("-edition")][-1:]:
                self._waiting.put(name)
            threading.Thread(target=self._work, name="editions", daemon=True).start()

    def keep(self, file: ModelFile, text: str) -> None:
        try:
            path = self.versions.add(text)
        except OSError as error:
            raise StorageError(f"the model cannot be written to {self.versions.folder} ({error.strerror})") from None
        log.info("version %d of run %s is in %s", file.version, file.run, path)
        self._waiting.put(version_name(file))

    def _work(self) -> None:
        while name := self._waiting.get():
            try:
                if f"{name}-edition" not in self.versions.names():
                    self._build(name)
            except Exception:  # whatever the records cause must end here
                log.exception("the edition of %s could not be built", name)

    def _build(self, name: str) -> None:
        from participant.edition.building import build_edition

        file = ModelFile.parse((self.versions.folder / f"{name}.json").read_bytes())
        # The run's secret tells which units it held out. If the bank was not in the run, any units will do.
        secret = self._ledger.secret(file.run) or secrets.token_bytes(32)
        (table, extras), options = self._data.for_edition(), self._settings.report
        edition, report = build_edition(self._bank, table, file, self._reports / name, secret, options, extras)
        log.info("the edition is in %s, and its report in %s", self.versions.add(edition.read_text("utf-8")), report)
