"""The model versions that a bank holds, and the one that it has adopted for scoring."""

from functools import lru_cache
from pathlib import Path

from participant.scoring.scorer import Scorer
from participant.tables.table import listed
from participant.tables.writing import replacing
from shared.errors import Conflict, NotFound
from shared.models.file import ModelFile


def version_name(file: ModelFile) -> str:
    return f"{file.run}-v{file.version}{'-edition' if file.edition_of else ''}"


class Versions:
    """A new version never scores until it is adopted. All state is in the folder, so it outlives the process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._adopted = folder / "adopted.json"
        self._open = lru_cache(maxsize=1)(lambda stamp: Scorer.open(self._adopted))

    def add(self, text: str) -> Path:
        path = self.folder / f"{version_name(ModelFile.parse(text))}.json"
        if not path.exists() or path.read_bytes() != text.encode():  # its age is its place in the list
            with replacing(path) as scratch:
                scratch.write_text(text, encoding="utf-8")
        return path

    def names(self) -> list[str]:
        """Oldest first."""
        return [path.stem for path in sorted(self.folder.glob("*-v*.json"), key=lambda path: path.stat().st_mtime_ns)]

    def adopt(self, name: str) -> None:
        """One atomic step: requests under way finish on the version that they started with."""
        if name not in (names := self.names()):
            raise NotFound(f"This bank holds no version {name[:80]!r}. It holds {listed(names[::-1]) or 'none yet'}.")
        content = (self.folder / f"{name}.json").read_bytes()
        ModelFile.parse(content, f"version {name}")
        with replacing(self._adopted) as scratch:
            scratch.write_bytes(content)

    def adopted(self) -> Scorer | None:
        try:
            status = self._adopted.stat()
        except FileNotFoundError:
            return None
        return self._open((status.st_ino, status.st_mtime_ns, status.st_size))

    def in_service(self) -> Scorer:
        if (scorer := self.adopted()) is None:
            raise Conflict("This bank has adopted no version yet. Choose one with `fedvigil participant adopt`.")
        return scorer
