"""The web console, in a real browser."""

import http.client
import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from support import hear, order, take, texts

MARKUP = '<img src=x onerror="document.title=1">\\'


@pytest.fixture
def url(broker, background, path):
    server = background("serve", "--console", "127.0.0.1:0", store=path)
    hear(server)
    return hear(server).split()[-1]


@pytest.fixture
def page(url):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(url.split("#")[0]) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert faults == []


def get(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.request(method, path, headers={"Authorization": f"Bearer {url.split('=')[1]}", **headers})
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_every_page_shows_names_and_bodies_as_text(broker, url, page):
    broker.create_service(MARKUP)
    with broker.transaction() as tx:
        tx.post(MARKUP, MARKUP)
        tx.send(tx.begin_dialog("Shop", MARKUP + "?"), MARKUP)
    page.goto(url)
    expect(page.locator("main")).to_contain_text("did you mean")
    page.get_by_role("link", name=MARKUP).click()
    for name in ["Messages", "Services", "Dialogs", "Transmission"]:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("nav [aria-current]")).to_have_text(name)
        expect(page.locator("main")).to_contain_text(MARKUP[:12])
        assert (page.locator("img").count(), page.title()) == (0, "dialogbroker")


def test_failed_messages_can_be_retried_and_discarded(broker, url, page):
    broker.alter_queue("Billing", max_attempts=1)
    for body in ["retry me", "discard me"]:
        order(broker, body)
        with broker.transaction() as tx:
            tx.receive("Billing")
            tx.rollback(reason=MARKUP)
    page.goto(url + "&show=Failed")
    for verb in ["retry", "discard"]:
        page.get_by_role("row").filter(has_text=f"{verb} me").get_by_role("button", name=verb).click()
        expect(page.locator("main")).not_to_contain_text(f"{verb} me")
    assert (texts(take(broker)), broker.check().messages) == (["retry me"], 0)


def test_listings_are_paged_and_take_no_lock(broker, url, page):
    order(broker, *(f"body {number}" for number in range(70)))
    with broker.transaction() as tx:
        tx.receive("Billing")
        page.goto(url + "&show=Messages&queue=Billing")
        expect(page.locator("tbody tr")).to_have_count(50)
        page.get_by_role("button", name="Next").click()
        expect(page.locator("tbody tr")).to_have_count(20)


def test_a_request_needs_the_token_and_must_not_come_from_another_site(url):
    assert get(url, "/api/status")[0] == 200
    for path in ["/api/status", "/metrics"]:
        assert get(url, path, Authorization="Bearer guess")[0] == 401
        assert get(url, path, Host="rebound.example")[0] == 403
        assert get(url, path, Origin="http://other.example")[0] == 403


def test_prometheus_reads_the_metrics_whatever_the_names(broker, url):
    broker.create_service(name := MARKUP + "\n}")
    broker.run(lambda tx: tx.post(name))
    families = {family.name: family.samples for family in text_string_to_metric_families(get(url, "/metrics")[1])}
    ready = {sample.labels["queue"]: sample.value for sample in families["dialogbroker_queue_ready_messages"]}
    assert ready == {name: 1, "Shop": 0, "Billing": 0}
