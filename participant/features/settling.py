"""Batches read on several threads, although one of them may settle how the others spell dates and amounts."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace

from participant.features.spool import Records
from participant.parallel import in_parallel
from participant.tables import Table
from participant.tables.table import Spelling, Unsettled
from shared.errors import DataError

Read = Callable[[Table], Records]


def read_settled(batches: Iterable[Table], read: Read) -> Iterator[tuple[Table, Records]]:
    """As if they were read in order. A batch that could be read in two ways waits for a later one to settle it."""
    waiting: list[Table] = []
    # The copy is made in this thread, which alone changes the source's spelling.
    copied = ((batch, deepcopy(batch.spelling)) for batch in batches)
    for batch, records in in_parallel(lambda pair: (pair[0], _attempt(read, *pair)), copied):
        try:
            found = read(batch) if records is None else records
            earlier = [(table, read(table)) for table in waiting]
        except Unsettled:
            waiting.append(batch)
            continue
        yield from [*earlier, (batch, found)]
        waiting = []
    for batch in waiting:
        yield batch, read(batch)


def _attempt(read: Read, batch: Table, spelling: Spelling) -> Records | None:
    """None if the batch settles something or has a fault: the batches before it may bear on either."""
    own = deepcopy(spelling)
    try:
        records = read(replace(batch, spelling=own))
    except DataError:
        return None
    return records if own == spelling else None
