"""Why a release cannot be used. Nothing in one is trusted until it has passed here."""

import numpy as np

from shared.protocol.task import Offer, Release, Task
from shared.version import PROTOCOL

LARGEST_VALUE = 1e30  # far past any honest sum, and small enough to square and add up


def fault_in(release: Release, task: Task, task_hash: str, bank: str) -> str | None:
    if release.protocol != PROTOCOL:
        return f"it is in protocol {release.protocol}, and the coordinator speaks protocol {PROTOCOL}"
    if release.bank != bank:
        return f"it names the bank {release.bank!r}, and was sent by {bank!r}"
    if release.task_hash != task_hash:
        return "it answers another task than this round's"
    if release.declined:
        return None
    roster = next((roster for roster in task.rosters if bank in roster), (bank,))
    if release.sharers > len(roster):
        return f"it counts on {release.sharers} banks to add noise, and its sum has {len(roster)}"
    lengths = {} if isinstance(task.work, Offer) else task.work.lengths()
    if release.sums.keys() != lengths.keys():
        return f"it holds the sums {sorted(release.sums)}, and the task asked for {sorted(lengths)}"
    for name, values in release.sums.items():
        if len(values) != lengths[name]:
            return f"{name} has {len(values)} values, and the task asked for {lengths[name]}"
        if task.rosters:
            continue  # masked words are meant to look like anything
        if not np.isfinite(values).all():
            return f"{name} holds NaN or infinity"
        if (largest := np.abs(values).max(initial=0.0)) > LARGEST_VALUE:
            return f"{name} holds {largest:.3g}, and the limit is {LARGEST_VALUE:g}"
    return None if isinstance(task.work, Offer) or task.rosters else task.work.fault(release.sums)
