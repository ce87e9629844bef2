import csv
import gzip
import io
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from participant.tables import Source, conform, delimited, draft_schema, from_frame, read_batches, read_table
from shared.errors import DataError
from shared.schema import Column, Schema

COLUMNS = (Column(name="amount"), Column(name="city", kind="category", categories=("Köln", "北京", "007")))
SCHEMA = Schema(label="fraud", columns=COLUMNS)
CLEAN = "amount,city,fraud\n1234.5,Köln,0\n-0.25,北京,1\n,007,0\n"
ROWS = [[1234.5, "Köln", 0], [-0.25, "北京", 1], [None, "007", 0]]


def assert_clean(table):
    conformed = conform(table, SCHEMA)
    np.testing.assert_array_equal(conformed.matrix(COLUMNS), [[1234.5, 1], [-0.25, 2], [np.nan, 0]])
    assert conformed.labels.tolist() == [False, True, False]
    assert {column.name.lower(): column.kind for column in draft_schema([table], "fraud").columns} == {
        "amount": "number",
        "city": "category",
    }


def saved(folder, text, name="bank.csv", **options):
    (folder / name).write_bytes(text.encode(options.get("encoding", "utf-8")))
    return Source(path=folder / name, **options)


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "amount;city;fraud\n1.234,5;Köln;0\n-0,25;北京;1\n;007;0\n",
    "spaced thousands": "amount;city;fraud\n1\xa0234,5 €;Köln;0\n0,25-;北京;1\n;007;0\n",
    "accountants": 'amount,city,fraud\n"$1,234.50",Köln,No\n($0.25),北京,YES\nN/A,007,false\n',
    "title": "Fraud export\n\nMade,today\n" + CLEAN,
    "padded title": "Fraud export,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("0\n", "0\n\n  \n,,\n"),
    "bare separators": CLEAN + ",,\n",
    "index": ",amount,city,fraud\n0,1234.5,Köln,0.0\n1,-0.25,北京,1.0\n2,nan,007,0.0\n",
    "header case": CLEAN.replace("amount,city", " AMOUNT ,City "),
    "spaces": 'amount, city, fraud\n1234.5, "Köln", 0\n-0.25 , 北京 , 1\n, 007, 0\n',
    "separator after rows": CLEAN.replace("0\n", "0,\n").replace("1\n", "1,\n"),
    "other order": "fraud,city,amount\n0,KO\u0308LN,1234.5\n1,北京,−0.25\n0,007,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    assert_clean(read_table(saved(tmp_path, FORMS[form])))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_is_read_when_named_and_refused_when_not(tmp_path, encoding):
    source = saved(tmp_path, CLEAN, encoding=encoding)
    assert_clean(read_table(source))
    with pytest.raises(DataError, match="--encoding"):
        read_table(source.path)


def test_every_container_gives_the_same_table(tmp_path):
    frame = pl.DataFrame(ROWS, schema=["amount", "city", "fraud"], orient="row")
    frame.write_parquet(tmp_path / "bank.parquet")
    (tmp_path / "bank.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    parts = tmp_path / "parts"
    parts.mkdir()
    saved(parts, "amount,city,fraud\n1234.5,Köln,0\n", "1.csv")
    saved(parts, "FRAUD,city,amount\n1,北京,-0.25\n0,007,n/a\n", "2.csv")
    saved(parts, "", "_SUCCESS")
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database, database:
        database.execute("create table t (amount, city, fraud)")
        database.executemany("insert into t values (?, ?, ?)", ROWS)
    for name in ("bank.parquet", "bank.csv.gz", "parts"):
        assert_clean(read_table(tmp_path / name))
    assert_clean(read_table(Source(url=f"sqlite:///{tmp_path}/bank.db", query="select * from t")))
    assert_clean(from_frame(frame))
    assert_clean(from_frame(pd.DataFrame(ROWS, columns=frame.columns)))
    assert_clean(from_frame(pd.DataFrame(ROWS, columns=frame.columns).convert_dtypes()))


def test_bad_bytes_far_into_a_file_are_refused(tmp_path):
    (tmp_path / "bank.csv").write_bytes(b"amount,city,fraud\n" + b"1.5,Rome,0\n" * 99 + b"1.5,K\xf6ln,0\n")
    with pytest.raises(DataError, match="not utf-8"):
        read_table(tmp_path / "bank.csv")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_a_workbook_with_a_title_reads_like_a_clean_file(tmp_path):
    rows = [[], ["Export"], [], ["amount", "city", "fraud"], *ROWS]
    assert_clean(read_table(workbook(tmp_path / "bank.xlsx", empty=[], notes=[["Read me"]], data=rows)))
    with pytest.raises(DataError, match="sheet 'data', row 8, column 'amount': 'lots'"):
        conform(read_table(workbook(tmp_path / "bad.xlsx", data=[*rows, ["lots", "x", 0]])), SCHEMA)


def test_a_workbook_keeps_small_numbers_and_asks_which_sheet(tmp_path):
    rows = [["amount", "fraud"], [1.23456789012e-12, True]]
    path = workbook(tmp_path / "bank.xlsx", one=rows, two=rows)
    with pytest.raises(DataError, match=r"'one', 'two'.*--sheet"):
        read_table(path)
    assert conform(read_table(Source(path=path, sheet="two")), SCHEMA).frame["amount"][0] == 1.23456789012e-12


def test_a_spreadsheet_error_is_not_taken_for_a_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "bank.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["amount", "fraud"])
        sheet.write_row(1, 0, [1, 0])
        sheet.write_formula(2, 0, "=1/0", value="#DIV/0!")
        sheet.write(2, 1, 1)
    with pytest.raises(DataError, match="cell A3: the formula gives #DIV"):
        conform(read_table(tmp_path / "bank.xlsx"), SCHEMA)


FAULTS = {
    CLEAN + "5,Rome\n": "line 5: .* has 2 cells, but the header on line 1 has 3",
    CLEAN + "5,5,Rome,0\n": "line 5: .* has 4 cells",
    CLEAN + '5,"Rome,0\n6,Oslo,1\n': "line 5: a quotation mark",
    CLEAN + CLEAN: "line 5, column 'amount': 'amount' repeats the header",
    CLEAN + "1234.25,Rome,2\n": "line 5, column 'fraud': '2' is not a label",
    CLEAN + "1,Rome,\n": "line 5, column 'fraud': a blank is not a label",
    CLEAN + '1,"Ro\nme",0\n\nabout 5,Rome,0\n': "line 8, column 'amount': 'about 5' is not a number",
    CLEAN + '"12,5",Rome,0\n': "line 5, column 'amount': '12,5' .*--decimal",
    CLEAN + "$1,Rome,0\n€1,Rome,0\n": "line 6, .*one currency",
    "amount;fraud\n12;0\n1.234;1\n": "line 3, column 'amount': '1.234' may hold .*--decimal",
    "amount;fraud\n1,5;0\n2,5;0\n3.5;1\n": "line 4, column 'amount': '3.5'",
    "city,amount,fraud\nRome,1,0\nOslo,2,1\nTotal,3,1\n": "line 4, .*totals",
    "amount,Amount,fraud\n1,2,0\n": "line 1: columns 1 and 2 are both named",
    "amount,city,frauds\n1,Rome,0\n": "no label column 'fraud'. Did you mean 'frauds'",
    "amount,city,fraud\n": "a header and no rows",
    "": "is empty",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named_with_its_place(tmp_path, text):
    with pytest.raises(DataError, match=f"bank.csv.*{FAULTS[text]}"):
        conform(read_table(saved(tmp_path, text)), SCHEMA)


@pytest.mark.parametrize("name", ["bank.parquet", "bank.xlsx", "bank.csv.gz", "bank.json"])
def test_a_damaged_or_absent_file_is_named(tmp_path, name):
    with pytest.raises(DataError, match=name):
        read_table(tmp_path / name)
    with pytest.raises(DataError, match=name):
        read_table(saved(tmp_path, CLEAN, name))


def test_a_failed_query_does_not_show_the_password():
    with pytest.raises(DataError, match="query failed") as caught:
        read_table(Source(url="nosuchdatabase://user:hunter2@/db", query="select 1"))
    assert "hunter2" not in str(caught.value)


def test_a_category_or_unit_keeps_its_text_when_its_column_looks_numeric(tmp_path):
    table = read_table(saved(tmp_path, "city,fraud\n1.50,0\n007,1\n12345678901234567891,0\n12.0,0\n"))
    conformed = conform(table.take(np.array([3, 2, 1, 0])), SCHEMA, unit="city")
    assert (
        conformed.frame["city"].to_list() == conformed.units.to_list() == ["12", "12345678901234567891", "007", "1.50"]
    )
    assert conformed.missing == ("amount",)


def test_one_customer_in_several_spellings_is_one_unit(tmp_path):
    text = "city,fraud\nZo\u00eb1,0\n ZOE\u03081,0\nzo\u00eb\uff11,1\n"
    assert conform(read_table(saved(tmp_path, text)), SCHEMA, unit="city").units.n_unique() == 1


def test_a_blank_unit_is_refused(tmp_path):
    with pytest.raises(DataError, match="line 3, column 'city': 'NULL' names no unit"):
        conform(read_table(saved(tmp_path, "city,fraud\na,0\nNULL,1\n")), SCHEMA, unit="city")


CELLS = st.text(alphabet='ab ,"\n1.', max_size=5)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=12), st.integers(1, 40), st.sampled_from(["\n", "\r\n", "\r"]))
def test_cells_and_lines_survive_wherever_the_blocks_are_cut(tmp_path_factory, rows, block, line_end):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([["key", "x", "y"]] + [["top", "1", "2"]] * 55)
    for row in rows:
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(["k", *row])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block)
        table = read_table(saved(tmp_path_factory.getbasetemp(), text.getvalue().replace("\n", line_end)))
    assert table.frame.fill_null("").drop("key").rows()[55:] == rows
    assert table.lines[55:].tolist() == lines


def test_batches_are_bounded_and_share_one_decimal_mark(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 100)
    source = saved(tmp_path, "amount;fraud\n1,5;0\n" + "1.000;0\n" * 200)
    batches = [conform(batch, SCHEMA).frame["amount"] for batch in read_batches(source)]
    assert max(map(len, batches)) < 70
    assert pl.concat(batches).to_list() == [1.5] + [1000.0] * 200
