"""The agreed schema as a file."""

from pathlib import Path

from pydantic import ValidationError

from shared.errors import SettingsError, explain
from shared.schema import Schema


def read_schema(path: Path) -> Schema:
    try:
        return Schema.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        raise SettingsError(f"{path} is not a schema ({explain(error)}). Draft one with `fedvigil schema`.") from None
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"{path} cannot be read as JSON in UTF-8: {error}") from None


def schema_text(schema: Schema) -> str:
    return schema.model_dump_json(indent=2, exclude_none=True) + "\n"


def write_schema(schema: Schema, path: Path) -> None:
    path.write_text(schema_text(schema), encoding="utf-8")
