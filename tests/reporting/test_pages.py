"""The evaluation's and the replay's reports, and the console, in a real browser."""

import json
import shutil
import threading
import urllib.request
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.serving import serving
from qd_middleware.reporting.spreadsheet import write_csv

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
MARKUP = '<img src=x onerror="window.hacked=1"><!--<script>'
HOSTILE_QUERY = f"earthquake </script></title>{MARKUP}"
HOSTILE_ID = '"><b id=planted>'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def page(browser):
    """Without the page's policy, so that it is the escaping that is tested."""
    with browser.new_context(bypass_csp=True) as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def index(make_index):
    docs = {str(n): {"text": f"coffee beans, roast number {n}"} for n in range(12)}
    return make_index(docs | {HOSTILE_ID: {"text": f"earthquake safety rules {MARKUP}"}})


@pytest.fixture(scope="module")
def config(tmp_path_factory, index):
    path = tmp_path_factory.mktemp("browser") / "qd.toml"
    path.write_text(f'embedder.model = "none"\n[index.{index}]\ndeadline_ms = 30000')
    return path


@pytest.fixture(scope="module")
def proxy(upstream, config):
    with serving(upstream, config=config) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def report(qd, upstream, index, config):
    folder = config.parent
    judged = [[HOSTILE_QUERY, HOSTILE_ID, 1], ["earthqauke", HOSTILE_ID, 2], ["coffee", "3", 1]]
    write_csv(folder / "qrels.csv", ["query", "docid", "rating"], judged)
    qd(
        *("eval", "--qrels", folder / "qrels.csv", "--index", index, "--upstream", upstream),
        *("--config", config, "--html", folder / "report.html"),
        check=True,
    )
    return (folder / "report.html").as_uri()


def ask(page, text):
    expect(page.locator("#index")).not_to_have_value("")
    page.get_by_label("Query").fill(text)
    page.get_by_role("button", name="Compare").click()


def assert_inert(page):
    assert page.locator("img, #planted").count() == 0
    assert page.evaluate("window.hacked") is None


def test_the_report_needs_no_other_file_and_runs_under_its_policy(browser, report):
    with browser.new_context() as context:
        page, loaded, complaints = context.new_page(), [], []
        page.on("request", lambda request: loaded.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report)
        expect(page.locator(".row")).to_have_count(3)
        expect(page.locator("svg.plot")).to_have_count(3)
    assert (loaded, complaints) == ([report], [])


def test_a_bar_opens_its_query_side_by_side(page, report):
    page.goto(report)
    page.locator('rect[data-key="earthqauke"]').click()
    before, after = page.locator(".detail ol").all()
    expect(before).to_have_text("No hits")
    expect(after.locator(".relevant")).to_contain_text("earthquake safety rules")


def test_the_queries_can_be_sorted_and_filtered(page, report):
    page.goto(report)
    page.get_by_role("button", name="Change").click()
    expect(page.locator(".row").last).to_contain_text("+1.000")
    page.get_by_label("Filter").fill("COFFEE")
    expect(page.locator(".row")).to_have_count(1)


def test_markup_stays_text_in_the_report(page, report):
    page.goto(report)
    page.locator(".row", has_text=HOSTILE_QUERY).click()
    expect(page.locator(".detail .relevant").last).to_contain_text(MARKUP)
    assert_inert(page)


def test_a_replayed_query_opens_to_its_results_as_text(page, qd, upstream, make_index, tmp_path):
    markup = f"</script>{MARKUP}"
    index = make_index({"a": {"text": f"earthquake safety {markup}"}})
    options = ("--index", index, "--upstream", upstream, "--html", tmp_path / "report.html")
    qd("replay", "/dev/stdin", *options, input=f"earthqauke\nsafety {markup}\n", check=True)
    page.goto((tmp_path / "report.html").as_uri())
    explorer = page.locator("#explorer")
    explorer.get_by_text("earthqauke → earthquake").click()
    expect(explorer).to_contain_text("earthquake safety")
    expect(explorer).to_contain_text(markup)
    assert_inert(page)


def test_the_console_shows_before_and_after_with_the_reasons(browser, proxy):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(proxy.admin)
        ask(page, "earthqauke")
        expect(page.locator(".verdict")).to_contain_text("spelling")
        expect(page.locator(".notes")).to_contain_text("earthquake")
        expect(page.locator(".hit")).to_contain_text(["No hits", "earthquake safety rules"])


def test_the_console_says_what_is_wrong_with_a_search(page, proxy):
    page.goto(proxy.admin)
    ask(page, '{"query": {"mach": {}}}')
    expect(page.locator("#result")).to_contain_text("unknown query [mach]")


def test_live_queries_reach_the_console_as_text(page, proxy, index):
    page.goto(proxy.admin)
    text = "<b id=planted>xq"
    body = json.dumps({"query": {"match": {"text": text}}}).encode()
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{proxy.url}/{index}/_search", body, headers))
    expect(page.locator("#routes")).to_contain_text("1 · 100%")
    page.locator("#recent button", has_text=text).click()
    expect(page.locator(".verdict")).to_contain_text("very hard")
    assert_inert(page)


def test_a_documents_markup_stays_text_in_the_console(page, proxy):
    page.goto(proxy.admin)
    ask(page, "earthquake")
    expect(page.locator(".hit").last).to_contain_text(MARKUP)
    assert_inert(page)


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
