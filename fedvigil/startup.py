"""Settings for a process that is fedvigil's own. A program that imports fedvigil keeps its own."""

import atexit
import gc
import os
import sys


def start_quickly() -> None:
    # Loading code makes many objects and no garbage, and at the end the system frees them all at once.
    gc.set_threshold(200_000, 5, 5)
    atexit.register(gc.freeze)
    # Work is cut into blocks that fit one core's cache. BLAS threads only spin on those, at the others' expense.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # httpx otherwise loads its own command line, with Rich and Pygments; and Trio, where that is installed.
    for unused in ("httpx._main", "trio"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
