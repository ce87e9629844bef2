"""Batches worked on by several threads. numpy and Polars let go of the interpreter's lock, so these use every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # each holds a batch in memory


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. The items are drawn in the caller's thread, and only a few ahead of the results."""
    items = iter(items)
    if len(opening := list(islice(items, 2))) < 2:  # starting a thread takes longer than scoring a row
        yield from map(work, opening)
        return
    import polars as pl  # it knows a container's share of the cores; a bank that holds only arrays does without it

    threads = min(pl.thread_pool_size(), MOST_THREADS)
    # Once glibc has freed a block this large, it stops handing each batch's arrays back and faulting them in again.
    np.empty(31 * 2**20, dtype=np.uint8)
    under_way: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(opening, items):
            under_way.append(pool.submit(work, item))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
