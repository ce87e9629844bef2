"""A log's features, in bounded memory.

The log is read once, and its entries are put in buckets of whole accounts. Each group of buckets answers the
questions asked of its accounts, and the answers are put in buckets again: one for each batch of the rows that asked.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from participant.features.answering import answer, answer_type, with_features
from participant.features.asking import read_and_ask
from participant.features.entries import ENTRY
from participant.features.spool import Batches, Buckets
from participant.parallel import in_parallel
from participant.tables import Log, Source, Table
from participant.tables.reading import joined
from participant.tables.source import as_source
from shared.recipe import Recipe

BUCKETS = 2**12  # a power of two, so that a mask can stand for a division
GROUP_ROWS = 100_000  # few enough to stay in the processor's cache


def build_features(source: Source, recipe: Recipe) -> Table:
    """The accounts' table, or the log itself, with the recipe's columns added."""
    rows_from = (as_source(source).log or Log()).accounts or source
    return joined(list(feature_batches(source, recipe)), rows_from)


def feature_batches(source: Source, recipe: Recipe) -> Iterator[Table]:
    """The same, a batch at a time. The source's own columns are as it has them."""
    log = as_source(source).log or Log()
    with (
        closing(Buckets(ENTRY, BUCKETS, lambda entries: entries["account"] & (BUCKETS - 1))) as statements,
        closing(Batches()) as rows,
    ):
        read_and_ask(source, log, recipe, statements, rows)
        with closing(Buckets(answer_type(recipe), len(rows), lambda answers: rows.batch_of(answers["ask"]))) as answers:
            for found in in_parallel(partial(answer, recipe, log.time_zone), statements.groups(GROUP_ROWS)):
                answers.add(found)
            statements.close()
            yield from in_parallel(lambda pair: with_features(recipe, *pair), zip(rows, answers.groups(), strict=True))
