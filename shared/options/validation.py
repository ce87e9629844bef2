"""Turn what a person gave into a message, or into an error that names the setting."""

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from shared.errors import SettingsError, explain


def validated[Checked: BaseModel](kind: type[Checked], given: Mapping[str, object], prefix: str = "") -> Checked:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise SettingsError(prefix + explain(error)) from None
