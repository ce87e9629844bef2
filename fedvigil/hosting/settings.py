"""Read a service's settings from its TOML file, with the environment laid over them."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from participant.toml_file import read_toml
from shared.errors import SettingsError
from shared.options.validation import validated

Service = Literal["coordinator", "participant"]


def load_settings[Settings: BaseModel](kind: type[Settings], home: Path, service: Service, **given: object) -> Settings:
    """Relative paths count from the home. A misspelt setting is refused, in the environment too."""
    # Two underscores: Kubernetes sets FEDVIGIL_COORDINATOR_PORT for any service of that name.
    file, prefix = home / f"{service}.toml", f"FEDVIGIL_{service.upper()}__"
    values = read_toml(file) if file.exists() else {}
    for name, text in sorted(os.environ.items()):
        if name.startswith(prefix):
            _assign(values, name.removeprefix(prefix).lower().split("__"), _parse(name, text))
    if not (values := values | given):
        raise SettingsError(f"there is no {file}; give the {service}'s folder with --home, or set {prefix}* variables")
    return _anchored(validated(kind, values, f"the settings in {file} and {prefix}* are not valid: "), home)


def _parse(name: str, text: str) -> object:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError:
        raise SettingsError(f"{name} starts like a JSON list or object, and is not one") from None


def _assign(values: dict[str, Any], place: list[str], value: object) -> None:
    for section in place[:-1]:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[place[-1]] = value


def _anchored[Settings: BaseModel](settings: Settings, home: Path) -> Settings:
    paths = {name: home / value for name, value in settings if isinstance(value, Path)}
    sections = {name: _anchored(value, home) for name, value in settings if isinstance(value, BaseModel)}
    return settings.model_copy(update=paths | sections)
