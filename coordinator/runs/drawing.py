"""Draw up the terms of a new run."""

import random
import secrets
from collections.abc import Sequence

from shared.errors import SettingsError
from shared.options.compatibility import SMALLEST_GROUP, check_terms
from shared.options.registry import AGGREGATORS
from shared.options.run import MAX_BANKS, RunOptions
from shared.protocol.terms import Terms
from shared.schema import Schema


def draw_terms(schema: Schema, options: RunOptions, banks: Sequence[str]) -> Terms:
    """The terms of a new run, or a SettingsError that says why it could not keep its promises."""
    if not 1 <= len(banks) <= MAX_BANKS:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {len(banks)}")
    terms = Terms(
        run=secrets.token_hex(8),
        agreed_schema=schema,
        options=options,
        banks=tuple(sorted(banks)),
        groups=_masking_groups(options, banks),
    )
    check_terms(terms)
    return terms


def _masking_groups(options: RunOptions, banks: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Larger groups share more noise, so there are only as many as the tolerance needs; by default, all that fit."""
    if not options.secure_aggregation:
        return ()
    count = len(banks) // SMALLEST_GROUP
    if options.tolerance is not None:
        count = min(count, 2 * options.tolerance + 1)
    if count < 3 or not AGGREGATORS[options.aggregator].is_robust:
        count = 1
    # Drawn here, so that no bank can choose its group by its name.
    shuffled = random.SystemRandom().sample(list(banks), len(banks))
    return tuple(tuple(sorted(shuffled[first::count])) for first in range(count))
