"""What the page of one run shows. `only_bank` is a member's name: it then sees no other bank's figures."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import Connection, func, select

from coordinator.audit.reports import list_versions
from coordinator.audit.selection import LARGEST_PAGE, Selection
from coordinator.dashboard.anomaly_map import anomaly_map
from coordinator.dashboard.drivers import drivers_of
from coordinator.dashboard.plots import Axis, Plot, Series
from coordinator.dashboard.quality import metrics_by_round, precision_recall
from coordinator.database.tables import contributions
from coordinator.runs.reports import describe_run, list_rounds
from coordinator.runs.stored import load_run, parse_terms
from coordinator.runs.versions import current_version, last_accepted, load_version
from coordinator.views import RunView
from shared.accounting import epsilon_of

ALL_ROUNDS = 200_000
POINTS = 100  # each ε is a root to find


def run_page(connection: Connection, run: str, only_bank: str | None) -> dict[str, Any]:
    view = describe_run(connection, run, only_bank)
    rounds = list_rounds(connection, run, only_bank, -1, ALL_ROUNDS).items
    number = view.published_version
    shown = load_version(connection, run, number) if number else last_accepted(connection, run)
    current = current_version(connection)
    newest = Selection(run=run, limit=LARGEST_PAGE, newest_first=True)
    in_round = select(contributions.c.state).filter_by(run=run, round=view.round)
    weights = select(contributions.c.bank, func.avg(contributions.c.weight)).filter_by(run=run)
    return {
        "run": view,
        "rounds": rounds,
        "invited": len(parse_terms(load_run(connection, run).terms).banks),
        "answers": Counter(connection.scalars(in_round)),
        "weights": {row[0]: row[1] for row in connection.execute(weights.group_by(contributions.c.bank))},
        "map": anomaly_map(connection, run, rounds, view.banks),
        "curve": precision_recall(view.evaluation),
        "by_round": metrics_by_round(rounds),
        "spending": _spending_by_round(connection, view, only_bank),
        "shown": shown and shown.number,
        "drivers": shown and drivers_of(shown.file),
        "current": current.number if current and current.run == run else None,
        "versions": list_versions(connection, newest, only_bank).items,
    }


def _spending_by_round(connection: Connection, run: RunView, only_bank: str | None) -> Plot | None:
    """After each round, the ε of whichever bank had then spent most; for a member, its own."""
    if (cap := run.privacy.epsilon_cap) is None:
        return None
    paid = select(*contributions.c["round", "bank", "training_mu2", "holdout_mu2"]).filter_by(run=run.id)
    paid = paid.filter_by(bank=only_bank) if only_bank else paid
    training: dict[str, float] = defaultdict(float)
    holdout: dict[str, float] = defaultdict(float)
    most, after = 0.0, {0: 0.0}
    for row in connection.execute(paid.order_by(contributions.c.round)):
        training[row.bank] += row.training_mu2
        holdout[row.bank] += row.holdout_mu2
        most = after[row.round] = max(most, training[row.bank], holdout[row.bank])
    sampled = list(after.items())[:: -(len(after) // POINTS + 1)][::-1]
    points = [(number, epsilon_of(mu2, run.privacy.delta)) for number, mu2 in sampled]
    return Plot(
        Axis.over("Round", (0, run.round), 8, smallest_step=1),
        Axis.over("ε", (0, 1.1 * max(cap, points[-1][1])), 6),
        [Series("ε", points, has_dots=len(points) <= 40)],
        levels=[(cap, f"cap {cap:.3g}")],
    )
