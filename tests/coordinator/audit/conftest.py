from contextlib import closing

import pytest

from tests.consortium import Consortium
from tests.coordinator.audit.eventful import Copy


@pytest.fixture
def copy(lived, tmp_path):
    with closing(Copy(lived.location, tmp_path / "copy.db")) as made:
        yield made


@pytest.fixture(scope="session")
def one_run(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("one_run")) as group:
        group.submit(rounds=1, review={"hold_sign_flips": False})
        group.finish()
        yield group


@pytest.fixture
def short(one_run, tmp_path):
    """A copy that is quicker to verify."""
    with closing(Copy(one_run.location, tmp_path / "short.db")) as made:
        yield made
