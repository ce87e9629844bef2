import json

import pytest

from coordinator.runs.downloads import version_file
from shared.errors import ModelFileError
from shared.models.file import ModelFile, is_signed_by
from shared.signing import Signer


@pytest.fixture
def published(consortium):
    group = consortium()
    group.submit()
    group.finish()
    with group.database.read() as connection:
        return json.loads(version_file(connection, group.run, None, None)), group.signer.public_key


def test_the_signature_survives_reformatting_and_no_change_of_content(published):
    document, key = published
    assert is_signed_by(document, key)
    assert not is_signed_by(document, Signer().public_key)
    assert ModelFile.parse(json.dumps(document, indent=2, sort_keys=True)).privacy.epsilon <= 1
    document["model"]["intercept"] += 1e-9
    with pytest.raises(ModelFileError, match="changed after it was signed"):
        ModelFile.parse(json.dumps(document))


def test_the_file_names_no_bank(published):
    assert "bank-0" not in json.dumps(published[0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"\x80\x04\x95pickle", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1, 2]", "no `format`"),
        ('{"format": 2, "model": {}}', "has format 2.*upgrade"),
        ('{"format": 1, "model": {"kind": "code"}}', "damaged"),
    ],
    ids=range(5),
)
def test_what_is_not_a_model_file_is_named_as_such(text, reason):
    with pytest.raises(ModelFileError, match=reason):
        ModelFile.parse(text)
