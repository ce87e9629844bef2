from concurrent.futures import ThreadPoolExecutor

import pytest

from participant.scoring.versions import Versions
from tests.scoring_cases import expected_scores, model_text, models, rows, serving

ROW = rows().slice(10, 1)
FIRST, SECOND = models()["scorecard"], models()["trees"]


@pytest.fixture
def bank(tmp_path):
    versions = Versions(tmp_path)
    names = [versions.add(model_text(model, number)).stem for number, model in enumerate((FIRST, SECOND), 1)]
    with serving(versions) as client:
        yield client, names


def test_nothing_scores_until_it_is_adopted_and_adoption_outlives_the_process(bank, tmp_path):
    client, names = bank
    assert client.post("/score", json={"row": ROW.row(0, named=True)}).status_code == 409
    assert client.put("/models/adopted", json={"version": "../elsewhere"}).status_code == 404
    held = client.put("/models/adopted", json={"version": names[0]}).json()
    assert (sorted(held["versions"]), held["adopted"]) == (names, names[0])
    Versions(tmp_path).add(model_text(SECOND, 3))
    assert Versions(tmp_path).in_service().file.version == 1


def test_every_request_is_answered_by_one_whole_version_while_versions_switch(bank):
    client, names = bank
    expected = {name: expected_scores(model, ROW)[0] for name, model in zip(names, (FIRST, SECOND), strict=True)}

    def step(number):
        if number % 4 == 0:
            client.put("/models/adopted", json={"version": names[number // 4 % 2]}).raise_for_status()
        return client.post("/score", json={"row": ROW.row(0, named=True)}).raise_for_status().json()

    answers = [step(0), step(4)]
    assert [answer["version"] for answer in answers] == names
    with ThreadPoolExecutor(4) as pool:
        answers += pool.map(step, range(48))
    assert [answer["score"] for answer in answers] == pytest.approx([expected[answer["version"]] for answer in answers])


def test_a_wrong_row_is_named_and_never_scored_as_blank(bank):
    client, names = bank
    client.put("/models/adopted", json={"version": names[0]})
    row = ROW.row(0, named=True)
    answer = client.post("/scores", json={"rows": [row, row | {"amount": "lots"}]})
    assert answer.status_code == 422
    assert "row 2, column 'amount': 'lots'" in answer.text
    answer = client.post("/scores", json={"rows": [row, {name: row[name] for name in list(row)[1:]}]})
    assert answer.status_code == 422
    assert "rows 1 and 2 has 'amount'" in answer.text
