"""What the tests of the pages share."""

import shutil

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
MARKUP = '<img src=x onerror="window.hacked=1"><!--<script>'
HOSTILE_QUERY = f"earthquake </script></title>{MARKUP}"
HOSTILE_ID = '"><b id=planted>'

PHONE = {"width": 390, "height": 844}

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")


def assert_inert(page):
    assert page.locator("img, #planted").count() == 0
    assert page.evaluate("window.hacked") is None


def assert_fits_the_screen(page):
    """Nothing lies past the right edge, and a hit's text has room for several words a line."""
    overflowing = """[...document.querySelectorAll("main *")]
        .filter((node) => node.getBoundingClientRect().right > innerWidth)
        .map((node) => node.outerHTML.slice(0, 80))"""
    assert page.evaluate(overflowing) == []
    texts = page.locator(".hit > span:first-of-type").all()
    assert min(text.bounding_box()["width"] for text in texts) > 150
