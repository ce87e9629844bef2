"""Read a file of settings."""

import tomllib
from pathlib import Path
from typing import Any

from shared.errors import SettingsError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))  # Windows editors add a byte order mark
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
