"""A participant's home: check it, and serve from it."""

import logging
import secrets
import shutil
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from fedvigil.hosting.probe import local_host
from fedvigil.hosting.process import server_tls
from fedvigil.hosting.settings import load_settings
from participant.http_link import Connection
from participant.privacy.budget import Budget, budget
from participant.privacy.ledger import Ledger
from participant.service.membership import HELLO, Membership
from participant.service.private_files import write_private
from participant.service.settings import ParticipantSettings
from shared.errors import SettingsError
from shared.network import url_of
from shared.protocol.access import Invitation
from shared.signing import digest

if TYPE_CHECKING:
    from participant.service.readiness import CheckedData

log = logging.getLogger("fedvigil.participant")

LAST_ANSWER_SECONDS = 5  # an answer that takes longer is worked out again, or sent from the ledger, at the next start


class ParticipantHome:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = load_settings(ParticipantSettings, folder, "participant")
        self.membership = Membership(folder, self.settings.proxy_authority)

    def budget(self) -> Budget:
        with closing(Ledger(self.membership.ledger_path, writer=False)) as ledger:
            return budget(ledger, self.settings.policy)

    def check(self) -> Iterator[str]:
        """One line for each check that passes. The coordinator is called last, and only about the ledger."""
        from participant.service.readiness import check_data

        policy, scratch = self.settings.policy, self.settings.shelf / f"check-{secrets.token_hex(8)}"
        try:
            data = check_data(self.settings, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        yield f"schema      {len(data.schema.columns)} columns, and the label {data.schema.label!r}"
        yield f"data        {data.rows:,} rows, {data.frauds:,} of them fraud"
        yield (
            f"policy      ε ≤ {policy.run_epsilon:g} a run and {policy.lifetime_epsilon:g} in all, "
            f"at δ = {policy.delta:g} for each {policy.unit}"
        )
        yield from (f"warning     {warning}" for warning in data.warnings(policy))
        name = self.membership.identity().credential.name
        with closing(Ledger(self.membership.ledger_path, writer=False)) as ledger, self.membership.link(ledger) as link:
            link.hello(HELLO)
            yield f"connection  {link.url} knows this bank as {name!r}, with the key {link.identity.signer.public_key}"
            yield f"ledger      up to date, with room for {budget(ledger, policy).runs_left} more runs"

    def serve(self) -> None:
        from participant.service.readiness import check_data

        settings = self.settings
        with ExitStack() as cleanup:
            with closing(Ledger(self.membership.ledger_path)):  # no other service of this home may be using the copy
                shutil.rmtree(scratch := self._own_shelf(), ignore_errors=True)
                cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
                data = check_data(settings, scratch)
            for warning in data.warnings(settings.policy):
                log.warning("%s", warning)
            if settings.invitation and self.membership.find() is None:
                self.membership.join(Invitation.from_code(settings.invitation.read_text(encoding="utf-8-sig")))
            self._take_part(data)

    def _own_shelf(self) -> Path:
        """The same folder at every start, and no other home's, even where several share a disk."""
        if not (file := self.folder / "shelf.id").exists():
            write_private(file, secrets.token_hex(8))
        return self.settings.shelf / f"copy-{digest(file.read_text(encoding='utf-8'))[:16]}"

    def _take_part(self, data: CheckedData) -> None:
        """The coordinator's loop runs on a thread, and the local API on this one."""
        import uvicorn

        from coordinator.server import listen
        from participant.bank import Bank
        from participant.client import Client
        from participant.service.approvals import Approvals
        from participant.service.local_api import create_local_api
        from participant.service.models import Models

        settings, api = self.settings, self.settings.api
        tls = server_tls(api.certificate, api.private_key) if api.certificate else None
        # Left open to the end of the process: the threads that use them may be in a long poll, and are not joined.
        ledger = Ledger(self.membership.ledger_path)
        link = self.membership.link(ledger)
        name, approvals = link.identity.credential.name, Approvals(self.folder / "approvals")
        bank = Bank(name, data.holdings, settings.policy, ledger, link.identity.signer, approvals.decision)
        models = Models(self.folder, name, settings, data, ledger)
        client = Client(bank, link, models.keep)
        config = uvicorn.Config(
            create_local_api(self.folder, client, link, approvals, models),
            log_config=None,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=3,
            ssl_context_factory=(lambda config, default: tls) if tls else None,
        )
        server, stop = uvicorn.Server(config), threading.Event()
        failures: list[Exception] = []

        def take_part() -> None:
            try:
                client.run(stop)
            except Exception as failure:  # noqa: BLE001 - raised again on the main thread
                failures.append(failure)
                client.problem = str(failure)
                if models.versions.adopted():
                    # Payments may depend on the scores, and no answer from the coordinator may stop those.
                    log.error("this bank no longer takes part, and goes on scoring: %s", failure)
                else:
                    server.should_exit = True

        with listen(api.host, api.port) as listener:
            models.start()
            threading.Thread(target=take_part, name="client", daemon=True).start()
            log.info("the local API is at %s", url_of(api.host, api.port, tls=bool(tls)))
            try:
                server.run([listener])
            finally:
                stop.set()
                client.busy.acquire(timeout=LAST_ANSWER_SECONDS)
                log.info("stopped")
        if failures:
            raise failures[0]

    def local_api(self) -> Connection:
        api, token = self.settings.api, self.folder / "local.token"
        if not token.exists():
            raise SettingsError(f"there is no {token}; start the participant with `fedvigil participant serve`")
        trust = None
        if api.certificate:
            # The very certificate that the service holds, whatever its name and issuer.
            trust = ssl.create_default_context(cafile=api.certificate)
            trust.check_hostname = False
            trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        url = url_of(local_host(api.host), api.port, tls=bool(trust))
        return Connection(url, token.read_text(encoding="utf-8").strip(), trust, direct=True)
