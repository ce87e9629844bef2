"""Banks × rounds: how far each release was from the others, or why it did not count."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from coordinator.aggregation.suspicion import UNUSUAL
from coordinator.database.tables import AnyRow, contributions
from coordinator.views import RoundView, RunBank

ROUNDS_SHOWN = 40
BANKS_SHOWN = 50

STEPS = (UNUSUAL / 2, UNUSUAL, 2 * UNUSUAL, 4 * UNUSUAL)  # where the shade changes
# A sign as well as a colour, for print and for those who cannot tell the colours apart.
SIGNS = {"refused": "×", "missed": "–", "declined": "○", "excluded": "⊘", "waived": "·", "expected": "…"}


@dataclass(frozen=True)
class Cell:
    style: str
    sign: str
    title: str


@dataclass(frozen=True)
class AnomalyMap:
    rounds: Sequence[RoundView]
    rows: list[tuple[RunBank, list[Cell]]]
    banks_left_out: int
    steps: Sequence[float] = STEPS


def anomaly_map(connection: Connection, run: str, rounds: Sequence[RoundView], banks: Sequence[RunBank]) -> AnomalyMap:
    """The latest rounds. Of many banks, it keeps the flagged ones and those that were most suspect."""
    shown = [it for it in rounds if it.number][-ROUNDS_SHOWN:]
    columns = contributions.c["bank", "round", "state", "reason", "anomaly", "weight", "suspicion"]
    recent = select(*columns).filter_by(run=run).where(contributions.c.round >= (shown[0].number if shown else 0))
    found: dict[str, dict[int, AnyRow]] = {bank.bank: {} for bank in banks}
    for row in connection.execute(recent):
        if row.bank in found:
            found[row.bank][row.round] = row

    def concern(bank: RunBank) -> tuple[bool, int, float]:
        return bank.flagged, bank.refused, max((row.suspicion or 0 for row in found[bank.bank].values()), default=0)

    kept = sorted(sorted(banks, key=concern, reverse=True)[:BANKS_SHOWN], key=lambda bank: bank.bank)
    rows = [(bank, [_cell(found[bank.bank].get(it.number), it) for it in shown]) for bank in kept]
    return AnomalyMap(shown, rows, len(banks) - len(kept))


def _cell(row: AnyRow | None, held_in: RoundView) -> Cell:
    place = f"Round {held_in.number} ({held_in.stage})"
    if row is None:
        return Cell("unasked", "", f"{place}: not asked")
    if row.state != "accepted":
        return Cell(row.state, SIGNS[row.state], f"{place}: {row.state}" + (f", {row.reason}" if row.reason else ""))
    if row.anomaly is None:
        return Cell("received", "✓", f"{place}: received, and not aggregated")
    sign = "" if row.anomaly < UNUSUAL else f"{row.anomaly:.0f}" if row.anomaly < 99 else "99+"
    return Cell(
        f"heat{bisect(STEPS, row.anomaly)}", sign, f"{place}: anomaly {row.anomaly:.2f}, weight {row.weight:.1%}"
    )
