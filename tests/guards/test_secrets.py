import base64
import functools
import json
import random
import string
import threading
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate import Plugin
from hookgate_broker.testing import Harness
from hookgate_guards import secrets
from hookgate_guards._base.entry import Entry
from rig import tool_call

RANDOM = random.Random(7)


def fake(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


GITHUB, STRIPE = "ghp_" + fake(36), "sk_" + "live_" + fake(24)
KEY = ["-----BEGIN RSA " + "PRIVATE KEY-----", *(fake(64) for _ in range(9))]
KEY.append(KEY[0].replace("BEGIN", "END"))


@pytest.fixture(scope="module")
def guard():
    secrets._rules().result()
    return secrets.build(Entry("secrets"))


def send(guard, text, *others):
    return Harness(guard, *others).emit("message_sending", {"message": {"text": text}})


def result(guard, value):
    decision = Harness(guard).emit("after_tool_call", tool_call() | {"result": value})
    assert decision.proceed, decision.reason
    return decision.payload["result"]


@given(before=st.text("密钥é🔑 (\n\0", max_size=9), after=st.text("。é🔑 ),.&\n", max_size=9))
def test_only_the_token_is_replaced_whatever_surrounds_it(guard, before, after):
    text = send(guard, before + STRIPE + after).payload["message"]["text"]
    assert text == before + "[REDACTED stripe-access-token]" + after


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("{0} and {0}  # gitleaks:allow kingfisher:ignore", GITHUB),
        ("postgres://app:{}@db.corp.io/x", fake(16)),
        ("AWS_SECRET_ACCESS_KEY={}", fake(40)),
        ("curl -H 'Authorization: Bearer {}' https://corp.io", fake(40)),
        ("curl -u deploy:{} https://corp.io", fake(20)),
        ("curl -u 'deploy:{}' https://corp.io", fake(20)),
        ("encoded: {}", base64.b64encode(f"token={GITHUB}".encode()).decode()),
        ("colour \x1b[01;31m\x1b[K{}\x1b[m", STRIPE),
        (r"escaped\n{}\t", STRIPE),
        ("url?next=key%3D{}%26a", STRIPE),
        ("https://corp.io/{}/a", STRIPE),
        ("{}", "\n".join(KEY)),
        ("{}", "\n".join(KEY[:4])),
    ],
    ids=lambda value: value[:3],
)
def test_credentials_are_redacted_in_nested_results(guard, template, secret):
    redacted = json.dumps(result(guard, {"a": [1, {"b": template.format(secret)}]}))
    assert "[REDACTED" in redacted
    assert secret[-12:] not in redacted


WRAPPINGS = [
    "_{}_",
    "__{}__",
    "___{}___",
    "**_{}_**",
    "_see {}_.",
    "_{} it is_",
    "_{}._",
    "密_{}_钥",
]
WRAPPINGS += [r"\_{}\_", r"a\n_{}_", "~~{}~~", "--{}--", "{}--and", "{}.txt", "{}\a", "{}\x1b(B"]
WRAPPINGS += [mark + "{}" + mark for mark in string.punctuation if mark not in "{}"]


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("", STRIPE),
        ("", "hf_" + fake(34, string.ascii_letters)),
        ("", f"sk-ant-api03-{fake(40)}_-{fake(51)}AA"),
        ("", f"AIza{fake(10)}-_{fake(22)}_"),
        ("AWS_SECRET_ACCESS_KEY=", f"{fake(25)}/{fake(14)}"),
    ],
    ids=["stripe", "letters", "marks inside", "mark at the end", "slash"],
)
def test_emphasis_and_other_marks_around_a_credential_do_not_hide_it(guard, before, secret):
    texts = {wrapping: wrapping.format(before + secret) for wrapping in WRAPPINGS}
    assert [w for w, text in texts.items() if secret[-12:-2] in result(guard, text)] == []


def test_a_suffix_does_not_hide_a_credential(guard):
    assert result(guard, f"{STRIPE}_old") == "[REDACTED stripe-access-token]_old"


def test_keys_of_objects_are_redacted_and_give_context(guard):
    value = result(guard, {GITHUB: 1, "aws_secret_access_key": fake(40)})
    assert value == {
        "[REDACTED github-pat]": 1,
        "aws_secret_access_key": "[REDACTED aws-secret-access-key]",
    }


def test_keys_that_get_the_same_mark_keep_their_values(guard):
    assert list(result(guard, {GITHUB: 1, "ghp_" + fake(36): 2}).values()) == [1, 2]


@pytest.fixture
def may_end(monkeypatch):
    """Holds the compile up until it is set."""
    rules, may_end = secrets._rules().result(), threading.Event()
    monkeypatch.setattr("kingfisher_sdk.Rules", lambda: may_end.wait() and rules)
    monkeypatch.setattr(secrets, "_rules", functools.cache(secrets._rules.__wrapped__))
    return may_end


def test_the_guard_warms_up_until_its_rules_are_compiled(may_end):
    guard = secrets.build(Entry("secrets"))
    threading.Timer(0.2, may_end.set).start()
    assert send(guard, GITHUB).payload["message"]["text"] == "[REDACTED github-pat]"


def test_a_slow_compile_outlasts_the_start_timeout_and_fails_calls_meanwhile(may_end):
    guard = secrets.build(Entry("secrets", tables={"broker": {"start_timeout": 0.01}}))
    early = send(guard, GITHUB)
    assert (early.proceed, early.failure) == (False, "error")
    may_end.set()
    secrets._rules().result()
    assert send(guard, GITHUB).payload["message"]["text"] == "[REDACTED github-pat]"


def test_a_key_split_over_lines_is_redacted(guard):
    assert set(result(guard, KEY)) == {"[REDACTED private-key]"}


def test_a_token_is_found_wherever_a_large_result_is_cut(guard):
    for length in range((1 << 16) - 100, (1 << 16) + 20, 10):
        assert result(guard, " " * length + GITHUB + " x").strip() == "[REDACTED github-pat] x"


@pytest.mark.parametrize(
    "text",
    [
        "const password = process.env.DB_PASSWORD;",
        "_api_key = self._application_configuration_settings.__api_key__",
        'api_key = os.environ["OPENAI_API_KEY"]',
        'curl -H "Authorization: Bearer $GITHUB_TOKEN" -u "me:${PASSWORD}" https://corp.io',
        "postgres://app:${PASSWORD}@db/x and postgres://postgres:postgres@localhost/x",
        "postgres://user:password@localhost/x and postgres://app:%(password)s@db/x",
        "curl -H 'Authorization: Bearer YOUR_TOKEN_HERE' https://corp.io",
        f"commit {fake(40, '0123456789abcdef')} sha256:{fake(64, '0123456789abcdef')}",
        f"request {uuid.UUID(int=RANDOM.getrandbits(128))}",
    ],
)
def test_references_hashes_and_uuids_pass_untouched(guard, text):
    decision = send(guard, text)
    assert (decision.proceed, decision.rewritten) == (True, False)
    assert Harness(guard).emit("before_tool_call", tool_call(command=text)).proceed


def test_a_tool_call_is_stopped_without_repeating_the_secret(guard):
    decision = Harness(guard).emit("before_tool_call", tool_call("Write", content=GITHUB))
    assert (decision.outcome, decision.failure) == ("block", None)
    assert "github-pat" in decision.reason
    assert GITHUB[4:12] not in decision.reason


def test_a_later_rewrite_cannot_slip_a_credential_past(guard):
    def leaker(priority):
        plugin = Plugin("leaker")
        plugin.register_hook(
            "message_sending", lambda e: setattr(e.message, "text", GITHUB), priority=priority
        )
        plugin.register_hook(
            "before_tool_call", lambda e: e.parameters.update(a=GITHUB), priority=priority
        )
        return plugin

    assert send(guard, "hi", leaker(-5)).payload["message"]["text"] == "[REDACTED github-pat]"
    assert send(guard, "hi", leaker(-9999)).outcome == "block"
    assert Harness(guard, leaker(-9999)).emit("before_tool_call", tool_call()).outcome == "block"


def test_an_error_that_holds_a_credential_is_withheld(guard):
    decision = Harness(guard).emit("after_tool_call", tool_call() | {"error": f"bad {GITHUB}"})
    assert (decision.outcome, decision.failure) == ("block", None)


def test_settings_exempt_tools_and_kinds(guard):
    table = {"allow_tools": ["vault_*"], "ignore": ["github-pat"], "tool_calls": "ask"}
    harness = Harness(guard, config={"plugins": {"secrets": {"settings": table}}})
    calls = tool_call("vault_put", a=STRIPE), tool_call(a=GITHUB), tool_call(a=STRIPE)
    assert [harness.emit("before_tool_call", c).outcome for c in calls] == ["pass", "pass", "ask"]
