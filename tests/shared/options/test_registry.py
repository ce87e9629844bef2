"""A model or an aggregator is one new file and one line in the registry, and both sides judge a run by that line."""

import json
import os
import shutil
from pathlib import Path

import pytest

import shared
from participant.privacy.policy import Policy
from shared.errors import Declined, SettingsError
from shared.options.presets import resolve
from shared.protocol.terms import Terms
from shared.schema import Column, Schema

LEARNER = """
import math

from coordinator.learners.evaluation import evaluate
from coordinator.learners.survey import survey
from shared.models.trees import TreeModel


def base_rate(context):
    found = yield from survey(context)
    odds, typical = found.fraud_rate / (1 - found.fraud_rate), (None,) * len(context.columns)
    model = TreeModel(inputs=context.columns, base=math.log(odds), trees=(), typical=typical)
    context.propose(model, (yield from evaluate(context, model, 1 - found.holdout_spent)))
"""
RULE = """
import numpy as np


def one_vote_each(panel):
    return panel.average(np.ones(len(panel.sizes)))
"""
LINES = {
    "ModelEntry] = {\n": '"base-rate": ModelEntry("base_rate:base_rate"),\n',
    "AggregatorEntry] = {\n": '"votes": AggregatorEntry("votes:one_vote_each", is_robust=False),\n',
}


def test_a_new_file_and_a_registry_line_add_a_model_and_an_aggregator(cli, tmp_path):
    tree = tmp_path / "tree"
    for package in ("fedvigil", "coordinator", "participant", "shared"):
        shutil.copytree(Path(shared.__file__).parents[1] / package, tree / package)
    (tree / "coordinator/learners/base_rate.py").write_text(LEARNER)
    (tree / "coordinator/aggregation/rules/votes.py").write_text(RULE)
    registry = tree / "shared/options/registry.py"
    for opening, line in LINES.items():
        registry.write_text(registry.read_text().replace(opening, opening + line))

    # One vote each gives a fraud rate of (1/2 + 1/10) / 2, where weighing by size would give 1/5.
    for name, rows, every in (("small", 200, 2), ("large", 600, 10)):
        lines = (f"{row % 7},{int(row % every == 0)}\n" for row in range(rows))
        (tmp_path / f"{name}.csv").write_text("amount,fraud\n" + "".join(lines))
    words = (
        "small.csv large.csv --label fraud --out run --no-editions --no-privacy --model base-rate --aggregator votes"
    )
    done = cli("simulate", *words.split(), "--json", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tree)})

    result = json.loads(done.stdout)
    assert json.loads(Path(result["model"]).read_text())["model"]["base"] == pytest.approx(-0.8473, abs=1e-3)
    assert (result["run"]["model"], result["run"]["tolerance"]) == ("base-rate", 0)


def test_an_unknown_model_is_refused_with_the_known_ones():
    with pytest.raises(SettingsError, match="no model 'forest'; choose from scorecard, logistic"):
        resolve({"model": "forest"})


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"aggregator": "best"}, "no aggregator 'best'"),
        ({"aggregator": "mean", "tolerance": 1}, "the mean withstands no"),
        ({"aggregator": "median", "model": "mlp", "training": {"top_k": 0.1}}, "most of a top_k update"),
        ({"training": {"l1": 0.1}}, "training.l1 is for the models logistic and mlp, and the model is scorecard"),
        ({"model": "logistic", "training": {"hidden": [4]}}, "training.hidden is for the model mlp,"),
        ({"model": "mlp", "review": {"rules": [{"feature": "amount", "bound": 1}]}}, "could never hit"),
    ],
)
def test_a_bank_declines_options_that_the_registry_rules_out(options, reason):
    schema = Schema(label="fraud", columns=(Column(name="amount"),))
    terms = Terms(run="0" * 16, agreed_schema=schema, options=resolve(options), banks=("north", "south", "west"))
    with pytest.raises(Declined, match=reason):
        Policy(population="customers").check(terms)
