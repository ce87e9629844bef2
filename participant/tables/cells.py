"""Text, yes-or-no and identifier cells. Each is read by itself, never in the light of its column."""

import polars as pl

from participant.tables.table import Table
from shared.errors import DataError
from shared.schema import BLANKS

# In a column of numbers, dates or answers, these too can only mean "no value".
NO_VALUE = sorted(BLANKS | {"none", "nil", "nat", "missing", "-", "--", "\u2013", "\u2014", "?", "."})
YES = ("1", "true", "yes", "y", "t", "是", "wahr", "ja", "vrai", "oui")
NO = ("0", "false", "no", "n", "f", "否", "falsch", "nein", "faux", "non")
_ANSWERS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
_PADDING = " \t\r\n\x00\xa0\u3000\ufeff"


def as_text(table: Table, cells: pl.Series) -> pl.Series:
    """Trimmed text, null if empty. "12.0" is "12": programs add the ".0" when some other row is blank."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise DataError(f"{table.name}: column {cells.name!r} is of type {cells.dtype}. Make it numbers or text.")
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String).str.strip_chars(_PADDING)
    if text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")
    return text.replace("", None)


def lacks_value(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(NO_VALUE).fill_null(True)


def read_answers(table: Table, cells: pl.Series, rule: str) -> pl.Series:
    """Booleans, null where blank."""
    if cells.dtype == pl.Boolean:
        return cells
    spellings = cells.unique().drop_nulls()
    words = as_text(table, spellings).str.to_lowercase()
    answers = words.replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
    if (unknown := answers.is_null() & ~lacks_value(words)).any():
        table.refuse(cells.is_in(spellings.filter(unknown).implode()), cells, rule)
    if not len(spellings):
        return pl.repeat(None, len(cells), dtype=pl.Boolean, eager=True).alias(cells.name)
    return cells.replace_strict(spellings, answers, default=None, return_dtype=pl.Boolean)


def read_labels(table: Table, name: str) -> pl.Series:
    cells = table.column(name, "label column")
    labels = read_answers(table, cells, "is not a label. Write 1, yes or true for fraud, and 0, no or false otherwise.")
    table.forbid(labels.is_null(), cells, "is not a label. Fill it in, or remove the rows that have no label yet.")
    return labels


def read_identifiers(table: Table, name: str, role: str) -> pl.Series:
    """Who each row belongs to. Case and Unicode form do not count: one customer must not pass for two."""
    cells = table.verbatim(name, f"{role} column")
    text = optional_identifiers(table, cells)
    forbid_nameless(table, text.is_null(), cells, role)
    return text


def forbid_nameless(table: Table, nameless: pl.Series, cells: pl.Series, role: str) -> None:
    table.forbid(nameless, cells, f"names no {role}. Every row needs one: fill it in, or remove the row.")


def optional_identifiers(table: Table, cells: pl.Series) -> pl.Series:
    text = as_text(table, cells)
    if cells.dtype.is_integer():
        return text
    if (text.str.len_chars() < text.str.len_bytes()).any():  # it is slow, and leaves ASCII as it is
        text = text.str.normalize("NFKC")
    text = text.str.to_lowercase()
    rounded = text.str.contains(r"^[0-9]\.[0-9]+e\+[0-9]+$")
    table.forbid(rounded, cells, "is an identifier that was rounded as a number. Export the column as text.")
    return text.set(text.is_in(sorted(BLANKS)).fill_null(False), None)
