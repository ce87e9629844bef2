"""Delimited text, a block at a time.

Polars reads each block that is plainly well formed. It pads short rows and cannot name a line, so any other
block goes through the standard library's reader, which is slower and gives the same cells.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from participant.tables.header import ROWS_SEARCHED, column_names, find_header, forbid_non_data, is_empty_row
from participant.tables.source import Source
from participant.tables.table import Spelling, Table
from shared.arrays import Integers
from shared.errors import DataError
from shared.schema import fold

BLOCK_SIZE = 1 << 22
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
    try:
        with closing(_blocks(path, source)) as blocks:
            opening = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
            head = io.StringIO(opening.decode()).readlines()
            layout = _find_layout(path, head[: (source.header_line or 0) + ROWS_SEARCHED], source)
            # Only a comma between cells rules out a comma inside numbers.
            spelling = Spelling(source.decimal or ("." if layout.separator == "," else None), source.day_first)
            floats = _float_columns(layout, numbers) if spelling.decimal == "." else frozenset()
            line = layout.header_end
            for block in chain(["".join(head[line:]).encode() + next(blocks, b"")], blocks):
                frame = _read_quickly(block, layout, floats)
                if frame is None:
                    frame, lines, line = _read_carefully(block, blocks, layout, line)
                else:
                    lines, line = np.arange(line + 1, line + 1 + frame.height), line + frame.height
                table = Table(str(path), frame, lines, (f"{path}, line",), spelling=spelling, parsed=floats)
                forbid_non_data(table)
                yield table
    except UnicodeError:
        raise DataError(
            f"{path} is not {source.encoding} text. Save it as UTF-8, or name its `encoding` "
            "(--encoding), such as gb18030, cp1252 or utf-16."
        ) from None
    except (EOFError, zlib.error) as error:
        raise DataError(f"{path} is cut short or damaged ({error}). Export it again.") from None


def _blocks(path: Path, source: Source) -> Generator[bytes]:
    """Whole lines in UTF-8, each ended by a line feed. The first block is the few lines that hold the header."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
        # UTF-8 goes to Polars as it is, which halves the time.
        file: Any = raw if codecs.lookup(source.encoding).name == "utf-8" else io.TextIOWrapper(raw, source.encoding)
        pieces = list(islice(file, (source.header_line or 0) + ROWS_SEARCHED))
        while pieces and pieces[0]:
            block = b"".join(pieces) if file is raw else "".join(pieces).encode()
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
            pieces = [file.read(BLOCK_SIZE), file.readline()]


def _find_layout(path: Path, head: list[str], source: Source) -> _Layout:
    if not any(line.strip() for line in head):
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    start = source.header_line - 1 if source.header_line else int(head[0].lower().startswith("sep="))
    if not any(line.strip() for line in head[start:]):
        raise DataError(f"{path} has nothing from line {start + 1} on. It needs a header and at least one row.")
    readings = []
    for separator in source.separator or [mark for mark in ",;\t|" if any(mark in line for line in head)] or ",":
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


def _read_quickly(block: bytes, layout: _Layout, floats: frozenset[str]) -> pl.DataFrame | None:
    """One row a line, or None if the block holds anything that Polars might read wrongly."""
    quoted = b'"' in block
    if quoted and (layout.padded or block.count(b'"') % 2):
        return None
    schema = {name: pl.Float64 if name in floats else pl.String for name in layout.names}
    try:
        frame = pl.read_csv(block, has_header=False, separator=layout.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return _read_quickly(block, layout, frozenset()) if floats else None
    if quoted and frame.height != block.count(b"\n") + (not block.endswith(b"\n")):
        return None
    # A short or empty row has nothing in its last cell.
    last = frame.to_series(-1)
    suspect = (last < "!").fill_null(True) if last.dtype == pl.String else last.is_null()
    if not suspect.any():
        return frame
    # Polars refuses long rows, so the separators add up only if no row is short either.
    texts = [cells for cells in frame if cells.dtype == pl.String]
    inside = sum(cells.str.count_matches(layout.separator, literal=True).sum() for cells in texts if quoted)
    if block.count(layout.separator.encode()) != inside + frame.height * (frame.width - 1):
        return None
    return None if frame.filter(suspect).select(is_empty_row().any()).item() else frame


def _read_carefully(
    block: bytes, rest: Iterator[bytes], layout: _Layout, line: int
) -> tuple[pl.DataFrame, Integers, int]:
    """The rows, their lines, and the last line read. If a quoted cell runs on, so does the block, into `rest`."""
    own: list[str] = []

    def feed() -> Iterator[str]:
        for more in chain([block], rest):
            own.extend(added := io.StringIO(more.decode()).readlines())
            yield from added

    reader = csv.reader(feed(), delimiter=layout.separator, skipinitialspace=layout.padded, strict=True)
    rows, lines, width = [], [], len(layout.names)
    while block and (not own or reader.line_num < len(own)):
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
