"""Start the process that hosts a simulation's services. It needs no library, so it can come before any is loaded."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress


class Launch:
    def __init__(self) -> None:
        # The children watch this pipe, and stop when it closes: so none outlives this process, however it ends.
        lifeline, self._lifeline = os.pipe()
        self.process = subprocess.Popen(
            # -P: a `shared` folder in the user's directory must not stand in for ours.
            [sys.executable, "-P", "-m", "fedvigil.simulator.children", str(lifeline)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[lifeline],
            process_group=0,  # Ctrl-C reaches this process alone, which then stops them in order
        )
        os.close(lifeline)

    def order(self, items: Iterable[object]) -> bytes:
        """Send all that the host needs, and return its one line of reply; an empty one if it died."""
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError), self.process.stdin as pipe:
            for item in items:
                # Pickle is safe here: only a parent's own objects reach its own child.
                order = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
                pipe.writelines([len(order).to_bytes(8), order])
                pipe.flush()
        return self.process.stdout.readline()

    def close(self) -> None:
        os.close(self._lifeline)
        with self.process:  # closes its pipes, and waits for it
            pass
