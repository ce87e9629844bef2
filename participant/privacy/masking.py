"""Pairwise masks that cancel in a roster's sum, so that the coordinator sees the sum and no bank's part of it."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import ValidationError

from participant.privacy.draws import Draws
from participant.privacy.gate import Noised
from participant.privacy.ledger import JoinedRun
from participant.privacy.policy import Policy
from shared.errors import Declined
from shared.options.compatibility import SMALLEST_GROUP
from shared.protocol.exchange import KeyShare
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, Task
from shared.signing import Signed, digest


class Masking:
    """One bank's part in one attempt at a secure sum."""

    def __init__(self, task: Task, task_hash: str, run: JoinedRun, policy: Policy, bank: str, identity: str) -> None:
        if isinstance(task.work, Offer) or not run.terms.options.secure_aggregation:
            raise Declined("the task is masked, and the run has no secure aggregation")
        self._work, self._terms = task.work, run.terms
        self._pinned = _pinned_roster(task, run, policy, bank, identity)
        # From the run's secret and the task's hash: fresh for each attempt, and the same after a restart.
        self._private_key = X25519PrivateKey.from_private_bytes(Draws(run.secret).key(f"mask/{task_hash}"))
        self._pair_secrets: dict[str, bytes] = {}
        # Only a plain sum with the same σ at every bank can share its noise.
        may_share = policy.allow_shared_noise and isinstance(task.work, Measure)
        self.share = KeyShare(
            run=task.run,
            round=task.round,
            task_hash=task_hash,
            terms_hash=digest(run.terms.model_dump_json()),
            bank=bank,
            masking_key=self._private_key.public_key().public_bytes_raw().hex(),
            sharers=max(len(self._pinned) - policy.colluders, 1) if may_share else 1,
        )

    def agree(self, signed_shares: Sequence[Signed]) -> int:
        """Check the roster's keys, and return how many banks may be counted on to add the noise.

        That is the least that any of them announced, so each honest bank adds enough for the most careful one.
        """
        shares = {share.bank: share for share in map(self._verified, signed_shares)}
        if shares.keys() != self._pinned.keys() or shares[self.share.bank] != self.share:
            raise Declined("the masking keys are not exactly those of the roster")
        try:
            self._pair_secrets = {
                bank: self._private_key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(share.masking_key)))
                for bank, share in shares.items()
                if bank != self.share.bank
            }
        except ValueError:
            raise Declined("a peer's masking key is not a usable X25519 key") from None
        return min(share.sharers for share in shares.values())

    def apply(self, sums: Mapping[str, Noised]) -> dict[str, Noised]:
        """Each sum in grid steps, plus its masks modulo 2⁶⁴. The 64-bit words travel in place of the floats."""
        masked = {}
        for name, values in sums.items():
            grid = self._work.grid(name, self._terms)
            words = np.rint(values / grid).astype(np.int64).view(np.uint64)
            for peer, secret in self._pair_secrets.items():
                key = HKDF(SHA256(), 32, bytes.fromhex(self.share.task_hash), f"mask/{name}".encode()).derive(secret)
                stream = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor().update(bytes(words.nbytes))
                mask = np.frombuffer(stream, dtype="<u8")
                words = words + mask if self.share.bank < peer else words - mask
            masked[name] = Noised(words.view(np.float64))
        return masked

    def _verified(self, signed: Signed) -> KeyShare:
        try:
            share = KeyShare.model_validate_json(signed.body)
        except ValidationError:
            raise Declined("a masking key is malformed") from None
        if not signed.is_by(self._pinned.get(share.bank)):
            raise Declined(f"the masking key of {share.bank!r} is not signed by the identity that this bank pins")
        if (share.task_hash, share.terms_hash) != (self.share.task_hash, self.share.terms_hash):
            raise Declined(f"{share.bank!r} was given another task, or other terms, than this bank")
        return share


def _pinned_roster(task: Task, run: JoinedRun, policy: Policy, bank: str, identity: str) -> dict[str, str]:
    roster = {member for roster in task.rosters if bank in roster for member in roster}
    if len(roster) < SMALLEST_GROUP or not roster <= set(run.terms.group_of(bank)):
        raise Declined(f"a secure sum needs at least {SMALLEST_GROUP} banks of this bank's own group")
    return pinned_identities(roster, policy, bank, identity)


def pinned_identities(roster: Collection[str], policy: Policy, bank: str, identity: str) -> dict[str, str]:
    """The identity of each bank in the sum. Without pins, a coordinator could invent every one of them."""
    pinned = {peer: key for peer, key in policy.peers.items() if key != identity} | {bank: identity}
    if strangers := sorted(set(roster) - pinned.keys()):
        raise Declined(
            f"this bank's policy pins no identity for {strangers}; its operator can add them to policy.peers"
        )
    return {member: pinned[member] for member in roster}
