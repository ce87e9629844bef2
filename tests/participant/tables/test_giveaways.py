import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from participant.tables import conform, draft_schema, from_frame
from participant.tables.giveaways import giveaways, suspects


def checked(**columns):
    table = from_frame(pl.DataFrame(columns))
    return conform(table, draft_schema([table], "fraud"))


def test_a_sample_finds_what_the_whole_table_shows_even_where_fraud_is_rare():
    random, rows = np.random.default_rng(0), 100_000
    fraud = np.arange(rows) % 1000 == 0
    table = checked(
        fraud=fraud,
        amount=random.normal(fraud, 1),
        chargeback=fraud * random.uniform(1, 2, rows),
        closed_after=np.where(fraud, 30.5, np.nan),
        status=np.where(fraud, "frozen", "open"),
        # Only among so few clean rows as a sample has does this seem to belong to fraud alone.
        queue=np.where(fraud | (np.arange(rows) % 10_000 == 1), "checked", "passed"),
    )
    assert [column.name for column in suspects(table)] == ["chargeback", "closed_after", "queue", "status"]
    found = list(giveaways(table, suspects(table)))
    assert found == list(giveaways(table, table.schema.columns))
    assert [finding.split("'")[1] for finding in found] == ["chargeback", "closed_after", "status"]


def test_a_ranking_is_judged_by_scikit_learns_area_ties_included():
    fraud, noise = np.arange(4000) % 4 == 0, np.random.default_rng(0).normal(size=4000)
    levels = {f"gap {gap:.2f}": (noise - gap * fraud).round() for gap in np.linspace(3, 4, 21)}
    telling = {name for name, level in levels.items() if roc_auc_score(fraud, -level) >= 0.99}
    assert 0 < len(telling) < len(levels)
    table = checked(fraud=fraud, **levels)
    [finding] = giveaways(table, table.schema.columns)
    assert set(finding.split("'")[1::2]) == telling
