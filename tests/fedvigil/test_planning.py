import json
import math

import pytest

from coordinator.learners.registry import LEARNERS
from fedvigil.planning import plan_run
from shared.options.presets import resolve
from shared.protocol.task import Task
from tests.consortium import SCHEMA


@pytest.mark.parametrize("model", LEARNERS)
@pytest.mark.parametrize("unit", ["row", "institution"])
def test_every_learners_plan_ends_at_the_runs_epsilon(model, unit):
    plan = plan_run(resolve({"model": model, "privacy_unit": unit, "rounds": 4}), SCHEMA, [5e4, 1e4, 300], 0.01)
    assert [plan.stages[0].stage, plan.stages[-1].stage] == ["counts", "evaluation"]
    assert 0.999 < plan.stages[-1].epsilon_so_far <= 1
    assert plan.textbook_noise == pytest.approx(math.sqrt(2 * math.log(1.25e6)) * 4 * 3)


def test_a_plan_is_what_the_run_then_asks_of_the_banks(consortium):
    options = {"model": "logistic", "rounds": 6, "training": {"client_fraction": 0.6, "rebalance": "smote"}}
    planned = {stage.stage: stage for stage in plan_run(resolve(options), SCHEMA, [3000] * 3, 0.2).stages}
    members = consortium()
    members.submit(**options)
    members.finish()
    asked = [Task.model_validate_json(it.task).work.mu2 for it in members.rounds() if it.stage == "training"]
    assert set(planned) == {it.stage for it in members.rounds()} - {"offer"}
    assert [mu2**-0.5 for mu2 in asked] == pytest.approx([planned["training"].most_noise] * 6, rel=0.05)


def test_the_command_shows_the_plan_with_no_coordinator(cli):
    text = cli("run", "plan", "--preset", "aml-logistic", "--size", 9000, "--size", 4000).stdout
    assert "2 banks, 13,000 units" in text
    assert "The textbook split" in text
    assert json.loads(cli("run", "plan", "--no-privacy", "--json").stdout)["textbook_noise"] is None
