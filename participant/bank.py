"""A bank's answer to a task: policy check, query, gate, ledger. Everything that a bank signs is made here."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from pydantic import ValidationError

from participant.holdings import Holdings
from participant.privacy.gate import Gate, Noised
from participant.privacy.ledger import JoinedRun, Ledger
from participant.privacy.masking import Masking, pinned_identities
from participant.privacy.partitioned import Partitioned, PartitionedSnapshot
from participant.privacy.policy import Policy
from participant.privacy.snapshot import Snapshot
from participant.work import perform
from shared.accounting import Cost, epsilon_of
from shared.errors import Declined, explain
from shared.protocol.exchange import MAX_OPEN_RUNS, KeyShare
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, PaidWork, Release, Task, TaskHeader
from shared.protocol.terms import Terms
from shared.queries.counts import ReleasedCounts
from shared.signing import Signed, Signer, digest
from shared.version import PROTOCOL

log = logging.getLogger("fedvigil.participant")


@dataclass(frozen=True)
class Undecided:
    """An offer that waits for the bank's operator."""

    terms: Terms


class _Missing(Declined):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"this bank does not offer {names} as the run's schema has them")
        self.names = tuple(names)


class _Run:
    """An open run, with what is slow to work out again."""

    def __init__(self, joined: JoinedRun, holdings: Holdings) -> None:
        self.joined, self.terms, self._holdings = joined, joined.terms, holdings
        self.counts: ReleasedCounts | None = None

    @cached_property
    def snapshot(self) -> Snapshot:
        records = self._holdings.records(self.terms.agreed_schema.columns)
        if isinstance(records, Partitioned):
            return PartitionedSnapshot(records, self.joined.secret)
        return Snapshot(records, self.joined.secret)


class Bank:
    def __init__(
        self,
        name: str,
        holdings: Holdings,
        policy: Policy,
        ledger: Ledger,
        signer: Signer,
        decision: Callable[[Terms], bool | None] = lambda terms: None,
    ) -> None:
        """`decision` is the operator's word on an offer, where the policy asks for one: None until there is one."""
        self.name, self.policy, self.ledger, self.signer = name, policy, ledger, signer
        self._holdings, self._decision = holdings, decision
        self._joining: _Run | None = None
        self._run = lru_cache(maxsize=2)(self._load_run)  # each holds a copy of the records
        if previous := ledger.record_policy(policy):
            changed = {key: value for key, value in policy if value != getattr(previous, key)}
            log.warning("the operator changed the policy: %s", changed)

    def answer(self, text: str, key_shares: Sequence[Signed] = ()) -> Signed | KeyShare | Undecided:
        """A signed release, which may decline; or, first, the bank's masking key for a task that is masked."""
        header = TaskHeader.model_validate_json(text)
        try:
            if earlier := self.ledger.release(header.run, header.round):
                if earlier[0] != digest(text):
                    raise Declined(f"round {header.round} was already answered, for a task with other content")
                return earlier[1]
            task = _parse(header, text)
            if isinstance(task.work, Offer):
                return self._consider(task, text, task.work.terms)
            return self._work(task, text, task.work, key_shares)
        except Declined as refusal:
            return self.decline(text, refusal)

    def compute(
        self, task: Task, work: PaidWork, gate: Gate, terms: Terms, own: ReleasedCounts | None
    ) -> dict[str, Noised]:
        return perform(work, gate, terms, own)

    def decline(self, text: str, refusal: Declined) -> Signed:
        header = TaskHeader.model_validate_json(text)
        log.warning("declined round %d of run %s: %s", header.round, header.run, refusal)
        release = Release(
            run=header.run,
            round=header.round,
            task_hash=digest(text),
            bank=self.name,
            declined=str(refusal).replace("\0", "")[:2000],
            missing=refusal.names if isinstance(refusal, _Missing) else (),
        )
        return self.signer.sign(release.model_dump_json())

    def end_run(self, run: str, state: str) -> None:
        self.ledger.end_run(run, state)
        self._run.cache_clear()
        if self._joining and self._joining.terms.run == run:
            self._joining = None

    def check_ledger(self, last: Signed | None) -> None:
        """`last` is the coordinator's copy of the bank's latest release. It counts only if the bank signed it."""
        if last and last.is_by(self.signer.public_key):
            self.ledger.check(last)

    def _consider(self, task: Task, text: str, terms: Terms) -> Signed | Undecided:
        if task.round != 0 or terms.run != task.run or self.name not in terms.banks:
            raise Declined("an offer must be round 0 of its own run, and must name this bank")
        if len(self.ledger.open_runs()) >= MAX_OPEN_RUNS:
            raise Declined(f"this bank already has {MAX_OPEN_RUNS} open runs")
        self._check_terms(terms)
        if terms.options.privacy:
            self._check_lifetime(terms.cap, self._promised_mu2())
        if terms.options.secure_aggregation:
            pinned_identities(terms.group_of(self.name), self.policy, self.name, self.signer.public_key)
        if self.policy.require_approval:
            if (approved := self._decision(terms)) is None:
                return Undecided(terms)
            if not approved:
                raise Declined("this bank's operator turned the run down")
        self._joining = run = _Run(JoinedRun(terms, self.policy.population), self._holdings)
        run.joined = replace(run.joined, fingerprint=run.snapshot.fingerprint)
        return self._commit(task, text, {}, Cost(), joins=run.joined)

    def _work(self, task: Task, text: str, work: PaidWork, key_shares: Sequence[Signed]) -> Signed | KeyShare:
        run = self._run(task.run)
        terms, cost = run.terms, work.cost(run.terms)
        if any(columns != terms.agreed_schema.columns for columns in work.reads()):
            raise Declined("the task reads other columns than those of the run's schema")
        before = self.ledger.run_cost(task.run)
        if (after := (before + cost).mu2) > terms.cap:
            asked, cap = (epsilon_of(mu2, terms.options.delta) for mu2 in (after, terms.cap))
            raise Declined(f"the task would take the run to ε = {asked:.4g}, past its cap of {cap:.4g}")
        if cost.mu2:
            self._check_lifetime(after - before.mu2)

        masking, sharers = None, 1
        if task.rosters:
            masking = Masking(task, digest(text), run.joined, self.policy, self.name, self.signer.public_key)
            if not key_shares:
                return masking.share
            sharers = masking.agree(key_shares)
        elif terms.options.secure_aggregation and not (isinstance(work, Measure) and work.is_counts_only):
            raise Declined("the run promised secure aggregation, and this task is not masked")

        gate = Gate(run.snapshot, terms, cost, sharers)
        sums = self.compute(task, work, gate, terms, self._own_counts(run))
        if masking:
            sums = masking.apply(sums)
        signed = self._commit(task, text, sums, cost, sharers, added_mu2=after - before.mu2)
        gate.keep()
        return signed

    def _commit(
        self,
        task: Task,
        text: str,
        sums: dict[str, Noised],
        cost: Cost,
        sharers: int = 1,
        added_mu2: float = 0.0,
        joins: JoinedRun | None = None,
    ) -> Signed:
        release = Release(
            run=task.run,
            round=task.round,
            task_hash=digest(text),
            bank=self.name,
            sums=dict(sums),
            cost=cost,
            sharers=sharers,
            sequence=self.ledger.last_sequence() + 1,
            lifetime_mu2=self.ledger.lifetime_mu2(self.policy.population) + added_mu2,
        )
        signed = self.signer.sign(release.model_dump_json())
        has_counts = isinstance(task.work, Measure) and task.work.counts_name is not None and not task.rosters
        self.ledger.charge(release, signed, text, task.stage, joins=joins, has_counts=has_counts)
        return signed

    def _load_run(self, run_id: str) -> _Run:
        joined = self.ledger.open_run(run_id)
        if joined is None or joined.population != self.policy.population:
            raise Declined("this bank has not joined the run, or has left it")
        self._check_terms(joined.terms)  # the operator may have tightened the policy since the offer
        just_joined, self._joining = self._joining, None
        run = just_joined if just_joined and just_joined.joined == joined else _Run(joined, self._holdings)
        if run.snapshot.fingerprint != joined.fingerprint:
            self.ledger.end_run(run_id, "left")
            raise Declined("this bank's data was replaced during the run, so it leaves the run")
        return run

    def _own_counts(self, run: _Run) -> ReleasedCounts | None:
        if run.counts is None and (stored := self.ledger.counts_release(run.terms.run)):
            work = Task.model_validate_json(stored[0]).work
            assert isinstance(work, Measure)
            run.counts = work.counts_in(Release.model_validate_json(stored[1].body).sums, run.terms)
        return run.counts

    def _check_terms(self, terms: Terms) -> None:
        self.policy.check(terms)
        wanted = terms.agreed_schema
        if missing := self._holdings.schema.lacks(wanted) + self.policy.withholds(wanted):
            raise _Missing(list(dict.fromkeys(missing)))

    def _promised_mu2(self) -> float:
        """What the open runs may still spend. Offered to another run too, it would run out halfway through both."""
        return sum(
            joined.terms.cap - self.ledger.run_cost(joined.terms.run).mu2
            for joined in map(self.ledger.open_run, self.ledger.open_runs())
            if joined and joined.population == self.policy.population and joined.terms.options.privacy
        )

    def _check_lifetime(self, more_mu2: float, promised_mu2: float = 0.0) -> None:
        total = self.ledger.lifetime_mu2(self.policy.population) + more_mu2 + promised_mu2
        if total > self.policy.lifetime_cap:
            raise Declined(
                f"this would take the bank's lifetime total to ε = {epsilon_of(total, self.policy.delta):.4g}, "
                f"past its cap of {self.policy.lifetime_epsilon:g}; only its operator can raise that"
                + (". The total counts what its open runs may still spend" if promised_mu2 else "")
            )


def _parse(header: TaskHeader, text: str) -> Task:
    if header.protocol != PROTOCOL:
        raise Declined(f"the task is in protocol {header.protocol}, and this bank speaks protocol {PROTOCOL}")
    try:
        return Task.model_validate_json(text)
    except ValidationError as error:
        raise Declined(f"the task is not valid: {explain(error)}") from None
