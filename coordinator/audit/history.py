"""Rebuild one run's rows from its events alone.

This says a second time what the engine does to the tables, on purpose: a check that shared the engine's code could
not catch it out.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from coordinator.audit.expected import (
    ANYTHING,
    Expected,
    Key,
    Logged,
    hashing_to,
    json_of,
    moment_of,
    one_of,
)

RELEASE_KINDS = ("release.accepted", "release.refused", "release.declined")

# Closing a round leaves no event of its own, so until it is settled the log allows both sides of that step.
UNSETTLED = one_of("open", "closed")
AWAITED = one_of("expected", "waived")

_UNANSWERED = dict.fromkeys(("reason", "received_at", "event", "sequence", "key", "signature", "body"))
_UNWEIGHED = dict.fromkeys(("weight", "anomaly", "suspicion"))


@dataclass
class Settlement:
    """One aggregation of a round, or its abandonment. A reviewer's exclusion makes a round aggregate again."""

    event: Logged
    banks: tuple[str, ...]  # whose releases counted
    version: int | None = None


class Impossible(Exception):
    """The events are signed, but no honest coordinator writes them in this order."""


class History:
    def __init__(self, run: str) -> None:
        self.run = run
        self.runs: dict[Key, Expected] = {}
        self.banks: dict[Key, Expected] = {}
        self.rounds: dict[Key, Expected] = {}
        self.contributions: dict[Key, Expected] = {}
        self.versions: dict[Key, Expected] = {}
        self.asked: dict[int, list[str]] = defaultdict(list)
        self.settlements: list[Settlement] = []
        self.software = ""
        self._is_masked = False

    def apply(self, event: Logged) -> None:
        if handler := _HANDLERS.get(event.kind):
            try:
                handler(self, event)
            except (LookupError, TypeError) as error:
                raise Impossible(f"{event.kind} refers to something that no earlier event made ({error})") from None

    @property
    def row(self) -> Expected:
        return self.runs[self.run,]

    def _slot(self, event: Logged, bank: str | None = None) -> Expected:
        return self.contributions[self.run, event.round, bank or event.bank]

    def _run_created(self, event: Logged) -> None:
        self.software, self._is_masked = event.details["software"], event.details["options"]["secure_aggregation"]
        row = self.runs[self.run,] = Expected().set(event, terms=hashing_to(event.details["terms_hash"]))
        row.set(event, created_by=event.actor, created_at=moment_of(event), **event.facts("name"))
        row.set(event, state="running", revision=0, reason=None, ended_at=None, published_version=None)

    def _run_ended(self, event: Logged) -> None:
        state, number = event.kind.removeprefix("run."), self.row["round"]
        self.row.set(event, state=state, reason=event.details["reason"], ended_at=moment_of(event))
        last = self.rounds[self.run, number]
        if last["state"] != "committed":
            endings = {"finished": "committed", "failed": one_of("committed", "abandoned"), "cancelled": "abandoned"}
            last.set(event, state=endings[state] if last["approved"] else "abandoned")
        self._waive(event, number)
        for version in self.versions.values():
            if version["state"] == "held":
                version.set(event, state="rejected")

    def _round_opened(self, event: Logged) -> None:
        if event.round:
            before = self.rounds[self.run, event.round - 1]
            if before["approved"]:
                before.set(event, state="committed")
            if before["state"] not in ("committed", "abandoned"):
                raise Impossible(f"round {event.round} opens before round {event.round - 1} was settled")
        self.row.set(event, round=event.round)
        row = self.rounds[self.run, event.round] = Expected().set(event, **event.facts("stage", "quorum", "task_hash"))
        row.set(event, task=hashing_to(event.details["task_hash"]), opened_at=moment_of(event))
        row.set(event, state=UNSETTLED, approved=False, tolerance=None, evaluation=None)
        self.asked[event.round] = event.details["banks"]
        for bank in event.details["banks"]:
            slot = self.contributions[self.run, event.round, bank] = Expected()
            slot.set(event, state="expected", **_UNANSWERED, **_UNWEIGHED, training_mu2=0, holdout_mu2=0, sharers=1)
            if self._is_masked:
                slot.set(event, state=AWAITED, reason=ANYTHING)
            if event.round == 0:
                self.banks[self.run, bank] = Expected().set(event, state="invited", reason=None, flagged=False)

    def _release_received(self, event: Logged) -> None:
        slot, state = self._slot(event), event.kind.removeprefix("release.")
        if slot["event"]:
            raise Impossible(f"{event.bank!r} has two releases in round {event.round}")
        slot.set(event, body=hashing_to(event.details["body_hash"]), key=ANYTHING, signature=ANYTHING)
        slot.set(event, event=event.sequence, received_at=moment_of(event), sequence=ANYTHING)
        slot.set(event, **event.facts("reason", "training_mu2", "holdout_mu2", "sharers"))
        if slot["state"] != "waived":
            may_be_late = state == "refused" and slot["state"] is AWAITED
            slot.set(event, state=one_of("refused", "waived") if may_be_late else state)
        if state == "accepted" and event.round == 0:
            self.banks[self.run, event.bank].set(event, state="joined")

    def _release_missed(self, event: Logged) -> None:
        self._slot(event).set(event, state="missed", reason=ANYTHING)

    def _release_barred(self, event: Logged) -> None:
        self._slot(event).set(event, state="refused", reason=event.details["reason"])

    def _round_aggregated(self, event: Logged) -> None:
        row = self.rounds[self.run, event.round]
        row.set(event, state="committed", tolerance=event.details["tolerance"], evaluation=ANYTHING)
        for bank, finding in event.details["findings"].items():
            self._slot(event, bank).set(event, **finding)
        self._settle(event)

    def _round_abandoned(self, event: Logged) -> None:
        self.rounds[self.run, event.round].set(event, state="abandoned", keys_out=event.details["was_paid"])
        self._waive(event, event.round)
        self._settle(event)

    def _settle(self, event: Logged) -> None:
        counted = (bank for bank in self.asked[event.round] if self._slot(event, bank)["state"] == "accepted")
        self.settlements.append(Settlement(event, tuple(sorted(counted))))

    def _waive(self, event: Logged, number: int) -> None:
        for bank in self.asked[number]:
            if (slot := self.contributions[self.run, number, bank])["state"] in ("expected", AWAITED):
                slot.set(event, state="waived", reason=ANYTHING)

    def _bank_dropped(self, event: Logged) -> None:
        self.banks[self.run, event.bank].set(event, state="left", reason=event.details["reason"])

    def _bank_flagged(self, event: Logged) -> None:
        self.banks[self.run, event.bank].set(event, flagged=True)

    def _version_created(self, event: Logged) -> None:
        settlement = self.settlements[-1]
        if settlement.version or (settlement.event.kind, settlement.event.round) != ("round.aggregated", event.round):
            raise Impossible(f"version {event.version} comes from no aggregation")
        settlement.version = event.version
        row = self.versions[self.run, event.version] = Expected().set(event, **event.facts("file_hash", "epsilon"))
        row.set(event, file=hashing_to(event.details["file_hash"]), round=event.round, created_at=moment_of(event))
        row.set(event, state="accepted", hits=None, published_at=None)

    def _version_held(self, event: Logged) -> None:
        self.versions[self.run, event.version].set(event, state="held", hits=json_of(event.details["hits"]))
        self.rounds[self.run, event.round].set(event, state="held")
        self.row.set(event, state="held")

    def _version_published(self, event: Logged) -> None:
        version = self.versions[self.run, event.version]
        if version["state"] != "accepted":
            raise Impossible(f"version {event.version} is published while it is {version['state']}")
        version.set(event, published_at=moment_of(event, slack=1.0))  # publications are nudged apart
        self.row.set(event, published_version=event.version)

    def _review_decided(self, event: Logged) -> None:
        verdict, version = event.details["verdict"], self.versions[self.run, event.version]
        if version["state"] != "held":
            raise Impossible(f"version {event.version} is reviewed while it is {version['state']}")
        version.set(event, state="accepted" if verdict == "approve" else "rejected")
        self.rounds[self.run, event.round].set(event, state="closed", approved=verdict == "approve")
        self.row.set(event, state="running")
        if verdict == "exclude":
            self._slot(event).set(event, state="excluded", reason=f"excluded by {event.actor}", weight=0.0)
            self.row.set(event, revision=self.row["revision"] + 1)


_HANDLERS: dict[str, Callable[[History, Logged], None]] = {
    "run.created": History._run_created,
    **dict.fromkeys(("run.finished", "run.failed", "run.cancelled"), History._run_ended),
    "round.opened": History._round_opened,
    **dict.fromkeys(RELEASE_KINDS, History._release_received),
    "release.missed": History._release_missed,
    "release.barred": History._release_barred,
    "round.aggregated": History._round_aggregated,
    "round.abandoned": History._round_abandoned,
    "bank.dropped": History._bank_dropped,
    "bank.flagged": History._bank_flagged,
    "version.created": History._version_created,
    "version.held": History._version_held,
    "version.published": History._version_published,
    "review.decided": History._review_decided,
}
