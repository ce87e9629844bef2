"""After a simulated run, each bank builds its own edition, as its participant would."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from fedvigil.simulator.data import BankData
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.members import LEDGER
from participant.edition import build_edition
from participant.privacy.ledger import Ledger
from shared.models.file import ModelFile


def build_editions(banks: dict[str, BankData], consortium: ModelFile, folder: Folder) -> list[tuple[Path, Path]]:
    """Each bank's edition and report."""

    def build(name: str) -> tuple[Path, Path]:
        with closing(Ledger(folder.bank(name) / LEDGER, writer=False)) as ledger:
            secret = ledger.secret(consortium.run)
        assert secret, "a simulated bank accepts every run"
        table, extras = banks[name].for_edition()
        return build_edition(name, table, consortium, folder.bank(name), secret, banks[name].report, extras)

    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)) as threads:
        return list(threads.map(build, banks))
