"""Set up a simulation's coordinator."""

from coordinator.access.principals import add_principal
from coordinator.audit.log import COORDINATOR
from coordinator.database.connection import Database
from coordinator.database.opening import open_database
from fedvigil.simulator.folder import Folder
from participant.service.private_files import write_private
from shared.signing import Signer

OPERATOR = "operator"


def found(folder: Folder, public_keys: dict[str, str]) -> tuple[Database, dict[str, str]]:
    """A new database with an operator and these banks, and everyone's token."""
    signer = Signer()
    database = open_database(folder.database, signer)
    with database.write() as transaction:
        tokens = {OPERATOR: add_principal(transaction, COORDINATOR, OPERATOR, "operator")}
        tokens |= {bank: add_principal(transaction, OPERATOR, bank, "member", key) for bank, key in public_keys.items()}
    write_private(folder.key, signer.pem())
    write_private(folder.token, tokens[OPERATOR])
    return database, tokens
