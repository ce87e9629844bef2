"""What the log says that a row holds, and how a table differs from that."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Table

from coordinator.audit.log import timestamp
from coordinator.audit.verdict import Check, Fault, Problem
from coordinator.database.tables import AnyRow
from shared.signing import digest

Key = tuple[Any, ...]

# What names a row of each table, for people.
NAMED_BY = {
    "principals": ("name",),
    "runs": ("id",),
    "run_banks": ("run", "bank"),
    "rounds": ("run", "number"),
    "contributions": ("run", "round", "bank"),
    "versions": ("run", "number"),
}


@dataclass(frozen=True)
class Logged:
    """One event of a sound chain."""

    sequence: int
    at: str
    clock: str  # earlier than `at` if the database's clock had been set back
    kind: str
    actor: str
    run: str
    round: int
    bank: str
    version: int
    details: dict[str, Any]

    @classmethod
    def of(cls, row: AnyRow) -> Logged:
        details = json.loads(row.details)
        times = row.at, details.get("clock", row.at)
        return cls(row.sequence, *times, row.kind, row.actor, row.run, row.round, row.bank, row.version, details)

    def facts(self, *names: str) -> dict[str, Any]:
        return {name: self.details[name] for name in names if name in self.details}


@dataclass(frozen=True)
class Described:
    """A value that the log pins down without holding it."""

    description: str
    fits: Callable[[Any], bool]

    def __repr__(self) -> str:
        return self.description


def hashing_to(hash_: str) -> Described:
    return Described(f"text with the hash {hash_[:16]}…", lambda text: isinstance(text, str) and digest(text) == hash_)


def json_of(document: object) -> Described:
    def fits(text: str) -> bool:
        try:
            return bool(json.loads(text) == document)
        except ValueError, TypeError:
            return False

    return Described(json.dumps(document), fits)


def moment_of(event: Logged, slack: float = 0.0) -> Described:
    def fits(seconds: float) -> bool:
        is_a_time = isinstance(seconds, float) and slack <= seconds < 1e11
        return is_a_time and event.clock <= timestamp(seconds) and timestamp(seconds - slack) <= event.at

    return Described(event.clock, fits)


def one_of(*values: str) -> Described:
    return Described(" or ".join(map(repr, values)), lambda value: value in values)


ANYTHING = Described("anything", lambda value: True)


@dataclass
class Expected:
    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, int] = field(default_factory=dict)  # the event that last set each value

    def set(self, by: Logged, /, **values: object) -> Expected:
        self.values |= values
        self.sources |= dict.fromkeys(values, by.sequence)
        return self

    def __getitem__(self, column: str) -> Any:
        return self.values[column]


def row_fault(check: Check, problem: Problem, table: Table, key: Key, event: int | None, detail: str) -> Fault:
    names = ", ".join(f"{name} {value!r}" for name, value in zip(NAMED_BY[table.name], key, strict=True))
    return Fault(check=check, problem=problem, row=f"{table.name}, {names}", event=event, detail=detail)


def compare(table: Table, rows: Iterable[AnyRow], expected: Mapping[Key, Expected]) -> Iterator[Fault]:
    unseen = dict(expected)
    for row in rows:
        stored = row._mapping
        key = tuple(stored[name] for name in NAMED_BY[table.name])
        if (wanted := unseen.pop(key, None)) is None:
            yield row_fault("tables", "inserted", table, key, None, "no event made it: it was inserted or moved here")
            continue
        for column, value in wanted.values.items():
            if not (value.fits(stored[column]) if isinstance(value, Described) else stored[column] == value):
                event = wanted.sources[column]
                detail = f"it was changed: its {column} is {stored[column]!r:.80}, and event {event} says {value!r:.80}"
                yield row_fault("tables", "changed", table, key, event, detail)
                break
    for key, wanted in unseen.items():
        event = min(wanted.sources.values())
        yield row_fault("tables", "removed", table, key, event, f"it was removed: event {event} made it")
