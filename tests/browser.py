"""A real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
with_browser = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the path")


@contextmanager
def open_page(url):
    """The page may reach nothing but its own server."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        page = browser.new_page()
        page.goto(url)
        yield page


@contextmanager
def open_offline(path):
    """Fails if the page logs anything, opens a dialog or asks for anything but itself."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        events = []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, events.append)
        page.on("request", lambda request: request.url.startswith((path.as_uri(), "data:")) or events.append(request))
        page.goto(path.as_uri())
        yield page
        assert events == []
