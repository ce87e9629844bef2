"""Turn a round's releases into the readings that the aggregator weighs: one for each bank, or each masked roster."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from shared.arrays import Floats
from shared.protocol.task import Offer, PaidWork, Release, Task
from shared.protocol.terms import Terms
from shared.protocol.work import Estimate, Reading
from shared.queries.counts import ReleasedCounts


def voices(task: Task, releases: Mapping[str, Release], terms: Terms) -> dict[str, Sequence[str]]:
    """The banks behind each reading. A group keeps its name when it loses a bank, and so keeps its record."""
    if not task.rosters:
        return {bank: [bank] for bank in releases}
    return {f"group {json.dumps(terms.group_of(roster[0]), ensure_ascii=False)}": roster for roster in task.rosters}


def read(task: Task, releases: Sequence[Release], counts: Mapping[str, ReleasedCounts], terms: Terms) -> Reading:
    assert not isinstance(task.work, Offer)
    if not task.rosters:
        [release] = releases
        return task.work.read(release.sums, counts[release.bank], terms)
    return _read_masked(task.work, releases, counts, terms)


def unmask(work: PaidWork, releases: Sequence[Release], terms: Terms) -> dict[str, Floats]:
    """The sum over a whole roster: its masks cancel modulo 2⁶⁴, which leaves the sum in grid steps."""
    sums: dict[str, Floats] = {}
    for name in work.lengths():
        words = np.stack([release.sums[name] for release in releases]).view(np.uint64).sum(axis=0, dtype=np.uint64)
        sums[name] = np.asarray(words).view(np.int64).astype(np.float64) * work.grid(name, terms)
    return sums


def _read_masked(
    work: PaidWork, releases: Sequence[Release], counts: Mapping[str, ReleasedCounts], terms: Terms
) -> Reading:
    # Reading is linear: read the sum as if it were each bank's own, and scale that to the roster's size.
    sums = unmask(work, releases, terms)
    own = [work.read(sums, counts[release.bank], terms) for release in releases]
    sizes = np.array([counts[release.bank].size for release in releases])
    shares, sharers = sizes / sizes.sum(), np.array([release.sharers for release in releases])
    estimates = {}
    for name, estimate in own[0].sums.items():
        noises = np.array([reading[name].noise for reading in own]) * shares / np.sqrt(sharers)
        estimates[name] = Estimate(estimate.mean * shares[0], math.hypot(*noises))
    return Reading(sum(reading.size for reading in own), estimates)
