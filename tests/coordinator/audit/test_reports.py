"""The audit endpoints, against a plain filter of all the rows."""

import csv
import io
import json
from itertools import combinations

import pytest

from coordinator.audit import export as exporting
from coordinator.audit.log import event_hash, record
from coordinator.audit.selection import Export, Selection
from coordinator.runs.submission import cancel_run
from tests.coordinator.audit.eventful import found, troubled_run, write
from tests.coordinator.audit.serving import serving

TABLES = list(exporting.TABLES)


@pytest.fixture(scope="module")
def api(lived):
    with serving(lived.database) as client:

        def get(path, who="auditor", **asked):
            return client.get(
                f"/v1/audit/{path}", params=asked, headers={"Authorization": f"Bearer {lived.tokens[who]}"}
            )

        yield get


def walk(fetch, **asked):
    items, after = [], -1
    while after is not None:
        page = fetch(after=after, **asked)
        items, after = items + page["items"], page["next"]
    return items


def everything(api, table, who="auditor", **asked):
    return walk(lambda **more: api(table, who, **more).raise_for_status().json(), **asked)


def test_every_combination_of_filters_finds_just_the_matching_rows(tmp_path, database_location):
    with found(tmp_path, database_location) as group, group.database.read() as connection:
        group.submit(rounds=1)
        group.until("training")
        write(group, cancel_run, "operator", group.run)
        troubled_run(group, lambda: None)

        def listed(table, **asked):
            def fetch(**more):
                return exporting.TABLES[table][0](connection, Selection(**more), None).model_dump()

            return walk(fetch, **{"limit": 30} | asked)

        events, contributions = listed("events", limit=1000), listed("contributions", limit=1000)
        since, until = events[len(events) // 8]["at"], events[-20]["at"]
        filters = {"run": group.run, "bank": "bank-1", "version": 1, "kind": "release.accepted"}
        filters |= {"since": since, "until": until}
        arrivals = {(it["run"], it["round"], it["bank"]): it["at"] for it in events if "training_mu2" in it["details"]}
        made_in = group.versions()[0].round

        def fits(row, at, asked):
            is_in_time = asked.get("since", "") <= at < asked.get("until", "9")
            return is_in_time and all(row[name] == asked[name] for name in asked.keys() - {"since", "until"})

        for names in (names for size in range(7) for names in combinations(filters, size)):
            asked = {name: filters[name] for name in names}
            wanted = [event for event in events if fits(event, event["at"], asked)]
            assert listed("events", **asked) == wanted
            assert listed("events", newest_first=True, **asked) == wanted[::-1]
            if "kind" in asked or ("version" in asked and "run" not in asked):
                continue
            is_timed = {"since", "until"} & asked.keys()
            wanted = [
                row["id"]
                for row in contributions
                if (at := arrivals.get((row["run"], row["round"], row["bank"]), "")) or not is_timed
                if fits(row | {"version": int(row["round"] <= made_in)}, at, asked)
            ]
            assert wanted
            assert sorted(row["id"] for row in listed("contributions", **asked)) == wanted


def test_versions_filter_by_run_number_bank_and_time(api, lived):
    versions = everything(api, "versions", limit=4)
    middle = versions[len(versions) // 2]
    assert everything(api, "versions", run=middle["run"], version=middle["number"]) == [middle]
    assert everything(api, "versions", version=1) == [it for it in versions if it["number"] == 1]
    assert everything(api, "versions", bank="nobody") == []
    [moment] = [it["at"] for it in everything(api, "events", run=middle["run"], kind="run.created")]
    before, after = everything(api, "versions", until=moment), everything(api, "versions", since=moment)
    assert before + after == versions
    assert (after[0]["run"], after[0]["number"]) == (middle["run"], 1)


def test_the_epsilon_spent_on_a_version_is_the_one_that_it_carries(api, lived):
    versions = everything(api, "versions", run=lived.runs["troubled_run"])
    assert len({version["epsilon"] for version in versions}) > 2
    for version in versions:
        spent = everything(api, "epsilon", run=version["run"], version=version["number"])
        assert max(it["privacy"]["epsilon"] for it in spent) == pytest.approx(version["epsilon"])


@pytest.mark.parametrize("table", TABLES)
def test_a_member_sees_nothing_of_a_rival(api, table):
    own = everything(api, table, "bank-1")
    assert own
    exports = [api(f"{table}/export", "bank-1", format=format_).text for format_ in ("csv", "jsonl")]
    for text in (json.dumps(own), *exports):
        assert not [rival for rival in ("bank-0", "bank-2", "bank-3", "bank-4") if rival in text]
    assert everything(api, table, "bank-1", bank="bank-2") == []


def test_a_member_is_not_told_the_coefficients_of_a_rejected_version(api, lived):
    seen = {who: everything(api, "versions", who, run=lived.runs["rejected_run"])[0] for who in ("auditor", "bank-1")}
    assert seen["auditor"]["hits"]
    assert seen["bank-1"]["hits"] == []


@pytest.mark.parametrize("table", TABLES)
def test_an_export_holds_every_row_once(api, table, monkeypatch):
    monkeypatch.setattr(exporting, "LARGEST_PAGE", 5)
    rows = everything(api, table)
    assert [json.loads(line) for line in api(f"{table}/export", format="jsonl").text.splitlines()] == rows
    sheet = list(csv.DictReader(io.StringIO(api(f"{table}/export").text)))
    assert [line["run"] for line in sheet] == [row["run"] or "" for row in rows]


def test_exported_events_can_be_hashed_again_without_the_database(api):
    events = [json.loads(line) for line in api("events/export", format="jsonl").text.splitlines()]
    rehashed = [event_hash(it | {"details": json.dumps(it["details"], separators=(",", ":"))}) for it in events]
    assert rehashed == [event["hash"] for event in events]


def test_no_cell_of_a_csv_export_is_a_formula(consortium):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\uff1d1", "'=1", 'a;=1"', "a\r\n=1"]
    group = consortium()
    with group.database.write() as transaction:
        for name in names:
            record(transaction, "bank.flagged", bank=name)
    text = "".join(exporting.export(group.database, "events", Export(kind="bank.flagged"), None))
    cells = [line["bank"] for line in csv.DictReader(io.StringIO(text, newline=""))]
    assert [cell[0] for cell in cells] == [*"''''''''aa"]
    assert [cell.removeprefix("'") for cell in cells] == names


@pytest.mark.parametrize(
    ("path", "asked", "words"),
    [
        ("contributions", {"version": 1}, "needs a run"),
        ("epsilon/export", {"version": 1}, "needs a run"),
        ("versions/export", {"kind": "run.failed"}, "only events have a kind"),
        ("events", {"since": "2026-01-01T00:00:00"}, "timezone"),
        ("events", {"limit": 1001}, "1000"),
        ("events", {"banks": "a"}, "banks"),
        ("events/export", {"format": "xlsx"}, "jsonl"),
    ],
)
def test_a_selection_that_means_nothing_is_refused(api, path, asked, words):
    response = api(path, **asked)
    assert response.status_code == 422
    assert words in response.json()["detail"]
