"""Find what a candidate must be compared with, and whether it has to be held."""

from functools import lru_cache

from sqlalchemy import Connection, select

from coordinator.database.tables import versions
from coordinator.review.rules import Hit, find_hits
from coordinator.runs.versions import HITS, current_version, last_accepted
from shared.models.file import ModelFile
from shared.models.model import Model
from shared.protocol.terms import Terms


def screen(connection: Connection, terms: Terms, model: Model, is_final: bool) -> list[Hit]:
    if not (coefficients := model.coefficients()):
        return []
    # An attack that is there from the first round flips nothing within its run, so a result is also compared with
    # the model that it would replace.
    earlier = [last_accepted(connection, terms.run), current_version(connection) if is_final else None]
    baselines = [_coefficients(version.file) for version in earlier if version]
    if not find_hits(terms.options.review, coefficients, baselines, ()):
        return []
    passed = select(versions.c.hits).filter_by(run=terms.run, state="accepted").where(versions.c.hits.is_not(None))
    approved = [hit for text in connection.scalars(passed) for hit in HITS.validate_json(text)]
    return find_hits(terms.options.review, coefficients, baselines, approved)


@lru_cache(maxsize=4)
def _coefficients(file: str) -> dict[str, float]:
    return ModelFile.model_validate_json(file).model.coefficients()
