"""Signing in and out, a broker that goes away, and the demo."""

import re
import signal
from urllib.parse import urlsplit

import psutil

from browser import APPROVER, PATIENCE_MS, expect, press, sign_in
from console_api import Api
from rig import HOOKGATE, is_gone, wait_until


def test_a_link_survives_signing_in_and_a_comment_survives_a_restart(page, console):
    asked = console.emit(command="deploy")
    page.goto(f"{console.url}/icon.svg")
    page.evaluate("sessionStorage.clear()")
    page.goto(f"{console.url}/#/inbox/{asked.approval_id}")
    sign_in(page, passphrase="not the right one")
    expect(page.get_by_role("alert")).to_contain_text("passphrase")
    sign_in(page)
    page.get_by_label("Comment").fill("not on a Friday")

    console.broker.terminate()
    console.broker.wait()
    try:
        expect(page.get_by_text("This page may be out of date")).to_be_visible()
        press(page, "deny")
        expect(page.get_by_text("Your answer may not have arrived")).to_be_visible()
    finally:
        console.broker = console.rig.serve()
        console.gate = console.rig.client()
        console.sessions.clear()
    expect(page.get_by_text("Sign in again")).to_be_visible()
    sign_in(page)
    expect(page.get_by_label("Comment")).to_have_value("not on a Friday")
    assert page.context.cookies() == []

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_tabs_share_a_login_and_nothing_saved_can_answer(browser, console):
    link = f"{console.url}/#/inbox/{console.emit(command='deploy').approval_id}"
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        first = context.new_page()
        first.goto(console.url)
        sign_in(first)
        first.get_by_text("Live", exact=True).wait_for()
        second = context.new_page()
        second.goto(link)
        expect(second.get_by_role("button", name="Approve once")).to_be_enabled()

        # A browser writes its storage to disk, where an agent could read it.
        saved = second.evaluate("Object.values({...sessionStorage, ...localStorage})")
        form = {"id": "x", "digest": "x", "choice": "approve"}
        port = urlsplit(console.url).port
        assert [Api(port, each).post("/api/answer", form).status for each in saved] == [401]

        first.close()
        second.reload()
        expect(second.get_by_role("region", name="The call")).to_contain_text("deploy")
        second.get_by_role("button", name="Sign in to answer").click()
        sign_in(second)
        press(second, "approve")
        expect(second.get_by_role("status")).to_contain_text("approved once")


def test_the_demo_opens_a_request_to_answer_and_leaves_nothing_behind(page, rig):
    (rig.dir / "tmp").mkdir()
    opener = rig.write("open", '#!/bin/sh\necho "opened $1"\n')
    opener.chmod(0o755)
    env = {"TMPDIR": str(rig.dir / "tmp"), "BROWSER": str(opener)}
    demo = rig.start(*HOOKGATE, "demo", "--console", env=env)
    try:
        demo.wait_for("opened http")
        page.goto(re.search(r"opened (\S+)", demo.log)[1])
        page.locator(".request", has_text="git push --force").click()
        expect(page.get_by_role("region", name="The call")).to_contain_text("git push --force")
        assert "token" not in page.url
        press(page, "approve")
        demo.wait_for(f"codex is told: approved by {APPROVER}")
        children = psutil.Process(demo.pid).children(recursive=True)
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait()
    assert demo.returncode == 0, demo.log
    wait_until(lambda: all(is_gone(child.pid) for child in children))
    left = {path.name for path in rig.dir.rglob("*")}
    assert left == {"tmp", "open", demo.log_path.name}
