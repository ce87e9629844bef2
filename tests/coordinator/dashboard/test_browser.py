"""The dashboard in headless Chromium, used as a person would use it."""

import base64
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from coordinator.access.principals import add_principal
from coordinator.runs.submission import submit_run
from coordinator.views import RunRequest
from shared.schema import Column
from shared.signing import Signer
from tests.consortium import SCHEMA
from tests.coordinator.audit.eventful import HOLDING, hold, write

QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
QUIET += "--disable-component-update --disable-sync --window-size=1360,1000"
MARKUP = """"'></title></svg><i id=injected>{{7*7}}&amp;"""


@pytest.fixture(scope="module")
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium will not start as root with its sandbox on
    for flag in QUIET.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


class Browser:
    def __init__(self, driver, site):
        self.driver, self.site = driver, site

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self):
        return self.driver.execute_script("return document.body?.innerText ?? ''")

    def sees(self, words):
        wait = WebDriverWait(self.driver, 60, 0.05, [StaleElementReferenceException])
        wait.until(lambda _: words in self.text(), f"the page never said {words!r}")

    def open(self, path):
        self.driver.get(self.site.address + path)

    def sign_in(self, name):
        self.open("")
        self.find("[name=token]").send_keys(self.site.group.tokens[name] + "\n")
        self.sees("Consortium")


@pytest.fixture
def browser(chromium, site):
    yield Browser(chromium, site)
    complaints = chromium.get_log("browser")  # script errors, missing files and whatever the policy blocked
    chromium.get("about:blank")
    assert complaints == []


def test_an_open_page_follows_a_run_to_its_printed_card(browser, site):
    group = site.group
    group.submit(epsilon=8)
    browser.sign_in("auditor")
    browser.sees("0 of 5")
    browser.open(f"/runs/{group.run}")
    browser.sees("offer: 0 of 5 banks have answered")
    group.step("bank-0", "bank-1")
    browser.sees("offer: 3 of 5 banks have answered")
    view = group.finish()
    browser.sees("finished")
    browser.sees(f"{view.evaluation.overall.average_precision.value:.3f}")
    assert len(browser.driver.find_elements(By.CSS_SELECTOR, ".heat td[class^=heat]")) == 5 * view.round
    assert browser.find("[aria-label^='Precision against'] polyline").size["width"] > 200
    assert browser.find("#epsilon .fill").size["width"] == pytest.approx(browser.find("#epsilon .track").size["width"])

    browser.driver.find_element(By.LINK_TEXT, "Model card").click()
    browser.sees(group.versions()[-1].file_hash)
    assert base64.b64decode(browser.driver.print_page()).startswith(b"%PDF")
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    shown = [browser.find(part).is_displayed() for part in ("nav", "[data-print]", ".signatures")]
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert shown == [False, False, True]


def test_a_reviewer_excludes_a_bank_and_then_approves(browser, site):
    group = site.group
    group.submit(**HOLDING)
    hold(group)
    browser.sign_in("reviewer")
    browser.driver.find_element(By.LINK_TEXT, "Open the review queue").click()
    browser.sees("should be negative")
    browser.find("textarea").send_keys("It pulls the wrong way")
    Select(browser.find("select")).select_by_value("bank-3")
    browser.find("[value=exclude]").click()
    browser.sees("No version waits")
    hold(group)
    browser.sees("version 2")
    browser.find("textarea").send_keys("The rule was wrong")
    browser.find("[value=approve]").click()
    browser.sees("No version waits")
    assert [(it.actor, it.bank, it.details) for it in group.events("review.decided")] == [
        ("reviewer", "bank-3", {"verdict": "exclude", "reason": "It pulls the wrong way"}),
        ("reviewer", None, {"verdict": "approve", "reason": "The rule was wrong"}),
    ]

    browser.open("/audit")
    browser.find("[name=kind]").send_keys("review.decided\n")
    WebDriverWait(browser.driver, 60, 0.05).until(lambda _: "kind=" in browser.driver.current_url)
    browser.sees("The rule was wrong")
    assert len(browser.driver.find_elements(By.CSS_SELECTOR, "#events tbody tr")) == 2


def test_names_that_people_typed_stay_text(browser, site):
    group = site.group
    feature = f"f{MARKUP}"
    schema = SCHEMA.model_copy(update={"columns": (Column(name=feature), *SCHEMA.columns[1:]), "label_meaning": MARKUP})
    for name in group.names:
        group.restart(name, schema)
    write(group, add_principal, "operator", MARKUP, "member", Signer().public_key)
    options = {"epsilon": 8, "rounds": 2, "review": {"rules": [{"feature": feature, "sign": "negative"}]}}
    group.run = write(group, submit_run, MARKUP, RunRequest(name=MARKUP, agreed_schema=schema, options=options))
    run = f"/runs/{group.run}"
    card = f"{run}/versions/{hold(group)}"
    browser.sign_in("operator")
    for path in ("", "/banks", "/reviews", run, card, "/audit"):
        browser.open(path)
        assert MARKUP in browser.text(), path
        assert not browser.driver.find_elements(By.ID, "injected"), path
    browser.open(run)
    assert browser.driver.title.startswith(MARKUP)
    browser.find("button.danger").click()
    browser.driver.switch_to.alert.accept()
    browser.sees("cancelled by operator")
