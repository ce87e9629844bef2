"""Name the simulated banks, and say where each one's table is."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedvigil.simulator.setup import Setup
from participant.tables import Source, Table, from_frame
from participant.tables.source import as_source, parse_source
from shared.errors import SettingsError
from shared.options.run import MAX_BANKS


def bank_sources(data: Any, reading: dict[str, Any], setup: Setup) -> dict[str, Source | Table]:
    """By name, in the order given. `reading` says how files are written."""
    given = {name: _as_source(item, name, reading) for name, item in _named(data).items()}
    if not 1 <= len(given) <= MAX_BANKS:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {len(given)}")
    if len(given) > 1 and setup.banks not in (None, len(given)):
        raise SettingsError(f"--banks {setup.banks} splits one file, and there are {len(given)}; each is a bank")
    whole_files = [it.path for it in given.values() if isinstance(it, Source) and not (it.sheet or it.log)]
    paths = Counter(path.resolve() for path in whole_files if path)
    if twice := [path for path, count in paths.items() if count > 1]:
        raise SettingsError(f"{twice[0]} is given for two banks, so its records would pay twice; split it with --banks")
    return given


def _named(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        items = [(str(name), item) for name, item in data.items()]
    else:
        listed = data if isinstance(data, list | tuple) else [data]
        items = [(_stem(item) or f"bank-{number}", item) for number, item in enumerate(listed, 1)]
    named: dict[str, Any] = {}
    for number, (stem, item) in enumerate(items, 1):
        # The name is also a folder's, on file systems that may ignore letter case.
        name = re.sub(r"[^\w .&+-]", "_", stem)[:60].strip(". ") or "bank"
        while name.casefold() in {"operator", "coordinator", *map(str.casefold, named)}:
            name = f"{name}-{number}"
        named[name] = item
    return named


def _stem(item: Any) -> str | None:
    path = item.path if isinstance(item, Source) else item
    return Path(Path(path).name.removesuffix(".gz")).stem if isinstance(path, str | os.PathLike) else None


def _as_source(item: Any, name: str, reading: dict[str, Any]) -> Source | Table:
    if not isinstance(item, Source | str | os.PathLike):
        return from_frame(item, name)
    return parse_source(dict(as_source(item if isinstance(item, Source) else Path(item))) | reading, "the options")
