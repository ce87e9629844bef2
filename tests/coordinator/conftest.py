import pytest

from tests.coordinator.audit.eventful import found, live_through


@pytest.fixture(scope="session")
def lived(tmp_path_factory):
    """A consortium to which everything has happened. Tests only read it."""
    with found(tmp_path_factory.mktemp("lived")) as group:
        group.runs = live_through(group)
        yield group
