from contextlib import closing

import pytest

from tests.coordinator.audit.eventful import Copy, found, live_through


@pytest.fixture(scope="session")
def lived(tmp_path_factory):
    """Tests only read it."""
    with found(tmp_path_factory.mktemp("lived")) as group:
        group.runs = live_through(group)
        yield group


@pytest.fixture
def copy(lived, tmp_path):
    with closing(Copy(lived.location, tmp_path / "copy.db")) as made:
        yield made
