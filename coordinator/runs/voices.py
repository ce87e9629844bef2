"""Turn a round's releases into the readings that the aggregator weighs: one for each bank, or each masked roster."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from shared.arrays import Floats
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, Release, Task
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
    assert isinstance(task.work, Measure)
    return _read_masked(task.work, releases, [counts[release.bank] for release in releases], terms)


def _read_masked(work: Measure, releases: Sequence[Release], counts: Sequence[ReleasedCounts], terms: Terms) -> Reading:
    sums: dict[str, Floats] = {}
    for name, asked in work.requests.items():
        # The masks cancel modulo 2⁶⁴, which leaves the sum in grid steps.
        words = np.sum([release.sums[name].view(np.uint64) for release in releases], axis=0, dtype=np.uint64)
        sums[name] = np.asarray(words).view(np.int64).astype(np.float64) * asked.mechanism(terms).grid
    size = sum(own.size for own in counts)
    # Read as one bank of the roster's whole size would be, then allow for the noise that each really added.
    whole = work.read(sums, ReleasedCounts(size, 0.0, 0.0, counts[0].is_one_unit), terms)
    noise_factor = math.sqrt(sum(1 / release.sharers for release in releases))
    scale = whole.size / size
    estimates = {name: Estimate(it.mean * scale, it.noise * scale * noise_factor) for name, it in whole.sums.items()}
    return Reading(size, estimates)
