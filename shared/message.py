"""The base of everything that is sent or stored as JSON."""

import base64
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from shared.arrays import Floats


class Message(BaseModel):
    """Immutable, finite, and closed to fields that it does not know."""

    # Deferred: a process pays only for the messages that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic would also copy cached properties, which the update may have made wrong."""
        copy = super().model_copy(update=update, deep=deep)
        for cached in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[cached]
        return copy


def _unpack(packed: object) -> Floats:
    if isinstance(packed, str):
        return np.frombuffer(base64.b64decode(packed, validate=True), dtype="<f8")
    if isinstance(packed, np.ndarray) and packed.ndim == 1:
        return packed.astype(np.float64, copy=False)
    raise ValueError("a vector is one base64 string of little-endian float64 values")


def _pack(vector: Floats) -> str:
    return base64.b64encode(vector.astype("<f8", copy=False).tobytes()).decode()


# Exact and quick to parse. It may hold anything, NaN included: whoever receives one checks it.
Vector = Annotated[
    Floats,
    PlainValidator(_unpack),
    PlainSerializer(_pack, return_type=str),
    WithJsonSchema({"type": "string", "contentEncoding": "base64", "description": "Little-endian float64 values"}),
]

# Far beyond any useful weight, and small enough that no product of a few of them overflows.
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]

# What people name: banks, operators, populations, runs.
Name = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]+$")]
