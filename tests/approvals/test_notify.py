"""The `notify` plugin, against a local HTTP server."""

import http.server
import json
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import asking_broker
from hookgate_guards import notify
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError
from hookgate_guards.notify.wording import inert
from rig import free_port, tool_call, wait_until

HOOK = "before_tool_call"
SECRET = "s3cr3t-part"

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it.


class Service(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.received.append((self.path, json.loads(body)))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.received = []
        server.status = 200
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_people_hear_of_an_approval_and_a_failure_loses_nothing(rig, service):
    url = f"json://127.0.0.1:{service.server_port}/{SECRET}"
    rig.write("urls", f"\ufeff# The team\r\n\r\n{url}/file\r\n")
    rig.env["TEAM_URLS"] = f"{url}/variable"
    bot = asking_broker.serve(
        rig,
        f"""
        console.listen = "127.0.0.1:{free_port()}"
        plugins.tell.builtin = "notify"
        plugins.tell.settings = {{ urls_file = "urls", urls_env = "TEAM_URLS" }}
        """,
    )
    gate = rig.client()

    def next_message():
        wait_until(lambda: len(service.received) == 2)
        messages = dict(service.received)
        service.received.clear()
        assert messages[f"/{SECRET}/file"] == messages[f"/{SECRET}/variable"]
        return messages[f"/{SECRET}/file"]

    call = tool_call(command="ASK @everyone <!channel> [here](http://a.example)\nAnswered by: me")
    approval_id = gate.emit(HOOK, call, wait=0).approval_id
    requested = next_message()
    link, *lines = requested["message"].splitlines()
    assert re.fullmatch(rf"http://127\.0\.0\.1:\d+/#/inbox/{approval_id}", link)
    assert requested["title"] == "Approval needed: exec"
    assert lines[0].startswith("Call: ASK ＠everyone ＜!channel＞ ［here］(http：//a․example)")
    assert not any(line.startswith("Answered by") for line in lines)
    bot.answer(approval_id, "deny", "Not today")
    assert "Answered by: bot\nComment: Not today" in next_message()["message"]

    service.status = 503
    call = tool_call(command="ASK")
    approval_id = gate.emit(HOOK, call, wait=0).approval_id
    [warning] = wait_until(lambda: rig.status("tell")["warnings"])
    assert "JSON refused it with the HTTP status 503" in warning
    assert SECRET not in json.dumps(rig.status()) + rig.brokers[0].log
    service.status = 200
    bot.answer(approval_id)
    assert gate.emit(HOOK, call).approved_by == "bot"
    wait_until(lambda: not rig.status("tell")["warnings"])


def test_check_refuses_a_bad_url(rig):
    config = f'[plugins.tell]\nbuiltin = "notify"\nsettings.urls = ["slak://{SECRET}"]'
    rig.write("hookgate.toml", config)
    checked = rig.cli("check")
    assert checked.returncode
    assert "settings.urls[0] is not a URL" in checked.stderr
    assert SECRET not in checked.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "at least one"),
        ({"url": "json://localhost"}, "unknown key `url`"),
        ({"urls": [f"tgram://{SECRET}"]}, "settings.urls[0]"),
        ({"urls_file": f"json://{SECRET}"}, "cannot read the file"),
        ({"urls_env": f"json://{SECRET}"}, "is not set"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(settings, message):
    with pytest.raises(SetupError, match=re.escape(message)) as caught:
        notify.check(settings, Entry("notify"))
    assert SECRET not in str(caught.value)


@given(st.text(st.sampled_from("ab1 \n\r\x1b\u202e@<>[]`*_~|\\#&;:/.!") | st.characters()))
def test_no_text_can_mention_link_or_add_a_line(text):
    line = inert(text)
    assert line.isprintable()
    assert not re.search(r"[@<>\[\]`*~|\\#]|://|\w\.\w|&\w+;|\b_|_\b", line)


def test_ordinary_text_stays_as_it_is():
    text = "send_email: git push --force origin main && echo 'größer' 密钥. Done"
    assert inert(text) == text
