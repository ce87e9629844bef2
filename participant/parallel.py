"""Batches worked on by several threads. numpy and Polars let go of the interpreter's lock, so these use every core."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np

MOST_THREADS = 8  # each holds a batch in memory


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. The items are drawn in the caller's thread, and only a few ahead of the results."""
    items = iter(items)
    if len(opening := list(islice(items, 2))) < 2:  # starting a thread takes longer than scoring a row
        yield from map(work, opening)
        return
    import polars as pl  # it knows a container's share of the cores; a bank that holds only arrays does without it

    threads = min(pl.thread_pool_size(), MOST_THREADS)
    # Once glibc has freed a block this large, it stops handing each batch's arrays back and faulting them in again.
    np.empty(31 * 2**20, dtype=np.uint8)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, chain(opening, items), buffersize=threads)
