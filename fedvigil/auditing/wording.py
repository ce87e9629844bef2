"""A verdict in words."""

from coordinator.audit.verdict import Verdict
from fedvigil.terminal import printable

FAULTS_SHOWN = 10


def describe(verdict: Verdict) -> str:
    return "\n".join(map(printable, _passed(verdict) if verdict.ok else _failed(verdict)))


def _failed(verdict: Verdict) -> list[str]:
    first, *others = verdict.faults
    lines = [f"FAILED: {first}", *(f"  also {fault}" for fault in others[: FAULTS_SHOWN - 1])]
    if len(verdict.faults) > FAULTS_SHOWN:
        lines.append("  and more; --json lists them")
    if first.check == "tables":
        lines.append(f"Either the row was tampered with, or the log was cut off after event {verdict.checked.events}.")
    elif first.check in ("chain", "receipts"):
        lines.append("The tables, ε and versions were not checked: that takes a sound log.")
    return lines


def _passed(verdict: Verdict) -> list[str]:
    checked, deviation = verdict.checked, verdict.largest_deviation
    epsilons = [spent.epsilon for spent in verdict.spent if spent.epsilon is not None]
    spending = [f"at most {max(epsilons):.4g} for one bank in one run"] if epsilons else []
    if exposed := {spent.run for spent in verdict.spent if spent.epsilon is None}:
        spending.append(f"privacy was OFF in {len(exposed)} of the runs")
    return [
        "Verified: no fault found.",
        f"  log       {checked.events:,} events, chained and signed; the last hash is {verdict.head}",
        f"  key       {verdict.key}" + ("" if verdict.is_key_pinned else " (the log's own word; pin it with --key)"),
        f"  receipts  {checked.receipts:,} match"
        if checked.receipts
        else "  receipts  none given; only --receipts can expose a log that its own coordinator rewrote",
        f"  releases  {checked.releases:,} signed by their banks; runs: {checked.runs:,}",
        f"  ε         recomputed: {'; '.join(spending) or 'nothing was spent'}",
        f"  replay    {checked.rounds:,} rounds and {checked.versions:,} versions reproduced "
        + (f"to within {deviation:.1g} of their size" if deviation else "bit for bit"),
    ]
