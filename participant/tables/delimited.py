"""Delimited text, a block at a time.

Polars reads each block that is plainly well formed. It pads short rows and cannot name a line, so any other
block goes through the standard library's reader, which is slower and gives the same cells.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from participant.tables.header import ROWS_SEARCHED, column_names, find_header, forbid_non_data
from participant.tables.source import Source
from participant.tables.table import Spelling, Table
from shared.arrays import Integers
from shared.errors import DataError
from shared.schema import fold

BLOCK_CHARACTERS = 1 << 21
_FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class _Layout:
    path: Path
    separator: str
    padded: bool  # a space follows each separator
    names: list[str]
    header_end: int
    first_row: list[str]


def read_delimited(path: Path, source: Source, numbers: Collection[str] | None) -> Iterator[Table]:
    """`numbers` are the folded names worth reading straight into floats; None judges by the first row."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=source.encoding) as file:
            head = [file.readline().removeprefix("\ufeff"), *islice(file, (source.header_line or 0) + ROWS_SEARCHED)]
            layout = _find_layout(path, head, source)
            # Only a comma between cells rules out a comma inside numbers.
            spelling = Spelling(source.decimal or ("." if layout.separator == "," else None), source.day_first)
            floats = _float_columns(layout, numbers) if spelling.decimal == "." else frozenset()
            line = layout.header_end
            block = "".join(head[line:])
            while True:
                block += file.read(BLOCK_CHARACTERS) + file.readline()
                frame = _read_quickly(block, layout, floats)
                if frame is None:
                    frame, lines, line = _read_carefully(block, file, layout, line)
                else:
                    lines, line = np.arange(line + 1, line + 1 + frame.height), line + frame.height
                table = Table(str(path), frame, lines, (f"{path}, line",), spelling=spelling, parsed=floats)
                forbid_non_data(table)
                yield table
                if not (block := file.readline()):
                    return
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {source.encoding} text ({error}). Save it as UTF-8, or name its `encoding` "
            "(--encoding), such as gb18030, cp1252 or utf-16."
        ) from None
    except (EOFError, zlib.error) as error:
        raise DataError(f"{path} is cut short or damaged ({error}). Export it again.") from None


def _find_layout(path: Path, head: list[str], source: Source) -> _Layout:
    if not any(line.strip() for line in head):
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    start = source.header_line - 1 if source.header_line else int(head[0].lower().startswith("sep="))
    if not any(line.strip() for line in head[start:]):
        raise DataError(f"{path} has nothing from line {start + 1} on. It needs a header and at least one row.")
    readings = []
    for separator in source.separator or ",;\t|":
        reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
        try:
            rows, ends = zip(*[(row, start + reader.line_num) for row in reader], strict=True)
        except csv.Error as error:
            raise DataError(f"{path}, line {start + reader.line_num}: {error}. Is it a table?") from None
        index = 0 if source.header_line else find_header(rows)
        width = len(rows[index])
        fit = sum(len(row) > 1 for row in rows[index:]) if width > 1 else 0
        readings.append(((fit, width), separator, rows[index:], ends[index]))
    _, separator, (header, *body), end = max(readings, key=lambda reading: reading[0])
    first = next((row for row in body if "".join(row).strip()), header)
    # Some programs end every row with a separator, and not the header; others do the reverse.
    if not "".join(header[len(first) :] + first[len(header) :]).strip():
        header = (header + [""] * len(first))[: len(first)]
    names = column_names(header, f"{path}, line {end}")
    return _Layout(path, separator, f"{separator} " in head[end - 1], names, end, first)


def _float_columns(layout: _Layout, numbers: Collection[str] | None) -> frozenset[str]:
    if numbers is not None:
        return frozenset(name for name in layout.names if fold(name) in numbers)
    # Whole numbers stay text: they are as often codes or account numbers, and are quick to convert.
    cells = zip(layout.names, layout.first_row, strict=False)
    return frozenset(name for name, cell in cells if _FRACTION.fullmatch(cell))


def _read_quickly(block: str, layout: _Layout, floats: frozenset[str]) -> pl.DataFrame | None:
    """One row a line, or None if the block holds anything that Polars might read wrongly."""
    quoted = '"' in block
    if quoted and (layout.padded or block.count('"') % 2):
        return None
    schema = {name: pl.Float64 if name in floats else pl.String for name in layout.names}
    try:
        frame = pl.read_csv(block.encode(), has_header=False, separator=layout.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return _read_quickly(block, layout, frozenset()) if floats else None
    if quoted and frame.height != block.count("\n") + (not block.endswith("\n")):
        return None
    last = frame.to_series(-1)
    if last.has_nulls() or (last.dtype == pl.String and (last.str.strip_chars() == "").any()):
        # Polars refuses long rows, so the separators add up only if no row is short either.
        texts = [cells for cells in frame if cells.dtype == pl.String]
        inside = sum(cells.str.count_matches(layout.separator, literal=True).sum() for cells in texts if quoted)
        if block.count(layout.separator) != inside + frame.height * (frame.width - 1):
            return None
        blank = [cells.is_null() if cells.dtype != pl.String else _is_empty(cells) for cells in frame]
        if pl.select(pl.all_horizontal(blank).any()).item():
            return None
    return frame


def _is_empty(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def _read_carefully(block: str, rest: Iterable[str], layout: _Layout, line: int) -> tuple[pl.DataFrame, Integers, int]:
    """The rows, their lines, and the last line read: a quoted cell may run on into `rest`."""
    own = io.StringIO(block).readlines()
    reader = csv.reader(chain(own, rest), delimiter=layout.separator, skipinitialspace=layout.padded, strict=True)
    rows, lines, width = [], [], len(layout.names)
    while reader.line_num < len(own):
        start = line + reader.line_num + 1
        try:
            row = next(reader)
        except csv.Error as error:
            raise DataError(
                f"{layout.path}, line {start}: a quotation mark is unclosed or misplaced ({error}). "
                'Put the whole cell in quotes, and write each " inside it twice.'
            ) from None
        # With one column, an empty line is the only way to write a blank.
        if width > 1 and not "".join(row).strip():
            continue
        if len(row or [""]) != width:
            raise DataError(
                f"{layout.path}, line {start}: the row starting {row[0][:30]!r} has {len(row)} cells, but the header "
                f"on line {layout.header_end} has {width}. Complete or remove the row, and quote any cell that holds "
                f"{layout.separator!r}; or set `separator` (--separator) or `header_line` (--header-line)."
            )
        rows.append(row or [""])
        lines.append(start)
    frame = pl.DataFrame(rows, schema=dict.fromkeys(layout.names, pl.String), orient="row")
    return frame, np.array(lines, dtype=np.intp), line + reader.line_num
