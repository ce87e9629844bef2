"""Learn a run again from its releases, and compare every task, finding, evaluation and version with the stored one."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Table, select

from coordinator.audit.deviation import TOLERANCE, deviation
from coordinator.audit.expected import row_fault
from coordinator.audit.history import History, Settlement
from coordinator.audit.releases import Bill
from coordinator.audit.verdict import Check, Fault, Problem, Verdict
from coordinator.database.tables import AnyRow, contributions, rounds, versions
from coordinator.learners.learner import Candidate, Step
from coordinator.runs.course import Course, Outcome
from coordinator.runs.engine import replay_round
from coordinator.runs.stored import load_round, parse_release, parse_task, worst_guarantee
from coordinator.runs.versions import load_version, model_file
from shared.errors import FedvigilError
from shared.evaluation import Evaluation
from shared.models.file import ModelFile, is_signed_by
from shared.protocol.task import Offer
from shared.protocol.terms import Terms
from shared.version import __version__


@dataclass
class Replay:
    connection: Connection
    history: History
    terms: Terms
    bill: Bill
    verdict: Verdict

    def faults(self) -> Iterator[Fault]:
        """It stops at the first round with a fault, since all later ones would follow from it."""
        course, settlements = Course(self.terms), self.history.settlements
        last = {settlement.event.round: settlement for settlement in settlements}
        for settlement in settlements:
            number = settlement.event.round
            try:
                if course.next_round > number:
                    course = self._course_before(number)
                faults = list(self._settle(course, settlement, is_last=last[number] is settlement))
            except (FedvigilError, ValueError, LookupError, ArithmeticError, AssertionError) as error:
                faults = [self._fault(rounds, number, settlement, f"it cannot be replayed ({error!r:.200})")]
            if faults:
                yield from faults
                return
            self.verdict.checked.rounds += 1
            self.verdict.checked.versions += settlement.version is not None

    def _course_before(self, number: int) -> Course:
        """A learner cannot be wound back, so a round that was aggregated again starts from the run's beginning."""
        course = Course(self.terms)
        for earlier in range(number):
            replay_round(self.connection, course, load_round(self.connection, self.terms.run, earlier))
        return course

    def _settle(self, course: Course, settlement: Settlement, is_last: bool) -> Iterator[Fault]:
        stored = load_round(self.connection, self.terms.run, settlement.event.round)
        task, number, count = parse_task(stored.task), stored.number, len(settlement.banks)
        is_abandoned = settlement.event.kind == "round.abandoned"
        if isinstance(task.work, Offer):
            yield from self._compare(rounds, number, settlement, "offer", task.work.terms, self.terms)
        if is_abandoned != (count < sum(map(len, task.rosters))) or (not task.rosters and count < stored.quorum):
            yield self._fault(rounds, number, settlement, f"{count} releases do not allow {settlement.event.kind}")
            return
        if is_abandoned:
            outcome = course.abandon(task, stored.keys_out)
        else:
            # Not the rows that count today: a release that was excluded later is part of the version that was held.
            bodies = select(*contributions.c["bank", "body"]).filter_by(run=self.terms.run, round=number)
            body_of = {row.bank: row.body for row in self.connection.execute(bodies)}
            outcome = course.absorb(task, {bank: parse_release(body_of[bank]) for bank in settlement.banks})
            yield from self._check_aggregation(settlement, outcome)
        if is_last:
            yield from self._check_evaluation(settlement, stored, outcome)
            yield from self._check_sequel(settlement, outcome.step)

    def _check_aggregation(self, settlement: Settlement, outcome: Outcome) -> Iterator[Fault]:
        number = settlement.event.round
        findings = {
            bank: {"weight": found.weight, "anomaly": found.anomaly, "suspicion": found.suspicion.score}
            for bank, found in outcome.findings.items()
        }
        replayed = {"tolerance": outcome.tolerance, "findings": findings}
        yield from self._compare(rounds, number, settlement, "aggregation", settlement.event.facts(*replayed), replayed)
        candidate = outcome.outbox.candidate
        if candidate and settlement.version:
            yield from self._check_version(settlement, settlement.version, candidate)
        elif candidate or settlement.version:
            detail = "the log lacks the version that it makes" if candidate else "it makes no version, but has one"
            yield self._fault(rounds, number, settlement, detail)

    def _check_version(self, settlement: Settlement, number: int, candidate: Candidate) -> Iterator[Fault]:
        row = load_version(self.connection, self.terms.run, number)
        if not is_signed_by(json.loads(row.file), self.verdict.key or ""):
            yield self._fault(versions, number, settlement, "its file is not signed by the log's key", problem="forged")
        file = ModelFile.model_validate_json(row.file)
        spent = worst_guarantee(self.terms, self.bill.spending(before=settlement.event.sequence))
        # The caveats are wording, which a later release of fedvigil may improve.
        claimed = file.privacy and file.privacy.model_copy(update={"caveats": spent.caveats})
        for stored, recomputed in ((claimed, spent), ({"epsilon": row.epsilon}, {"epsilon": spent.epsilon})):
            yield from self._compare(versions, number, settlement, "privacy", stored, recomputed, "epsilon")
        checked_apart = {name: getattr(file, name) for name in ("privacy", "software", "signature")}
        replayed = model_file(self.connection, self.terms, number, candidate).model_copy(update=checked_apart)
        yield from self._compare(versions, number, settlement, "file", file, replayed)

    def _check_evaluation(self, settlement: Settlement, stored: AnyRow, outcome: Outcome) -> Iterator[Fault]:
        evaluation = Evaluation.model_validate_json(stored.evaluation) if stored.evaluation is not None else None
        replayed = next(reversed(outcome.outbox.evaluations), None)
        yield from self._compare(rounds, stored.number, settlement, "evaluation", evaluation, replayed)

    def _check_sequel(self, settlement: Settlement, step: Step | None) -> Iterator[Fault]:
        number = settlement.event.round + 1
        if number not in self.history.asked:
            if step and self.history.row["state"] == "finished":
                yield self._fault(
                    rounds, number, settlement, "the run is finished, but its learner asks for this round"
                )
        elif step is None:
            yield self._fault(rounds, number, settlement, "the learner had finished, and did not ask for it")
        else:
            task = parse_task(load_round(self.connection, self.terms.run, number).task)
            stored, replayed = ({"stage": it.stage, "work": it.work} for it in (task, step))
            yield from self._compare(rounds, number, settlement, "task", stored, replayed)
            if step.banks is not None and (extra := sorted({*self.history.asked[number]} - {*step.banks})):
                yield self._fault(rounds, number, settlement, f"it asks {extra}, whom the learner did not draw")

    def _compare(
        self,
        table: Table,
        number: int,
        settlement: Settlement,
        what: str,
        stored: object,
        replayed: object,
        check: Check = "replay",
    ) -> Iterator[Fault]:
        size, path = deviation(stored, replayed)
        if size <= TOLERANCE:
            # Only the replay is held to be exact: an ε is summed in another order here than in SQL.
            if check == "replay":
                self.verdict.largest_deviation = max(self.verdict.largest_deviation, size)
            return
        detail = f"its {what} is not what the releases give" + (f": {path} differs" if path else "")
        yield self._fault(
            table, number, settlement, detail + (f" by {size:.2g} of its size" if size < 1e9 else ""), check
        )

    def _fault(
        self,
        table: Table,
        number: int,
        settlement: Settlement,
        detail: str,
        check: Check = "replay",
        problem: Problem = "wrong",
    ) -> Fault:
        if (software := self.history.software) != __version__:
            detail += f" (fedvigil {software} made the run and this is {__version__}; verify with {software} too)"
        return row_fault(check, problem, table, (self.terms.run, number), settlement.event.sequence, detail)
