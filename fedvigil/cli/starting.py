"""A quick start for the commands that work through one table on threads of their own."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_code() -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only compete with those
    gc.disable()  # loading code makes many objects and no garbage
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
