"""What an auditor brings from outside the database: the coordinator's key, and banks' receipts."""

import re
from contextlib import closing
from pathlib import Path

from shared.errors import SettingsError
from shared.signing import Signed, Signer

SQLITE_MAGIC = b"SQLite format 3\0"


def read_key(given: str) -> str:
    """A public key in hex, as given or from the coordinator's own key file."""
    if re.fullmatch(r"[0-9a-fA-F]{64}", given):
        return given.lower()
    try:
        return Signer.from_pem(Path(given).read_bytes()).public_key
    except OSError, ValueError, TypeError, SettingsError:
        raise SettingsError("--key is neither 64 hex digits nor the coordinator's PEM key file; give one") from None


def read_receipts(path: Path) -> list[Signed]:
    with path.open("rb") as file:
        is_ledger = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
    if is_ledger:
        from participant.privacy.ledger import Ledger

        with closing(Ledger(path, writer=False)) as ledger:
            receipts = ledger.receipts()
    else:
        try:
            receipts = [Signed.model_validate_json(line) for line in path.read_bytes().splitlines() if line.strip()]
        except ValueError:
            raise SettingsError(f"{path} is neither a ledger nor the output of `fedvigil audit receipts`") from None
    if not receipts:
        raise SettingsError(f"{path} holds no receipts, so it would vouch for nothing; name another bank's")
    return receipts
