"""An export, in the format that its file's name asks for."""

from importlib.util import find_spec
from pathlib import Path

from fedvigil.export.spellings import spell
from fedvigil.export.sql import to_sql
from participant.scoring.scorer import Scorer
from participant.tables import Source
from participant.tables.writing import replacing
from shared.errors import SettingsError
from shared.models.linear import LinearModel


def write_export(scorer: Scorer, out: Path, values: Source | None = None, table: str | None = None) -> None:
    model = scorer.file.model
    match out.suffix.lower():
        case ".sql" if isinstance(model, LinearModel):
            content = to_sql(model, spell(model.inputs, values), table).encode()
        case ".sql":
            raise SettingsError(f"SQL holds scorecard and logistic models, and this is {model.kind!r}. Write .onnx.")
        case ".onnx" if table:
            raise SettingsError("--table is for SQL. Leave it out, or write a .sql file.")
        case ".onnx" if find_spec("onnx"):
            from fedvigil.export.onnx_model import to_onnx

            content = to_onnx(scorer, spell(model.inputs, values))
        case ".onnx":
            raise SettingsError("ONNX export needs one more package: pip install '.[onnx]'")
        case _:
            raise SettingsError(f"{out} names no format. End it with .onnx or .sql.")
    with replacing(out) as scratch:
        scratch.write_bytes(content)
