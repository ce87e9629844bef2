"""The dashboard over HTTP: who gets in, who sees what, and who may press which button."""

import re

import numpy as np
import pytest

from coordinator.access.standing import revoke
from coordinator.audit.verify import verify_database
from coordinator.dashboard import session
from coordinator.dashboard.drivers import drivers_of
from coordinator.dashboard.plots import Axis
from coordinator.dashboard.routes import router
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Level, Ramp, Slope
from shared.models.file import ModelFile
from shared.models.linear import LinearModel
from shared.schema import Column, Schema
from tests.coordinator.audit.eventful import HOLDING, hold, review, write
from tests.coordinator.audit.serving import serving
from tests.coordinator.dashboard.conftest import Site

OPEN_TO_ALL = {"/", "/dashboard/", "/dashboard/login", "/dashboard/static/{name}"}


def crawl(site):
    """Every page that links lead to, but of the audit trail only the first of each selection."""
    pages, waiting = {}, ["/dashboard"]
    while waiting:
        if (address := waiting.pop()) not in pages:
            response = site.client.get(address)
            assert response.status_code == 200, address
            assert "default-src 'none'" in response.headers["content-security-policy"]
            pages[address] = response.text
            links = re.findall(r'(?:href|src)="([^"]+)"', response.text) if "<html" in response.text else []
            assert all(link.startswith("/dashboard") for link in links)
            waiting += [
                link.replace("&amp;", "&") for link in links if not re.search(r"after=|(run|bank)=.*format", link)
            ]
    return pages


def test_a_stranger_is_sent_to_sign_in_from_every_address(site):
    run = site.group.submit()
    guarded = [route for route in router.routes if route.path not in OPEN_TO_ALL]
    assert len(guarded) > 10
    for cookie in ("", "fedvigil_session=nonsense", f"fedvigil_session={site.group.tokens['operator']}"):
        for route in guarded:
            address = route.path.format(run=run, number=1, table="events")
            response = site.client.request(*route.methods, address, headers={"cookie": cookie})
            assert (response.status_code, response.headers["location"]) == (303, "/dashboard/login"), address
    refused = site.client.post("/dashboard/login", data={"token": "fv_wrong"})
    assert (refused.status_code, refused.cookies) == (401, {})


def test_the_cookie_is_not_the_token_and_is_kept_from_scripts_and_plain_http(site):
    cookie = site.sign_in("auditor").headers["set-cookie"]
    assert site.group.tokens["auditor"] not in cookie
    assert {"HttpOnly", "SameSite=strict", "Path=/dashboard"} <= set(cookie.split("; "))
    assert site.client.get("/v1/runs", headers={"cookie": cookie.split(";")[0]}).status_code == 401
    form = {"token": site.group.tokens["auditor"]}
    assert "Secure" in site.client.post("/dashboard/login", data=form, headers={"host": "a.test"}).headers["set-cookie"]


@pytest.mark.parametrize("ending", ["signing out", "revocation", "time"])
def test_a_session_ends(site, ending, monkeypatch):
    site.sign_in("auditor")
    assert site.get().status_code == 200
    if ending == "signing out":
        site.post("/logout")
    elif ending == "revocation":
        write(site.group, revoke, "operator", "auditor", "moved on")
    else:
        monkeypatch.setattr(session, "SESSION_SECONDS", -1)
    assert site.get().headers["location"] == "/dashboard/login"


def test_a_form_from_elsewhere_changes_nothing(site):
    cancel = f"/runs/{site.group.submit()}/cancel"
    site.sign_in("operator")
    assert site.post(cancel, form_key="é").status_code == 403
    assert site.post(cancel, {"sec-fetch-site": "same-site"}).status_code == 403
    assert site.post("/login", {"sec-fetch-site": "cross-site"}, token=site.group.tokens["auditor"]).status_code == 403
    assert site.group.view().state == "running"


def test_each_button_is_shown_to_and_works_for_its_roles_only(site):
    group = site.group
    group.submit()
    group.finish()
    earlier = f"/runs/{group.run}/versions/1"
    run = f"/runs/{group.submit(**HOLDING)}"
    decision = f"{run}/versions/{hold(group)}/review"
    buttons = {f"{earlier}/promote": earlier, decision: "/reviews", f"{run}/cancel": run}
    # In this order each button is pressed once, by the first who may.
    for name, allowed in [("bank-0", []), ("auditor", []), ("reviewer", [decision]), ("operator", [*buttons][::2])]:
        site.sign_in(name)
        for action, page in buttons.items():
            if (name, action) != ("operator", decision):
                assert (action in site.get(page).text) == (action in allowed), (name, action)
                form = {"reason": "seen"} | ({"verdict": "approve"} if action == decision else {})
                assert site.post(action, **form).status_code == (303 if action in allowed else 403), (name, action)
    assert [event.actor for event in group.events("review.decided")] == ["reviewer"]
    assert group.view().state == "cancelled"
    assert "Version 1" in site.get().text
    assert verify_database(group.location).faults == []


def test_every_link_leads_to_a_page_and_a_member_finds_no_rivals_figures(lived):
    with serving(lived.database) as client:
        runs, site = lived.runs, Site(lived, client)
        site.sign_in("auditor")
        pages = crawl(site)
        assert "Privacy is off" in pages[f"/dashboard/runs/{runs['cancelled_run']}"]
        assert "excluded by operator" in pages[f"/dashboard/runs/{runs['reviewed_run']}"]
        assert "NaN or infinity" in pages[f"/dashboard/runs/{runs['troubled_run']}"]
        assert "If all peers colluded" in pages[f"/dashboard/runs/{runs['masked_run']}/versions/1"]

        site.sign_in("bank-1")
        pages = crawl(site)
        assert "bank-1" in pages[f"/dashboard/runs/{runs['troubled_run']}"]
        # Why a run failed names the banks that held it up, with no figure of theirs.
        del pages[f"/dashboard/runs/{runs['failed_run']}"]
        assert [address for address, text in pages.items() if re.search("bank-[0234]", text)] == []
        rejected = f"/runs/{runs['rejected_run']}/versions/1"
        assert {site.get(path).status_code for path in ("/reviews", rejected, f"{rejected}/model.json")} == {403}


@pytest.mark.parametrize("model", ["trees", "mlp"])
def test_the_other_kinds_of_model_verify_and_are_drawn(site, model):
    group = site.group
    group.submit(model=model, epsilon=8, rounds=2)
    while group.finish().state == "held":
        review(group, "approve")
    assert verify_database(group.location).faults == []
    site.sign_in("auditor")
    for page in (f"/runs/{group.run}", f"/runs/{group.run}/versions/{group.view().published_version}"):
        text = site.get(page).text
        assert "Shape curve of amount" in text
        assert f"{group.view().evaluation.overall.average_precision.value:.3f}" in text
        assert not re.search(r"\b(nan|inf|None)\b", text)


def test_a_run_with_several_evaluations_plots_each_of_them(site):
    site.group.submit(model="logistic", privacy=False, rounds=3, evaluation={"every": 1, "early_stopping": True})
    site.group.finish()
    site.sign_in("auditor")
    plotted = re.findall(r"<title>Round (\d+): Average precision", site.get(f"/runs/{site.group.run}").text)
    assert plotted == [str(it.number) for it in site.group.rounds() if it.evaluation]
    assert len(plotted) >= 3


def test_bad_input_gets_a_page_that_says_what_is_wrong(site):
    site.sign_in("operator")
    for response, status, words in [
        (site.get("/runs/" + "0" * 16), 404, "there is no run"),
        (site.get("/runs/nonsense"), 422, "run"),
        (site.get("/audit", since="yesterday"), 422, "since"),
        (site.get("/audit/contributions", version=1), 422, "needs a run"),
        (site.post(f"/runs/{site.group.submit()}/versions/1/promote", reason=" "), 422, "reason"),
    ]:
        assert response.status_code == status
        assert words in response.text.split('role="alert"')[1]


def test_shape_curves_are_the_models_own_scores():
    columns = (Column(name="amount"), Column(name="channel", kind="category", categories=("Web", "ATM")))
    terms = Slope(input=0, centre=5, spread=1), Ramp(input=0, start=0, width=20), Level(input=1, code=1)
    model = LinearModel(inputs=columns, encoder=Encoder(terms=terms), weights=(0.1, 4, -2), intercept=-3)
    file = ModelFile(
        run="0" * 16, version=1, privacy=None, agreed_schema=Schema(label="y", columns=columns), model=model
    )
    amount, channel = drivers_of(file.text()).shapes
    values, effects = np.array(amount.plot.series[0].points).T
    assert (values[0], values[-1]) == (0, 20)
    scores = model.margins(np.column_stack([[5, *values], np.full(len(values) + 1, np.nan)]))
    assert effects == pytest.approx(scores[1:] - scores[0])
    assert channel.levels == [("Web", -2), ("ATM", 0), ("(not listed)", 0)]


@pytest.mark.parametrize("values", [(0, 1), (0, 0), (-3.7, 0.2), (5e29, 5e29), (1e-30, 2e-30), (0, 12345678)])
def test_an_axis_holds_its_values_with_a_few_ticks(values):
    axis = Axis.over("", values)
    assert all(0 <= axis.share(value) <= 1 for value in values)
    assert 2 <= len(axis.ticks) <= 6
