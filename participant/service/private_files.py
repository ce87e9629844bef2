"""Files that hold secrets: only their owner can read them, and they reach the disk whole or not at all."""

import os
import tempfile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shared.errors import SettingsError, StorageError, explain


def write_private(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(prefix=".fedvigil-", dir=path.parent) as folder:
            scratch = Path(folder) / path.name
            scratch.touch(mode=0o600)
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            _flush(scratch)
            scratch.replace(path)
        _flush(path.parent)
    except OSError as error:
        raise StorageError(f"{path} cannot be written ({error.strerror}); mend that and try again") from None


def read_private[Stored: BaseModel](path: Path, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise SettingsError(f"{path} is not a fedvigil {kind.__name__.lower()} file: {explain(error)}") from None


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
