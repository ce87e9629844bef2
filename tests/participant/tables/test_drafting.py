import polars as pl
import pytest

from participant.tables import conform, draft_schema, from_frame
from participant.tables.drafting import draft
from shared.errors import DataError

ROWS = 200


def table(**columns):
    full = {name: (list(cells) * ROWS)[:ROWS] for name, cells in ({"fraud": [0, 1]} | columns).items()}
    return from_frame(pl.DataFrame(full))


def test_a_draft_has_kinds_only_and_says_what_it_left_out():
    found = draft(
        [
            table(
                amount=["1,200.50", "3"],
                online=["Yes", "no", ""],
                claims=["1", "2", "3", "4+"],
                CustomerID=[7, 8],
                has_id=["yes", "no"],
                serial=range(ROWS),
                wallet=[f"0x{number:x}" for number in range(ROWS)],
                opened=["31/01/2024"],
            )
        ],
        "FRAUD",
    )
    kinds = {column.name: column.kind for column in found.schema.columns}
    assert kinds == {"amount": "number", "online": "boolean", "claims": "category", "has_id": "boolean"}
    assert set(found.left_out) == {"CustomerID", "serial", "wallet", "opened"}
    assert all(column.categories is None for column in found.schema.columns)


def test_a_column_that_one_bank_lacks_is_drafted_and_named_as_missing():
    one, other = table(b=[1.5], a=[2.5]), table(A=[3.5])
    schema = draft_schema([one, other], "fraud")
    assert schema.names == ["a", "b"]
    assert conform(other, schema).missing == ("b",)


@pytest.mark.parametrize("cells", [[*map(str, range(50, 0, -1)), "unknown"], ["12.5 kg", "3.25 kg"]])
def test_text_among_numbers_is_a_fault_and_not_a_category(cells):
    bank = table(weight=cells)
    with pytest.raises(DataError, match="is not a number"):
        conform(bank, draft_schema([bank], "fraud"))


def test_a_misspelt_column_to_ignore_is_refused():
    with pytest.raises(DataError, match="Did you mean 'amount'"):
        draft_schema([table(amount=[1.5], age=[3])], "fraud", ["amuont"])
