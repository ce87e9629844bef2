from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import pytest

from tests.privacy.mock_coordinator import MockCoordinator
from tests.privacy.neighbours import SECRET


@pytest.fixture
def known_secret(monkeypatch):
    """Every run draws the same holdout and batches. The guarantee holds even if a run's secret is known."""
    monkeypatch.setattr("participant.privacy.ledger.secrets", SimpleNamespace(token_bytes=lambda size: SECRET))


@pytest.fixture
def mock(tmp_path):
    """Makes a `MockCoordinator` with banks of its own, and closes it afterwards."""
    folders = (tmp_path / f"mock-{number}" for number in count())
    with ExitStack() as exits:
        yield lambda *arguments, **options: exits.enter_context(MockCoordinator(next(folders), *arguments, **options))
