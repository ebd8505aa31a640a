import itertools
from urllib.parse import urlsplit

import pytest

from browser import APPROVER, LAPTOP, PASSPHRASE, PATIENCE_MS, chromium, console_config
from console_api import Api
from rig import Rig, tool_call

HOOK = "before_tool_call"
TOKENS = {"bot": "bot-token-0123456789", "operator": "operator-token-0123456789"}

CONFIG = """
[broker]
event_timeout = 60

[store]
timeout = 30

[approvers.bot]
token_file = "bot.token"
groups = ["finance"]

[admins.operator]
token_file = "operator.token"

[plugins.policy]
script = "policy.py"
timeout = 60
"""
POLICY = """
@plugin.on("before_tool_call", priority=10, match=["refund"])
def cap(event):
    event.parameters["amount"] = 100

@plugin.guard("before_tool_call")
def judge(event):
    if event.tool_name == "ls":
        event.add_label("looked")
    elif event.tool_name == "wipe":
        return block(event.parameters.get("why", "no wiping"), rule="no-wipe")
    elif event.tool_name == "hire":
        return [ask("cost", rule="cost", approvers=["finance"]), ask("rota", approvers=["oncall"])]
    elif event.tool_name == "pay":
        return ask("money leaves", rule="payment", approvers=["finance"])
    else:
        return ask(event.parameters.get("why", "this needs a look"), rule="look")
"""

_numbers = itertools.count()


class Console:
    """A broker with a console. Tests act here as its agents, and as a second approver."""

    def __init__(self, rig):
        self.rig = rig
        self.url, tables = console_config()
        for name, token in TOKENS.items():
            rig.write(f"{name}.token", token).chmod(0o600)
        rig.plugin("policy", POLICY)
        self.broker = rig.serve(CONFIG + tables)
        self.gate = rig.client()
        self.conversation = "none"
        self.sessions = {}

    def emit(self, tool="exec", **parameters):
        return self.gate.emit(HOOK, tool_call(tool, self.conversation, **parameters), wait=0)

    def read(self, path):
        return self.signed_in("bot").read(path)

    def signed_in(self, who):
        if who not in self.sessions:
            person = {"name": APPROVER, "passphrase": PASSPHRASE}
            credential = {"token": TOKENS[who]} if who in TOKENS else person
            self.sessions[who] = Api(urlsplit(self.url).port).log_in(**credential)
        return self.sessions[who]

    def deny(self, *ids):
        """Denies these requests, or else all."""
        for approval in self.read("approvals")["approvals"]:
            if approval["id"] in ids or not ids:
                named = {"id": approval["id"], "digest": approval["digest"]}
                answer = self.signed_in("bot").post("/api/answer", {**named, "choice": "deny"})
                assert answer.status == 200, answer.body


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_console(browser):
    rig = Rig()
    try:
        yield Console(rig)
    finally:
        rig.close()


@pytest.fixture
def console(shared_console):
    """Its Inbox is empty, and its calls are in a new conversation."""
    shared_console.conversation = f"talk-{next(_numbers)}"
    yield shared_console
    shared_console.deny()


@pytest.fixture(scope="package")
def shared_page(browser):
    page = browser.new_page()
    page.set_default_timeout(PATIENCE_MS)
    return page


@pytest.fixture
def page(shared_page, shared_console):
    """A test fails if the page throws, or breaks the content security policy."""
    shared_page.set_viewport_size(LAPTOP)
    shared_page.emulate_media(color_scheme="light")
    faults = []

    def listen(message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    def record(error):
        faults.append(error.stack)

    shared_page.on("console", listen)
    shared_page.on("pageerror", record)
    yield shared_page
    shared_page.remove_listener("console", listen)
    shared_page.remove_listener("pageerror", record)
    shared_page.unroute_all(behavior="ignoreErrors")
    shared_page.mouse.move(0, 0)
    # Loading the page is most of a test's time, so it stays, on a screen that shows nothing.
    if shared_page.locator(".shell").count() and shared_page.url.startswith(shared_console.url):
        shared_page.goto(f"{shared_console.url}/#/nowhere")
        shared_page.get_by_text("There is no such page").wait_for()
    else:
        shared_page.goto("about:blank")
    assert not faults


@pytest.fixture
def visit(page, console):
    """Opens a screen, already signed in."""

    def visit(screen, who=APPROVER):
        session = console.signed_in(who).session
        is_here = page.url.startswith(console.url)
        if not is_here or page.evaluate("sessionStorage.getItem('hookgate-session')") != session:
            page.goto(f"{console.url}/icon.svg")
            page.evaluate("value => sessionStorage.setItem('hookgate-session', value)", session)
        page.goto(f"{console.url}/#/{screen}")
        page.get_by_text("Live", exact=True).wait_for()

    return visit
