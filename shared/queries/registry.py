"""The closed set of queries. A bank declines any other."""

from typing import Annotated

from pydantic import Field

from shared.queries.counts import Counts

AnyQuery = Annotated[Counts, Field(discriminator="kind")]
