"""A bank with a pattern of its own, and a consortium model that knows another."""

import numpy as np
import polars as pl

from participant.edition import ReportOptions, build_edition, read_extras
from participant.edition.report import Report
from participant.tables import conform, from_frame
from shared.models.file import ModelFile
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.schema import Column, Schema

SCHEMA = Schema(
    label="fraud",
    columns=(
        Column(name="theirs"),
        Column(name="ours"),
        Column(name="channel", kind="category"),
        Column(name="noise"),
    ),
)


def payments(seed, rows=6000, theirs=0.0, ours=0.02):
    """Two patterns of fraud: a high `theirs`, which the consortium knows, and a high `ours` on the web."""
    random = np.random.default_rng(seed)
    pattern = random.choice(3, rows, p=[1 - theirs - ours, theirs, ours])
    return pl.DataFrame(
        {
            "theirs": random.normal(size=rows) + 5 * (pattern == 1),
            "ours": random.normal(size=rows) + 3 * (pattern == 2),
            "channel": np.where(pattern == 2, "web", random.choice(["web", "shop", "phone"], rows)),
            "noise": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "fraud": pattern > 0,
            "amount": random.lognormal(4, 1, rows).round(2),
            "day": random.integers(19_800, 19_900, rows),
        }
    )


def consortium_file(sign=1, input=0):
    stumps = [Tree(splits=[Split(0, input, edge)], values=[0, sign * 2]) for edge in (2, 2.5, 3, 3.5, 4, 4.5)]
    model = TreeModel(inputs=SCHEMA.columns, base=-8, trees=stumps, typical=(0, 0, 0, 0))
    return ModelFile(run="0123456789abcdef", version=3, privacy=None, agreed_schema=SCHEMA, model=model)


class Built:
    def __init__(self, folder, frame, consortium=None, bank="North", unit=None, **options):
        table, report = from_frame(frame, bank), ReportOptions(**options)
        self.consortium, self.table = consortium or consortium_file(), conform(table, SCHEMA, unit=unit)
        extras = read_extras(table, report)
        self.path, self.page = build_edition(bank, self.table, self.consortium, folder, b"secret", report, extras)
        self.file = ModelFile.parse(self.path.read_text())
        self.report = Report.model_validate_json((folder / "report.json").read_text())
