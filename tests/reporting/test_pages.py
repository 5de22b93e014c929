"""The evaluation's and the replay's reports, in a real browser."""

import pytest
from playwright.sync_api import expect

from qd_middleware.reporting.spreadsheet import write_csv
from tests.reporting.browsing import (
    HOSTILE_ID,
    HOSTILE_QUERY,
    MARKUP,
    PHONE,
    assert_fits_the_screen,
    assert_inert,
    needs_chromium,
)

pytestmark = needs_chromium

LONG_QUERY = (
    "what can a person do at home when they have trouble falling asleep at night after drinking "
    "coffee and working late with a bright light"
)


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


def test_the_report_fits_a_phone(page, report):
    page.set_viewport_size(PHONE)
    page.goto(report)
    page.locator(".row", has_text="coffee").click()
    assert_fits_the_screen(page)


@pytest.fixture(scope="module")
def replayed(qd, upstream, sample_index, sample_state, tmp_path_factory):
    path = tmp_path_factory.mktemp("replayed") / "report.html"
    options = ("--index", sample_index, "--upstream", upstream, "--state", sample_state)
    log = f"{LONG_QUERY}\nzzzzqq\n"
    qd("replay", "/dev/stdin", *options, "--mode", "always", "--html", path, input=log, check=True)
    return path.as_uri()


def test_a_replay_cuts_a_long_query_visibly_and_opens_it_whole(page, replayed):
    page.goto(replayed)
    row = page.locator(".row", has_text=LONG_QUERY[:50])
    expect(row).to_contain_text("…")
    row.click()
    expect(page.locator(".detail p")).to_have_text(LONG_QUERY)


def test_a_replay_marks_the_hits_that_fell_out_and_fits_a_phone(page, replayed):
    page.set_viewport_size(PHONE)
    page.goto(replayed)
    page.locator(".row", has_text=LONG_QUERY[:50]).click()
    out, new = (page.locator(".hit .chip", has_text=mark).count() for mark in ("out", "new"))
    assert out == new > 0
    assert_fits_the_screen(page)
