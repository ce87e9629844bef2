"""Where a simulation keeps what it makes."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from shared.errors import SettingsError

_MARK = ".simulated"  # so that a real coordinator's folder is never taken for an earlier simulation


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "coordinator.db"

    @property
    def model(self) -> Path:
        return self.root / "model.json"

    @property
    def key(self) -> Path:
        return self.root / "coordinator.key"

    @property
    def token(self) -> Path:
        return self.root / "operator.token"

    def bank(self, name: str) -> Path:
        return self.root / "participants" / name

    def prepare(self) -> None:
        """Make room. An earlier simulation's results move to `earlier/N`; nothing is ever overwritten."""
        side_files = (Path(f"{self.database}-{suffix}") for suffix in ("wal", "shm"))
        ours = (self.database, *side_files, self.key, self.token, self.model, self.bank(""))
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            if taken := [path for path in ours if path.exists()]:
                if not (self.bank("") / _MARK).exists():
                    raise SettingsError(f"{taken[0]} exists, and no simulation made it; choose another --out folder")
                attic = next(path for n in count(1) if not (path := self.root / "earlier" / str(n)).exists())
                attic.mkdir(parents=True)
                for path in taken:
                    path.rename(attic / path.name)
            self.bank("").mkdir()
            (self.bank("") / _MARK).touch()
        except OSError as error:
            raise SettingsError(f"{self.root} cannot be the output folder ({error.strerror}); choose another") from None
