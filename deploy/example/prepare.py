"""Give the example a database password, and each of its banks some generated data. Safe to repeat."""

import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from fedvigil.simulator.synthetic import write_consortium
from participant.service.private_files import write_private

password, coordinator, *banks = map(Path, sys.argv[1:])

if not password.exists():
    write_private(password, secrets.token_urlsafe(32))

if not (coordinator / "schema.json").exists():
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch)
        write_consortium(made, len(banks), int(os.environ["ACCOUNTS"]))
        for number, home in enumerate(banks, 1):
            shutil.copytree(made / f"bank_{number}", home / "data", dirs_exist_ok=True)
            (home / "data" / f"bank_{number}.toml").replace(home / "data" / "source.toml")
        for home in (*banks, coordinator):
            shutil.copy(made / "schema.json", home)
