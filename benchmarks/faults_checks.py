"""Compare three independent records of a consortium's work: the wire, the banks' ledgers and the audit log."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

from sqlalchemy import select

from benchmarks.faults_rig import Rig
from coordinator.audit.verify import verify_database
from coordinator.database.tables import contributions, runs
from coordinator.runs.stored import spending
from participant.privacy.ledger import Ledger
from shared.accounting import Cost
from shared.protocol.exchange import Head
from shared.protocol.task import Release
from shared.signing import Signed

_SIGNED = rb'(\{"body":"(?:[^"\\]++|\\.)*+","key":"\w+","signature":"\w+")'  # open, since a delivery has more
_RELEASE = re.compile(rb"POST /v1/bank/releases HTTP/1.1\r\n(?:[^\r]+\r\n)+\r\n" + _SIGNED)
_RECEIPT = re.compile(rb'\{"accepted":true,"reason":null,"head":' + _SIGNED)


def seen(pattern: re.Pattern[bytes], streams: list[bytearray]) -> list[Signed]:
    return [Signed.model_validate_json(found + b"}") for stream in streams for found in pattern.findall(bytes(stream))]


def examine(rig: Rig) -> tuple[dict[str, int], list[str]]:
    """The counts of what was checked, and every violation."""
    sent, receipts = seen(_RELEASE, rig.relay.requests), seen(_RECEIPT, rig.relay.replies)
    violations = list(rig.crashes)
    if errors := sum(stream.count(b"HTTP/1.1 500") for stream in rig.relay.replies):
        violations.append(f"{errors} calls were answered with 500")
    with closing(rig.home.open()) as database, database.read() as connection:
        ended = connection.execute(select(*runs.c["id", "state", "reason"])).all()
        violations += [f"run {run} is {state}: {reason}" for run, state, reason in ended if state != "finished"]
        logged = {run: spending(connection, run) for run, *_ in ended}
        accepted = set(connection.scalars(select(contributions.c.event).filter_by(state="accepted")))
        location = database.engine.url.render_as_string(hide_password=False)
    violations += [
        f"the accepted release of event {sequence} is lost"
        for sequence in {Head.model_validate_json(receipt.body).sequence for receipt in receipts} - accepted
    ]
    for name, home in rig.banks.items():
        with closing(Ledger(home.membership.ledger_path, writer=False)) as ledger:
            violations += _charges(name, ledger, set(sent), logged)
    verdict = verify_database(location, rig.remote.credential.address.coordinator_key, receipts)
    counts = {
        "runs": len(ended),
        "releases": len(set(sent)),
        "releases sent again": len(sent) - len(set(sent)),
        "receipts": len(receipts),
        "audit events": verdict.checked.events,
    }
    return counts, violations + list(map(str, verdict.faults))


def _charges(
    bank: str, ledger: Ledger, sent: set[Signed], logged: dict[str, dict[str, tuple[float, float]]]
) -> Iterator[str]:
    paid: dict[str, Cost] = defaultdict(Cost)
    for signed in sent:
        release = Release.model_validate_json(signed.body)
        if release.bank == bank:
            paid[release.run] += release.cost
            if (ledger.release(release.run, release.round) or (None, None))[1] != signed:
                yield f"{bank} sent a release for round {release.round} of run {release.run} that it did not charge"
    for run, by_bank in logged.items():
        totals = paid[run].mu2, ledger.run_cost(run).mu2, by_bank[bank][0]
        if not math.isclose(min(totals), max(totals), rel_tol=1e-9):
            yield f"{bank}'s μ² for run {run} differs on the wire, in its ledger and in the log: {totals}"
