"""Drives the console in a real browser: Playwright, on the Chromium that is installed."""

import contextlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from hookgate_broker.config.passphrases import hash_passphrase
from rig import free_port, missing

APPROVER = "oncall"
PASSPHRASE = "correct horse battery"
PATIENCE_MS = 60_000
LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
BUTTONS = {"approve": "Approve once", "grant": "Approve for this conversation", "deny": "Deny"}

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def console_config():
    """Returns the console's address, and a config's tables for it and for APPROVER."""
    listen = f"127.0.0.1:{free_port()}"
    tables = (
        f'\n[console]\nlisten = "{listen}"\n'
        f'\n[approvers.{APPROVER}]\npassphrase_hash = "{hash_passphrase(PASSPHRASE)}"\n'
    )
    return f"http://{listen}", tables


def require_browser():
    """Skips the test unless a browser can be driven. Returns Chromium's path."""
    try:
        import playwright  # noqa: F401
    except ImportError:
        missing("Playwright is not installed")
    names = os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"
    found = (shutil.which(name) for name in names if name)
    return next(filter(None, found), None) or missing("Chromium is not on PATH, or in $CHROMIUM")


@contextlib.contextmanager
def chromium():
    """While it is open, its thread cannot run an event loop of its own."""
    path = require_browser()
    from playwright import sync_api

    sync_api.expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_OFFLINE)
        with contextlib.closing(browser):
            yield browser


def expect(subject):
    """Playwright's own, imported late so that a test can skip where Playwright is absent."""
    from playwright import sync_api

    return sync_api.expect(subject)


def sign_in(page, name=APPROVER, passphrase=PASSPHRASE):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Passphrase").fill(passphrase)
    page.get_by_role("button", name="Sign in").click()


def press(page, choice):
    """Presses the card's button for "approve", "grant" or "deny"."""
    page.get_by_role("button", name=BUTTONS[choice], exact=True).click()


def answer(url, choice, showing="", comment=""):
    """Signs in, waits for an open request whose row has the text `showing`, and answers it.

    Returns the text of the card as it stood before the answer.
    """
    require_browser()
    with ThreadPoolExecutor(1) as thread:  # The caller may have an event loop.
        return thread.submit(_answer, url, choice, showing, comment).result()


def _answer(url, choice, showing, comment):
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)  # Here no card opens until it is chosen.
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        sign_in(page)
        page.locator(".request:not(.ended)", has_text=showing).first.click()
        page.get_by_label("Comment").fill(comment)
        shown = page.get_by_role("article").inner_text()
        with page.expect_response("**/api/answer") as sent:
            press(page, choice)
        assert sent.value.ok, sent.value.text()
        return shown
