"""A quick start for the commands that work through one table on threads of their own."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_code() -> Iterator[None]:
    gc.disable()  # loading code makes many objects and no garbage
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
