"""Who may call what: every role against every call in the OpenAPI document."""

import re

import pytest

from tests.hosted import Hosted

STAFF = {"operator", "reviewer", "auditor"}
ANYONE = STAFF | {"member"}
EVERYBODY = ANYONE | {"invited", "revoked", "wrong token", "no token"}
TABLES = ("events", "contributions", "versions", "epsilon")

ALLOWED = {
    "GET /healthz": EVERYBODY,
    "GET /readyz": EVERYBODY,
    "GET /metrics": STAFF,
    "GET /v1/me": ANYONE,
    "POST /v1/me/token": STAFF,
    "GET /v1/staff": STAFF,
    "POST /v1/staff": {"operator"},
    "POST /v1/invitations": {"operator"},
    "POST /v1/revocations": {"operator"},
    "GET /v1/banks": ANYONE,
    "POST /v1/banks/suspend": {"operator"},
    "POST /v1/banks/reinstate": {"operator"},
    "POST /v1/bank/join": {"invited"},
    **{f"POST /v1/bank/{call}": {"member"} for call in ("hello", "poll", "key-shares", "releases", "rotate", "leave")},
    "GET /v1/runs": ANYONE,
    "POST /v1/runs": {"operator"},
    "GET /v1/runs/{run}": ANYONE,
    "GET /v1/runs/{run}/rounds": ANYONE,
    "POST /v1/runs/{run}/cancel": {"operator"},
    "GET /v1/model": ANYONE,
    "GET /v1/runs/{run}/model": ANYONE,
    "GET /v1/runs/{run}/versions/{number}": ANYONE,
    "POST /v1/runs/{run}/versions/{number}/promote": {"operator"},
    "GET /v1/reviews": STAFF,
    "POST /v1/runs/{run}/versions/{number}/review": {"operator", "reviewer"},
    **{f"GET /v1/audit/{table}": ANYONE for table in TABLES},
    "GET /v1/audit/{table}/export": ANYONE,
}


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("roles"), settings="limits.stranger_calls_per_second = 1000") as hosted:
        hosted.homes = [hosted.join(name) for name in ("north", "rival-east", "rival-west")]
        hosted.run = hosted.finish(hosted.start(), *hosted.homes).id
        yield hosted


def token_of(home):
    return home.membership.identity().credential.token


def test_the_table_lists_every_call(hosted):
    paths = hosted.call(None, "GET", "/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} == ALLOWED.keys()


@pytest.mark.parametrize("role", sorted(EVERYBODY))
def test_a_role_gets_through_to_exactly_its_own_calls(hosted, role):
    remote = hosted.remote
    token = {"wrong token": "fv_guess", "member": token_of(hosted.homes[0])}.get(role)
    if role in STAFF | {"revoked"}:
        token = remote.add_staff(f"the {role}", role if role in STAFF else "operator").token
    if role == "revoked":
        remote.revoke("the revoked", "left the firm")
    if role == "invited":
        token = remote.invite("newcomer").token

    for call, allowed in ALLOWED.items():
        method, path = call.format(run=hosted.run, number=1, table="events").split()
        response = hosted.call(token, method, path, content="{}" if method == "POST" else None)
        if role in allowed:
            assert response.status_code in ({200, 409, 422} if method == "POST" else {200}), (call, response.text)
        else:
            assert response.status_code == (403 if role in ANYONE and allowed != {"invited"} else 401), call
        if call == "POST /v1/me/token" and role in allowed:
            token = response.json()["token"]


def test_nothing_that_a_member_can_read_gives_a_rivals_figures(hosted):
    seen_by_staff = 0
    readable = [call[4:] for call, allowed in ALLOWED.items() if call.startswith("GET") and "member" in allowed]
    for path in {path.format(run=hosted.run, number=1, table=table) for path in readable for table in TABLES}:
        for query in ({}, {"bank": "rival-east"}) if "audit" in path else ({},):
            assert "rival" not in hosted.call(token_of(hosted.homes[0]), "GET", path, params=query).text, path
        seen_by_staff += "rival" in hosted.call(hosted.token, "GET", path).text
    assert seen_by_staff >= 8


def test_the_reference_page_describes_every_call_and_loads_nothing(hosted):
    page = hosted.call(None, "GET", "/docs").text
    assert all(f"<h3>{call}</h3>" in page for call in ALLOWED)
    assert not re.search(r"<script|<link|<img|src=|url\(|https?://", page)
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r'id="([^"]+)"', page))


def test_metrics_count_runs_and_calls_by_route_pattern(hosted):
    hosted.call(None, "GET", "/typed-by-a-stranger")
    metrics = hosted.call(hosted.token, "GET", "/metrics").text
    assert 'fedvigil_runs{state="finished"} 1.0' in metrics
    assert 'fedvigil_bank_online{bank="north"} 1.0' in metrics
    assert 'route="/v1/runs/{run}",status="200"' in metrics
    assert hosted.run not in metrics
    assert "stranger" not in metrics
