"""Turn a round's releases into the readings that the aggregator weighs: one for each bank, or each masked roster."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from shared.arrays import Floats
from shared.errors import RunFailed
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, PaidWork, Release, Task
from shared.protocol.terms import Terms
from shared.protocol.work import Estimate, Reading
from shared.queries.counts import ReleasedCounts


def senders(task: Task, releases: Mapping[str, Release], terms: Terms) -> dict[str, Sequence[str]]:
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
    if len(terms.groups) == 1 and terms.options.privacy and isinstance(work, Measure):
        _check_possible(work, sums, [counts[release.bank] for release in releases], terms)
    return Reading(sum(reading.size for reading in own), estimates)


def _check_possible(work: Measure, sums: Mapping[str, Floats], counts: Sequence[ReleasedCounts], terms: Terms) -> None:
    """No rule guards a lone secure sum, but a broken or brazen member must not ruin a model that is then published."""
    most_units = sum(own.size + 20 * own.noise for own in counts)
    for name, asked in work.requests.items():
        most_noise = asked.mechanism(terms).sigma * math.sqrt(len(counts)) * (math.sqrt(asked.query.length) + 20)
        if np.linalg.norm(sums[name]) > 2 * most_units * asked.query.bound + most_noise:
            raise RunFailed(
                f"the secure sum of {name} is larger than honest banks could make it. Masks hide who sent what; "
                "run without secure aggregation to find out"
            )
