"""Binary data passes `secrets` unchanged, and hides no credential."""

import base64
import json
import random
import runpy
import string
import textwrap
import urllib.parse

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import secrets
from hookgate_guards._base.entry import Entry
from rig import ROOT, tool_call

RANDOM = random.Random(11)
events = runpy.run_path(str(ROOT / "benchmarks/binary_data.py"))["events"]


def fake(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


GITHUB, STRIPE = "ghp_" + fake(36), "sk_" + "live_" + fake(24)
AWS = "AKIA" + fake(16, string.ascii_uppercase)


@pytest.fixture(scope="module")
def harness():
    secrets._rules().result()
    return Harness(secrets.build(Entry("secrets")))


def result(harness, value):
    decision = harness.emit("after_tool_call", tool_call() | {"result": value})
    assert decision.proceed, decision.reason
    return decision.payload["result"]


def lines(text, width=76):
    return [text[at : at + width] for at in range(0, len(text), width)]


FORMS = {
    "plain": lambda text: text,
    "data URL": lambda text: f"![a](data:image/png;base64,{text})",
    "URL-safe": lambda text: text.replace("+", "-").replace("/", "_").rstrip("="),
    "wrapped": lambda text: "\n".join(lines(text)),
    "CRLF": lambda text: "\r\n".join(lines(text, 64)),
    "in JSON": lambda text: json.dumps({"content": "\n".join(lines(text, 60)) + "\n"}),
    "escaped slashes": lambda text: text.replace("/", "\\/"),
    "in a form": lambda text: "image=" + urllib.parse.quote(text, safe=""),
    "in YAML": lambda text: "logo: |\n" + textwrap.indent("\n".join(lines(text)), "    "),
    "in source": lambda text: "".join(f'    b"{line}"\n' for line in lines(text, 72)),
    "numbered": lambda text: "".join(f"{n:6}\t{x}\n" for n, x in enumerate(lines(text), 1)),
    "a list": lambda text: {"data": lines(text)},
}


def test_images_and_archives_are_neither_changed_nor_stopped(harness):
    for seed in range(25):
        for event in events(seed, largest=200_000):
            decision = harness.emit(*event)
            assert (decision.proceed, decision.rewritten) == (True, False), (seed, decision.reason)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [600, 30_000])
def test_data_that_looks_like_a_token_by_chance_is_unchanged(harness, form, size):
    text = base64.b64encode(RANDOM.randbytes(size)).decode()
    chance = f"/EAAA{fake(60)}+{fake(3)}/{AWS}/key={fake(40)}/".replace("=", "+")
    value = FORMS[form](text[:380] + chance + text[380 + len(chance) :])
    assert result(harness, value) == value


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("padding", [20, 20_000])
def test_encoded_text_with_a_credential_is_redacted(harness, form, padding):
    text = f"{'# réglages' * padding}\nTOKEN={GITHUB}\n{'# the end' * padding}"
    redacted = json.dumps(result(harness, FORMS[form](base64.b64encode(text.encode()).decode())))
    assert "[REDACTED github-pat]" in redacted
    assert len(redacted.replace("[REDACTED github-pat]", "")) < len(text) / 3


@pytest.mark.parametrize("form", ["plain", "URL-safe", "wrapped"])
@pytest.mark.parametrize("size", [570, 571, 57_000])
@pytest.mark.parametrize("gap", [" ", "\n", ","])
def test_a_token_beside_binary_data_is_redacted_and_the_data_is_kept(harness, form, size, gap):
    data = FORMS[form](base64.b64encode(RANDOM.randbytes(size)).decode())
    for token, kind in ((GITHUB, "github-pat"), (STRIPE, "stripe-access-token")):
        mark = f"[REDACTED {kind}]"
        assert result(harness, gap.join([token, data, token])) == gap.join([mark, data, mark])


@pytest.mark.parametrize(
    "secret",
    [
        "\n".join(f"sk-ant-api03-{fake(93)}AA" for _ in range(200)),
        f"AWS_SESSION_TOKEN={base64.b64encode(RANDOM.randbytes(700)).decode()}",
        f"pypi-AgEIcHlwaS5vcmc{fake(170)}",
        "/srv/" + "some/long/folder/" * 12 + f"{GITHUB}/file",
        "-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\n\n"
        + base64.encodebytes(RANDOM.randbytes(9000)).decode()
        + "-----END PGP " + "PRIVATE KEY BLOCK-----",
    ],
    ids=["a list", "session token", "long token", "long path", "large key"],
)  # fmt: skip
def test_credentials_that_look_like_binary_data_are_redacted(harness, secret):
    redacted = result(harness, secret)
    assert "[REDACTED" in redacted
    assert secret[len(secret) // 2 :][:60] not in redacted or GITHUB in secret
    assert GITHUB not in redacted
