"""The console in a real browser, from the page to the cluster."""

import base64
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from benchmarks.serving import serving
from tests.proxy.talk import Exchange, call, match
from tests.proxy.tapping import tapping
from tests.reporting.browsing import (
    MARKUP,
    PHONE,
    assert_fits_the_screen,
    assert_inert,
    needs_chromium,
)

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def tap(upstream, config):
    with tapping(upstream, config) as both:
        yield both


@pytest.fixture
def proxy(tapped):
    return tapped


@pytest.fixture
def console(page, proxy):
    page.goto(proxy.admin)
    return page


@pytest.fixture
def search(proxy, index):
    return lambda body: call(proxy.url, "POST", f"/{index}/_search", body)


@pytest.fixture(scope="module")
def shadow(upstream, sample_index, sample_state):
    config = f"live.shadow = true\n[index.{sample_index}]\ndeadline_ms = 30000"
    with serving(upstream, config=config, state=sample_state) as proxy:
        yield proxy


def ask(page, text):
    expect(page.locator("#index")).not_to_have_value("")
    page.get_by_label("Query").fill(text if isinstance(text, str) else json.dumps(text))
    page.get_by_label("Query").press("Enter")


def after(page):
    return page.locator(".rankings ol").last.locator(".hit")


def test_it_says_what_was_wrong_and_what_was_done(browser, proxy):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(proxy.admin)
        ask(page, "earthqauke")
        expect(page.locator(".summary")).to_have_text(
            "As typed, this query finds nothing. "
            "The proxy searched for “earthquake”, which finds 1 hit."
        )
        expect(page.locator(".verdict")).to_contain_text("spelling")
        expect(page.locator(".verdict")).not_to_contain_text("few hits")
        expect(page.locator(".hit")).to_contain_text(["No hits", "earthquake safety rules"])


def test_it_says_what_is_wrong_with_a_search(console):
    ask(console, {"query": {"mach": {}}})
    expect(console.locator("#result")).to_contain_text("unknown query [mach]")


def test_a_request_from_kibana_runs_as_it_is(console, index):
    ask(console, f"GET /{index}/_search?size=3\n{json.dumps(match('coffee'), indent=2)}")
    expect(after(console)).to_have_count(3)
    expect(console.locator(".rankings h3").last).to_contain_text("12 hits")


def test_a_later_page_keeps_its_ranks_and_a_count_shows_its_total(console):
    ask(console, match("coffee", **{"from": 10}))
    expect(after(console).locator("b")).to_have_text(["11", "12"])
    ask(console, match("coffee", size=0))
    expect(after(console)).to_have_text(["This search lists no hits"])
    expect(console.locator(".rankings h3").first).to_contain_text("12 hits")


def test_a_recent_query_runs_with_its_operator_and_filter(console, search):
    text = {"match": {"text": {"query": "cofee beans", "operator": "and"}}}
    reply = search({"query": {"bool": {"must": text, "filter": {"range": {"n": {"lt": 2}}}}}})
    console.locator("#recent button", has_text="cofee beans").click()
    expect(console.locator(".summary")).to_contain_text("finds nothing")
    expect(after(console)).to_have_count(len(reply.ids))
    assert len(reply.ids) == 2


def test_the_address_holds_the_search(console):
    ask(console, "earthqauke")
    expect(after(console)).to_contain_text(["earthquake"])
    ask(console, "coffee")
    expect(after(console)).to_have_count(10)
    console.reload()
    expect(after(console)).to_have_count(10)
    console.go_back()
    expect(after(console)).to_have_count(1)
    expect(console.get_by_label("Query")).to_have_value("earthqauke")


def test_figures_move_under_the_pointer_and_a_row_keeps_its_focus(console, search):
    search(match("xqfirst"))
    row = console.locator("#recent button", has_text="xqfirst")
    row.focus()
    row.hover()
    counted = console.locator("header p").inner_text()
    search(match("xqsecond"))
    expect(console.locator("header p")).not_to_have_text(counted)
    expect(console.locator("#recent")).not_to_contain_text("xqsecond")
    console.mouse.move(0, 0)
    expect(console.locator("#recent")).to_contain_text("xqsecond")
    expect(row).to_be_focused()


def test_markup_in_a_live_query_and_in_a_document_stays_text(console, search):
    text = f"earthqauke <b id=planted>{MARKUP}"
    search(match(text))
    console.locator("#recent button", has_text=text).click()
    expect(after(console)).to_contain_text([MARKUP])
    console.reload()
    expect(console.locator(".summary")).to_contain_text("<b id=planted>")
    assert_inert(console)


def test_it_fits_a_phone(console):
    console.set_viewport_size(PHONE)
    ask(console, "cofee")
    console.get_by_text("Notes and predictors").click()
    assert_fits_the_screen(console)


def test_a_cluster_that_is_down_is_named_and_comes_back(console, node):
    node.behave = Exchange.hang_up
    ask(console, "coffee")
    expect(console.locator("#result")).to_contain_text("The cluster is not answering")
    node.reset()
    ask(console, "coffee")
    expect(after(console)).to_have_count(10)


def test_a_proxy_that_is_down_is_named(console):
    console.route("**/explain", lambda route: route.abort())
    ask(console, "coffee")
    expect(console.locator("#result")).to_contain_text("The proxy is not answering")


@pytest.mark.parametrize(("password", "shown"), [("right", "earthquake"), ("wrong", "password")])
def test_after_a_401_the_browser_gives_its_credentials(browser, proxy, node, password, shown):
    def guarded(exchange):
        if exchange.headers["Authorization"] == f"Basic {base64.b64encode(b'ann:right').decode()}":
            return exchange.forward()
        return exchange.read(), exchange.reply(401)

    node.behave = guarded
    with browser.new_context(http_credentials={"username": "ann", "password": password}) as context:
        page = context.new_page()
        page.goto(proxy.admin)
        ask(page, "earthqauke")
        expect(page.locator("#result")).to_contain_text(shown)


def test_in_shadow_mode_it_shows_what_would_happen(page, shadow, sample_index):
    assert call(shadow.url, "POST", f"/{sample_index}/_search", match("earthqauke")).ids == []
    page.goto(shadow.admin)
    expect(page.locator("#notices")).to_contain_text("Shadow mode")
    expect(page.locator("#empty .share")).to_have_text(["shadow, as typed1 · 100.0%"])
    page.locator("#recent button", has_text="earthqauke").click()
    expect(page.locator(".rankings h3").last).to_contain_text("if shadow mode were off")
    expect(after(page).first).to_contain_text("arthquake")


def test_a_click_follows_a_sense_within_the_same_search(page, shadow):
    page.goto(shadow.admin)
    page.get_by_label("Offer senses").check()
    ask(page, match("jaguar", size=11))
    expect(page.locator(".summary")).to_contain_text("can mean several things")
    chip = page.locator(".choices button").first
    label = chip.evaluate("chip => chip.firstChild.textContent")
    chip.click()
    expect(page.locator(".summary")).not_to_contain_text("can mean several things")
    body = json.loads(page.get_by_label("Query").input_value().partition("\n")[2])
    assert body["size"] == 11
    followed = set(body["query"]["match"]["text"].split())
    assert followed == set(label.lower().split()) > {"jaguar"}


@pytest.fixture
def other_site(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_page_cannot_read_drive_or_frame_the_console(browser, proxy, other_site):
    with browser.new_context() as context:
        page, statuses = context.new_page(), []
        network = context.new_cdp_session(page)
        network.send("Network.enable")
        page.goto(other_site)
        network.on("Network.responseReceivedExtraInfo", lambda seen: statuses.append(seen))
        outcomes = page.evaluate(
            """async (admin) => {
                const frame = Object.assign(document.createElement("iframe"), { src: admin });
                await new Promise((loaded) => {
                    frame.onload = loaded;
                    document.body.append(frame);
                });
                const tries = await Promise.allSettled([
                    fetch(`${admin}/activity`),
                    fetch(`${admin}/explain`, { method: "POST", mode: "no-cors", body: "{}" }),
                ]);
                return tries.map((each) => each.status);
            }""",
            proxy.admin,
        )
        assert outcomes == ["rejected", "rejected"]
        assert page.frames[1].locator("#ask").count() == 0
    assert {seen["statusCode"] for seen in statuses} - {404} == {403}


def test_a_link_on_another_page_fills_the_form_and_runs_nothing(page, proxy, node, other_site):
    page.goto(other_site)
    page.set_content(f'<a href="{proxy.admin}/#text=coffee">link</a>')
    page.get_by_text("link").click()
    expect(page.get_by_label("Query")).to_have_value("coffee")
    assert page.locator("#result").get_attribute("aria-busy") == "false"
    assert node.seen == []
