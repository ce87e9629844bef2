"""Where a bank's table is and how it is written. These settings are the bank's own, and never leave it."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from participant.toml_file import read_toml
from shared.message import Message
from shared.options.validation import validated

Mark = Literal[".", ","]
TimeUnit = Literal["day", "hour", "second", "millisecond", "spreadsheet"]


def _read_moment(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return datetime.fromisoformat(value) if "-" in value[1:] else float(value)
    except ValueError:
        raise ValueError(f"{value[:40]!r} is not a moment; write it like 2024-01-31 or 2024-01-31T14:05") from None


# A number counts as the log's time column does.
Moment = Annotated[datetime | date | float, BeforeValidator(_read_moment)]


class Log(Message):
    """Which columns of a transaction log mean what, for a schema that has a recipe."""

    time: str = "time"
    account: str = Field("account", description="Whose statement the row is on; the payer, in a log of transfers.")
    counterparty: str = Field("counterparty", description="The other side; the payee, in a log of transfers.")
    amount: str = "amount"
    direction: str | None = Field(None, description="A column that says in or out (credit or debit).")
    amounts: Literal["payments", "signed", "transfers"] | None = Field(
        None,
        description="With no direction column. payments: all money goes out. signed: negative amounts go out. "
        "transfers: money goes from account to counterparty, and the row is on both statements.",
    )
    time_zone: str = Field("UTC", description="The bank's. Times without an offset are taken to be in it.")
    time_unit: TimeUnit | None = Field(None, description="What the time column counts, if it holds numbers.")
    as_of: Moment | None = Field(
        None, description="Only transactions before this moment are used. Needed for one row per account."
    )
    since: Moment | None = Field(
        None, description="Transactions before this moment are history only, and get no row of their own."
    )
    accounts: Source | None = Field(None, description="The bank's own accounts, one a row, with their labels.")
    accounts_key: str | None = Field(None, description="The account column of that table, if its name differs.")

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone; give a name such as Europe/Berlin") from None
        return name

    @model_validator(mode="after")
    def _check_direction(self) -> Self:
        if self.direction and self.amounts:
            raise ValueError("give a `direction` column or say what the `amounts` are, not both")
        return self


class Source(Message):
    path: Path | None = Field(None, description="A CSV, TSV, gzip, Parquet or Excel file, or a folder of parts.")
    url: SecretStr | None = Field(None, description="A SQLAlchemy database URL, in place of a path.")
    query: str | None = None
    encoding: str = "utf-8"
    separator: str | None = Field(None, pattern=r"^[\t ,;:|^~]$")
    header_line: int | None = Field(None, ge=1, le=1000)
    sheet: str | None = None
    decimal: Mark | None = None
    day_first: bool | None = None
    log: Log | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; give one such as gb18030, cp1252 or utf-16") from None
        return name

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.path is None) == (self.url is None) or (self.url is None) != (self.query is None):
            raise ValueError("give either a `path`, or a database `url` and a `query`")
        return self

    def within(self, folder: Path) -> Source:
        """The same source, with relative paths taken from `folder`."""
        log = self.log
        if log and log.accounts:
            log = log.model_copy(update={"accounts": log.accounts.within(folder)})
        return self.model_copy(update={"path": self.path and folder / self.path, "log": log})


def parse_source(fields: dict[str, Any], origin: str) -> Source:
    return validated(Source, fields, f"{origin}: ")


def as_source(given: Source | Path) -> Source:
    """Wherever a data file can be named, so can a TOML file that holds a `Source`."""
    source = Source(path=given) if isinstance(given, Path) else given
    if source.path is None or source.path.suffix.lower() != ".toml":
        return source
    described = parse_source(read_toml(source.path), str(source.path)).within(source.path.parent)
    return described.model_copy(update={name: getattr(source, name) for name in source.model_fields_set - {"path"}})
