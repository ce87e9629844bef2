import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import fedvigil.cli.main", "pydantic numpy polars coordinator participant"),
        ("from fedvigil.cli.services import say; say('budget')", "sqlalchemy coordinator"),
        ("import fedvigil.auditing.evidence", "sqlalchemy coordinator"),
    ],
    ids=["help", "a bank's output", "a bank's receipts"],
)
def test_a_command_loads_no_library_that_it_does_not_use(code, unwanted):
    program = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(program, capture_output=True, text=True, check=True).stdout.split()
    assert set(loaded) & set(unwanted.split()) == set()
