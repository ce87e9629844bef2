"""Run queries on the bank's own Dask cluster. Workers return exact sums; only the gate, back here, adds noise."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from shared.errors import SettingsError, StorageError


class Cluster:
    """A `Runner`. Workers need the same fedvigil, and the shelved data under the same path."""

    def __init__(self, scheduler: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SettingsError("a cluster needs Dask; install fedvigil with its `dask` extra") from None
        self._scheduler = scheduler
        try:
            self._client: Any = Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise SettingsError(f"the Dask scheduler {scheduler} cannot be reached ({error}); check it") from None

    def __call__(self, jobs: Sequence[Callable[[], Any]]) -> Iterator[Any]:
        """A lost worker's jobs are simply done again: a job draws nothing new and changes nothing."""
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            under_way = deque(self._client.submit(job, pure=False) for job in jobs)
            while under_way:
                yield under_way.popleft().result()
        except (OSError, CancelledError, KilledWorker) as error:
            raise StorageError(f"the Dask cluster at {self._scheduler} failed ({error!r})") from error

    def check_sees(self, folder: Path) -> None:
        """Before the bank goes online, since a run could only wait for ever."""
        can_read = self._client.run(os.access, folder, os.R_OK | os.X_OK)
        if not can_read:
            raise SettingsError(f"the Dask scheduler {self._scheduler} has no workers; start at least one")
        if unable := [worker for worker, can in can_read.items() if not can]:
            raise SettingsError(
                f"the Dask worker {unable[0]} cannot read {folder}; put `shelf` where every worker has it under the "
                "same path, and run them as the participant's user"
            )

    def close(self) -> None:
        self._client.close()
