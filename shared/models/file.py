"""The model file: one self-contained, versioned JSON document. It is data, and opening it runs nothing."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from pydantic_core import from_json

from shared.errors import ModelFileError, explain
from shared.evaluation import Evaluation
from shared.guarantee import Guarantee
from shared.message import Message, Name
from shared.models.edition import EditionModel
from shared.models.registry import AnyModel
from shared.protocol.terms import RunId
from shared.schema import Schema
from shared.signing import Signed, Signer
from shared.version import __version__

FORMAT = 1


class Signature(Message):
    key: str
    signature: str


class ModelFile(Message):
    format: Literal[1] = 1
    software: str = __version__
    run: RunId
    version: int = Field(ge=1)
    edition_of: Name | None = Field(None, description="The bank whose exact data is in this model, if any")
    notice: str | None = Field(None, description="What whoever holds this file must know")
    privacy: Guarantee | None = Field(description="Null for a bank edition, which is not private")
    threshold: float | None = Field(None, ge=0, le=1, description="Scores at or above it are alerts")
    evaluation: Evaluation | None = None
    agreed_schema: Schema
    model: Annotated[AnyModel | EditionModel, Field(discriminator="kind")]
    signature: Signature | None = None

    @classmethod
    def parse(cls, text: str | bytes, origin: str = "the model file") -> ModelFile:
        document = _document(text, origin)
        if document["format"] != FORMAT:
            raise ModelFileError(
                f"{origin} has format {document['format']!r}, and fedvigil {__version__} reads format {FORMAT}; "
                "upgrade fedvigil"
            )
        try:
            file = cls.model_validate(document)
        except ValidationError as error:
            raise ModelFileError(f"{origin} is damaged ({explain(error)}); fetch it again") from None
        if file.signature and not is_signed_by(document, file.signature.key):
            raise ModelFileError(f"{origin} was changed after it was signed; fetch it again")
        return file

    def text(self, signer: Signer | None = None) -> str:
        """The file's content. Any earlier signature is dropped, since it was for other content."""
        document = self.model_dump(mode="json", exclude={"signature"})
        if signer:
            document["signature"] = signer.sign(_canonical(document)).model_dump(exclude={"body"})
        return json.dumps(document, separators=(",", ":"))


def is_signed_by(document: dict[str, Any], key: str) -> bool:
    """The signature covers the parsed JSON, so it outlives both re-indenting and changes to these classes."""
    content = {name: value for name, value in document.items() if name != "signature"}
    try:
        return Signed(body=_canonical(content), **document.get("signature") or {}).is_by(key)
    except ValidationError:
        return False


def _canonical(content: dict[str, Any]) -> str:
    return json.dumps(content, sort_keys=True, separators=(",", ":"))


def _document(text: str | bytes, origin: str) -> dict[str, Any]:
    try:
        document = from_json(text)
    except ValueError as error:
        raise ModelFileError(f"{origin} is not a fedvigil model: it is not JSON ({error})") from None
    if not isinstance(document, dict) or not {"format", "model"} <= document.keys():
        raise ModelFileError(f"{origin} is not a fedvigil model: it has no `format` and `model`")
    return document
