"""One sheet of an Excel workbook, read as text so that it follows the same rules as a CSV file."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from participant.tables.header import ROWS_SEARCHED, column_names, find_header, forbid_non_data, is_empty_row
from participant.tables.source import Source
from participant.tables.table import Spelling, Table, listed
from shared.errors import DataError

_ERROR_CELL = re.compile(rb'<c r="(\w+)"[^>]* t="e"[^>]*>(?:<f[^>]*/>|<f[^<]*</f>)?<v>(#(?!N/A)[^<]*)</v>')


def read_workbook(path: Path, source: Source) -> Table:
    try:
        book = fastexcel.read_excel(path)
        sheet = _choose_sheet(book, path, source.sheet)
        texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        floats = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"{path} cannot be opened as a workbook ({cause}). Save it again, with no password.") from None
    name = f"{path}, sheet {sheet!r}"
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _forbid_failed_formulas(path, sheet, name)
    if texts.height < (source.header_line or 1):
        raise DataError(f"{name} has no header. It needs one, and at least one row.")
    top = [[cell or "" for cell in row] for row in texts.head((source.header_line or 0) + ROWS_SEARCHED).rows()]
    header = source.header_line - 1 if source.header_line else find_header(top)
    names = column_names(top[header], f"{name}, row {header + 1}")
    frame = pl.DataFrame(dict(zip(names, map(_with_all_digits, texts, floats, strict=True), strict=True)))
    table = Table(name, frame, np.arange(1, frame.height + 1), (f"{name}, row",), None, Spelling(".", source.day_first))
    filled = frame.select(~is_empty_row()).to_series().to_numpy()
    table = table.take(filled & (table.lines > header + 1))
    forbid_non_data(table)
    return table


def _choose_sheet(book: fastexcel.ExcelReader, path: Path, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        # A sheet of one column is a note, not a table.
        filled = [name for name in names if len(names) == 1 or book.load_sheet(name, header_row=None).width > 1]
        if len(filled) > 1:
            raise DataError(f"{path} has the sheets {listed(filled)}. Choose one with `sheet` (--sheet).")
        return (filled or names)[0]
    if wanted not in names:
        raise DataError(f"{path} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
    return wanted


def _with_all_digits(texts: pl.Series, floats: pl.Series) -> pl.Series:
    """The library rounds a number cell when it turns it into text."""
    rounded = (texts.cast(pl.Float64, strict=False) != floats).fill_null(False)
    return floats.cast(pl.String).zip_with(rounded, texts)


def _forbid_failed_formulas(path: Path, sheet: str, name: str) -> None:
    """The library reads #REF! and the like as blanks, which would hide a broken column."""
    with zipfile.ZipFile(path) as package:
        sheets = ElementTree.fromstring(package.read("xl/workbook.xml")).findall(".//{*}sheet")
        keys = {
            value for tag in sheets if tag.get("name") == sheet for key, value in tag.items() if key.endswith("}id")
        }
        links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") in keys)
        content = package.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    if b't="e"' in content and (found := _ERROR_CELL.search(content)):
        raise DataError(
            f"{name}, cell {found[1].decode()}: the formula gives {found[2].decode()}. Correct or clear it."
        )
