"""The `secrets` guard on a model's requests."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.test_secrets import GITHUB, STRIPE, fake
from hookgate import Plugin
from hookgate_broker.testing import Harness
from hookgate_guards import secrets
from hookgate_guards._base.entry import Entry
from hookgate_guards.secrets import marks
from hookgate_guards.secrets.requests import Requests
from hookgate_guards.secrets.scanner import Scanner

HOOK = "before_model_call"
LISTED = {"plugins": {"secrets": {"hooks": [HOOK]}}}


class CountingScanner(Scanner):
    scanned = 0

    def find(self, data, *arguments, **options):
        self.scanned += len(data)
        return super().find(data, *arguments, **options)


@pytest.fixture(scope="module")
def scanner():
    return CountingScanner(secrets._rules().result())


def emit(request, *others):
    secrets._rules().result()
    guard = secrets.build(Entry("secrets", tables=LISTED))
    config = {"plugins": {plugin.id: {"hooks": [HOOK]} for plugin in (guard, *others)}}
    return Harness(guard, *others, config=config).emit(HOOK, {"model": "m", "request": request})


def conversation(text):
    call = {"toolName": "run", "toolCallId": f"toolu_01{fake(22)}", "parameters": {"line": text}}
    result = {"toolCallId": f"call_{fake(24)}", "result": [{"type": "text", "text": text}]}
    thought = {"type": "thinking", "thinking": "hm", "signature": fake(400)}
    return {
        "system": text,
        "tools": [{"name": "run", "description": text}],
        "messages": [
            {"role": "user", "text": text, "parts": [{"type": "document", "data": text}]},
            {"role": "assistant", "toolCalls": [call], "parts": [thought]},
            {"role": "tool", "toolResults": [result]},
        ],
    }


def test_a_credential_is_redacted_anywhere_in_a_request_and_nothing_else_is():
    request = conversation(f"use {GITHUB} now")
    expected = json.loads(json.dumps(request).replace(GITHUB, "[REDACTED github-pat]"))
    assert emit(request).payload["request"] == expected
    clean = emit(conversation("use $GITHUB_TOKEN now"))
    assert (clean.proceed, clean.rewritten) == (True, False)


def test_a_credential_that_a_later_plugin_adds_blocks_the_request():
    late = Plugin("late")
    late.on(HOOK, priority=-2000)(lambda event: setattr(event.request, "system", STRIPE))
    assert emit(conversation("hello"), late).rule == "credential-not-redacted"


def test_an_entry_without_a_list_does_not_subscribe():
    registration = secrets.build(Entry("secrets"))._registration()
    assert HOOK not in {subscription.hook for subscription in registration.subscriptions}


def test_a_growing_conversation_is_scanned_about_once(scanner):
    requests = Requests(scanner)
    scanner.scanned = 0
    messages = []
    for turn in range(60):
        text = f"turn {turn}: " + "some words " * 100 + (STRIPE if turn % 10 == 0 else "")
        messages.append({"role": "user", "text": text})
        redacted = requests.redact({"messages": messages, "system": "Be brief. " * 100})
        assert STRIPE not in json.dumps(redacted)
        assert not requests.kinds(redacted)
    assert 0 < scanner.scanned < 1.5 * len(json.dumps(messages))


TEXTS = st.sampled_from(["hi", "é\ud83d", f"a {GITHUB}", f"{STRIPE} b", GITHUB[:20], ""])


@given(st.lists(st.lists(TEXTS, max_size=5), max_size=5), st.sampled_from([0, 500, 10_000]))
def test_what_is_remembered_never_changes_the_result(scanner, conversations, max_bytes):
    requests = Requests(scanner, max_bytes)
    for texts in conversations:
        request = {"messages": [{"role": "user", "text": text} for text in texts]}
        assert requests.redact(request) == marks.redact(scanner, request)
        assert len(requests._known) <= max_bytes / 200
