"""Every error that fedvigil raises on purpose.

FedvigilError
├── DataError        a table cannot be read, or does not fit the schema; the text stays at the bank
├── ModelFileError   a model file cannot be opened
├── SettingsError    options or settings are invalid, or cannot go together
├── Declined         a bank's policy or ledger turns a task down; the text goes to the coordinator
├── StorageError     a ledger or database cannot be read or written
├── StaleLedger      a ledger is behind the bank's own signed releases
├── RunFailed        a run ended without a model
├── Unreachable      the coordinator gave no answer; trying again may help
└── Refused          the coordinator turned a request down
    ├── Unauthenticated, Forbidden, NotFound, Conflict, TooLarge, Invalid, TooFrequent
"""

from collections.abc import Sequence
from typing import Any, Protocol


class FedvigilError(Exception):
    """The text names the thing, the value, the rule and the way out."""


class DataError(FedvigilError):
    pass


class ModelFileError(FedvigilError):
    pass


class SettingsError(FedvigilError):
    pass


class Declined(FedvigilError):
    """The text leaves the bank, so it must never depend on the records."""


class StorageError(FedvigilError):
    pass


class StaleLedger(FedvigilError):
    pass


class RunFailed(FedvigilError):
    pass


class Unreachable(FedvigilError):
    pass


class Refused(FedvigilError):
    status = 400


class Unauthenticated(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class Invalid(Refused):
    status = 422


class TooFrequent(Refused):
    status = 429


class _Findings(Protocol):
    def errors(self) -> Sequence[Any]: ...


def explain(error: _Findings) -> str:
    """Pydantic's first few findings on one line, without the input, which may be secret or huge."""
    findings = []
    for finding in error.errors()[:5]:
        place = ".".join(str(step)[:60] for step in finding["loc"])
        rule = finding["msg"].removeprefix("Value error, ")[:400]
        findings.append(f"{place}: {rule}" if place else rule)
    return "; ".join(findings)
