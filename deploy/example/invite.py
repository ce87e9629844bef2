"""Hand an invitation to each of the example's banks that has not joined yet."""

import sys
from pathlib import Path

from fedvigil.remote import Remote
from participant.service.private_files import write_private

credential, *banks = map(Path, sys.argv[1:])

with Remote(credential) as remote:
    members = {bank.name for bank in remote.banks()}
    for home in banks:
        if home.name not in members:
            write_private(home / "invitation.txt", remote.invite(home.name).code)
