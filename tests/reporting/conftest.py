import pytest
from playwright.sync_api import expect, sync_playwright

from tests.proxy.tapping import node, tapped  # noqa: F401
from tests.reporting.browsing import CHROMIUM, HOSTILE_ID, MARKUP

expect.set_options(timeout=30_000)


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
    docs = {str(n): {"text": f"coffee beans, roast number {n}", "n": n} for n in range(12)}
    return make_index(docs | {HOSTILE_ID: {"text": f"earthquake safety rules {MARKUP}"}})


@pytest.fixture(scope="module")
def config(tmp_path_factory, index):
    path = tmp_path_factory.mktemp("browser") / "qd.toml"
    path.write_text(f'embedder.model = "none"\n[index.{index}]\ndeadline_ms = 30000')
    return path
