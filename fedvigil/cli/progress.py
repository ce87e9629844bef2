"""Show a run as it goes, and how it ended."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coordinator.views import RunView


def show_round(run: RunView) -> None:
    """One line a round on standard error; on a terminal, each replaces the last."""
    spent = "privacy off" if run.privacy.epsilon is None else f"ε {run.privacy.epsilon:.2f} spent"
    flagged = ", ".join(bank.bank for bank in run.banks if bank.flagged)
    doing = run.stage if run.state == "running" else run.state
    line = f"round {run.round:>3}  {doing:<10} {spent}" + (f"  flagged: {flagged}" if flagged else "")
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="" if run.state == "running" else "\n", file=sys.stderr, flush=True)
    else:
        print(line, file=sys.stderr, flush=True)


def describe(run: RunView) -> str:
    """The released metrics, each bank's ε and standing, and whatever weakens the run's promises."""
    lines = [f"Run {run.id} ({run.model}): {run.state}" + (f". {run.reason}" if run.reason else "")]
    if run.evaluation:
        overall, threshold = run.evaluation.overall, run.evaluation.threshold
        lines += [
            "",
            "Released holdout metrics (95% intervals)",
            f"  average precision  {overall.average_precision}",
            f"  ROC AUC            {overall.roc_auc}",
            f"  threshold          {threshold:.3g}, for a recall of {overall.recall}"
            if threshold is not None
            else f"  threshold          none: {run.evaluation.no_threshold}",
            *([f"  {run.evaluation.caveat}"] if run.evaluation.caveat else []),
        ]
    width = max(len(bank.bank) for bank in run.banks) if run.banks else 0
    lines += ["", "Banks" if run.tolerance is None else f"Banks (tolerance for dishonest ones: {run.tolerance})"]
    for bank in run.banks:
        spent = "privacy off" if bank.privacy.epsilon is None else f"ε = {bank.privacy.epsilon:.3f}"
        remarks = [
            "FLAGGED: persistently far from the others" if bank.flagged else "",
            f"{bank.refused} of its releases refused" if bank.refused else "",
            f"left: {bank.reason}" if bank.state == "left" else "",
        ]
        lines.append(f"  {bank.bank:<{width}}  {spent}  {'; '.join(filter(None, remarks))}".rstrip())
    return "\n".join([*lines, "", *_guarantee(run), *run.privacy.caveats, *run.notes])


def _guarantee(run: RunView) -> list[str]:
    privacy = run.privacy
    if privacy.epsilon is None:
        return []
    lines = [f"Guarantee: ε ≤ {privacy.epsilon_cap:.3g} at δ = {privacy.delta:g} for each {privacy.unit} at a bank."]
    if privacy.unit != "institution":
        lines.append(f"For a customer of {privacy.banks_per_customer} banks, ε = {privacy.epsilon_across_banks:.3g}.")
    if privacy.epsilon_if_peers_collude != privacy.epsilon:
        lines.append(f"If all of a bank's peers colluded, ε = {privacy.epsilon_if_peers_collude:.3g}.")
    return lines
