"""Numbers as people and spreadsheets write them."""

from collections.abc import Sequence

import polars as pl

from participant.tables.cells import as_text, lacks_value
from participant.tables.source import Mark
from participant.tables.table import Table, Unsettled

_CURRENCY = "[$€£¥₹]"


def read_numbers(table: Table, names: Sequence[str]) -> list[pl.Series]:
    """Float64 columns, null or NaN where blank. They are read together, as any of them may show the decimal mark."""
    columns = [table.column(name) for name in names]
    if table.spelling.decimal is None:
        table.spelling.decimal = _settle_mark(table, [cells for cells in columns if cells.dtype == pl.String])
    return [_read(table, cells, table.spelling.decimal or ".") for cells in columns]


def parse(text: pl.Series, mark: Mark) -> pl.Series:
    """Each cell's value with this decimal mark, or null if it has none."""
    point, group = (r"\.", "[, '’]") if mark == "." else (",", "[. '’]")
    # Groups of three, or the Indian 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+{group}[0-9]{{3}}"
    tidy = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace(rf"\s*{_CURRENCY}\s*", "")
        .str.strip_chars()
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    valid = pl.first().str.contains(rf"(?i)^[-+]?(?:(?:{whole})(?:{point}[0-9]*)?(?:e[-+]?[0-9]+)?|inf|infinity)$")
    value = pl.first().str.replace_all(group, "").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return text.to_frame().select(tidy).select(pl.when(valid).then(value)).to_series()


def _settle_mark(table: Table, columns: list[pl.Series]) -> Mark | None:
    doubt = None
    for cells in columns:
        if not cells.str.contains("[.,]").any():
            continue
        with_point, with_comma = parse(cells, "."), parse(cells, ",")
        points, commas = with_point.count(), with_comma.count()
        if (with_point.is_null() != with_comma.is_null()).any():
            return "." if points >= commas else ","
        if doubt is None and (differ := with_point != with_comma).any():
            doubt = differ, cells
    if doubt:
        rule = "may hold a decimal mark or a thousands mark. Set `decimal` (--decimal) to '.' or ','."
        table.refuse(*doubt, rule, Unsettled)
    return None


def _read(table: Table, cells: pl.Series, mark: Mark) -> pl.Series:
    if cells.dtype == pl.Float64:
        return cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64)
    if cells.dtype != pl.String:
        cells = as_text(table, cells)
    if mark == "." and (plain := cells.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
        return plain
    text = cells.str.strip_chars().str.strip_chars("\x00")
    values = parse(text, mark)
    if (wrong := values.is_null() & ~lacks_value(text)).any():
        other: Mark = "," if mark == "." else "."
        if parse(text.filter(wrong).head(1), other).count():
            rule = f"is not a number with {mark!r} as the decimal mark. Correct it, or set `decimal` (--decimal)."
        else:
            rule = "is not a number. Correct or blank it; if the column holds text, make it a category or ignore it."
        table.refuse(wrong, cells, rule)
    signs = text.str.extract(f"({_CURRENCY})")
    if len(seen := signs.drop_nulls()):
        sign = table.spelling.currencies.setdefault(cells.name, seen[0])
        table.forbid(signs != sign, cells, f"is not in {sign}, as earlier rows are. Convert to one currency.")
    return values
