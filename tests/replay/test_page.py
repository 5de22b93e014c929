"""The replay's HTML report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '</script><img src=x onerror="window.hacked=1">'


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_a_query_opens_to_its_results_and_markup_stays_text(qd, upstream, make_index, tmp_path):
    index = make_index({"a": {"text": f"earthquake safety {MARKUP}"}})
    options = ("--index", index, "--upstream", upstream, "--html", tmp_path / "report.html")
    qd("replay", "/dev/stdin", *options, input=f"earthqauke\nsafety {MARKUP}\n", check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(bypass_csp=True)
        page.goto((tmp_path / "report.html").as_uri())
        explorer = page.locator("#explorer")
        explorer.get_by_text("earthqauke → earthquake").click()
        expect(explorer).to_contain_text("earthquake safety")
        expect(explorer).to_contain_text(MARKUP)
        assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
