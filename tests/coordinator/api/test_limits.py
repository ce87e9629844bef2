import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.access import enrolment
from coordinator.api import limits
from coordinator.api.limits import MAX_DEPTH, Pace, check_depth
from shared.errors import Conflict, Invalid, TooFrequent
from shared.protocol.exchange import MAX_MESSAGE_BYTES
from tests.consortium import SCHEMA
from tests.hosted import Hosted


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("limits")) as hosted:
        yield hosted


def refusal(response):
    return response.status_code, response.json()["detail"]


def test_a_large_body_is_refused_with_its_size_and_the_limit(hosted):
    body = b" " * (MAX_MESSAGE_BYTES + 1)
    expected = f"the body has {len(body)} bytes, and the limit is {MAX_MESSAGE_BYTES}"
    assert refusal(hosted.call(hosted.token, "POST", "/v1/runs", content=body)) == (413, expected)
    status, detail = refusal(hosted.call(hosted.token, "POST", "/v1/runs", content=iter([body, body])))
    assert (status, "has at least" in detail) == (413, True)
    assert hosted.call(None, "POST", "/v1/runs", content=b"{" * 70_000).status_code == 401


def test_a_release_past_the_limit_is_sent_once_and_the_run_says_why(tmp_path):
    with Hosted(tmp_path, settings="limits.body_bytes = 2000") as hosted:
        home = hosted.join("north")
        run = hosted.finish(hosted.start(), home)
        assert run.state == "failed"
        assert "bytes, and the limit is 2000" in run.banks[0].reason
        metrics = hosted.call(hosted.token, "GET", "/metrics").text
        assert re.findall(r'_count\{.*status="413"\} (.*)', metrics) == ["1.0"]


def test_deep_nesting_is_refused_before_it_is_parsed(hosted):
    response = hosted.call(hosted.token, "POST", "/v1/runs", content=b"[" * 10**6)
    assert refusal(response) == (422, "the body is nested 1000000 deep, and the limit is 32")


@given(st.lists(st.text('[]{}"\\a'), min_size=1, max_size=MAX_DEPTH))
def test_brackets_and_escapes_inside_strings_are_not_nesting(keys):
    document = "[" * 40
    for key in (keys * MAX_DEPTH)[:MAX_DEPTH]:
        document = {key: document}
    check_depth(json.dumps(document).encode())
    with pytest.raises(Invalid):
        check_depth(json.dumps([document]).encode())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"agreed_schema": {"label": "y", "columns": [{"name": f"x{n}"} for n in range(501)]}}, "at most 500"),
        ({"banks": [f"bank {n}" for n in range(501)]}, "at most 500"),
        ({"\ud800": 1}, ""),
        ({"name": "\ud800"}, "name"),
        ({"options": {"epsilon": float("nan")}}, "epsilon"),
    ],
)
def test_a_request_past_a_limit_names_it(hosted, change, words):
    body = json.dumps({"agreed_schema": SCHEMA.model_dump()} | change)
    status, detail = refusal(hosted.call(hosted.token, "POST", "/v1/runs", content=body))
    assert (status, words in detail) == (422, True)


def test_a_full_consortium_admits_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(enrolment, "MAX_BANKS", 1)
    with Hosted(tmp_path) as hosted:
        hosted.join("north")
        with pytest.raises(Conflict, match="1 banks, which is the limit"):
            hosted.remote.invite("south")


def test_a_flood_slows_only_its_own_sender(tmp_path):
    with Hosted(tmp_path, settings="[limits]\ncalls_per_second = 0.01\nstranger_calls_per_second = 0.01") as hosted:
        other = hosted.remote.add_staff("auditor", "auditor").token
        assert [hosted.call(f"fv_{n}", "GET", "/v1/me").status_code for n in range(3)] == [401, 429, 429]
        flooding = hosted.call(hosted.token, "GET", "/v1/me")
        assert refusal(flooding) == (429, "'operator' is past the limit of 0.01 calls a second; slow down")
        assert flooding.headers["Retry-After"] == "1"
        assert hosted.call(other, "GET", "/v1/me").status_code == 200
        assert hosted.call(None, "GET", "/readyz").status_code == 200


def test_a_caller_at_the_limit_is_never_refused_and_refusals_cost_nothing(monkeypatch):
    class Clock:
        now = 0.0
        monotonic = staticmethod(lambda: Clock.now)

    monkeypatch.setattr(limits, "time", Clock)
    pace = Pace(4)
    for _ in range(40):
        pace.spend("bank")
    for _ in range(100):
        with pytest.raises(TooFrequent):
            pace.spend("bank")
        Clock.now += 0.25
        pace.spend("bank")
