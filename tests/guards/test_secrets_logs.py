"""Logs and lock files are full of random words. They cost few scans, and hide no credential."""

import base64
import random
import string
import uuid
from unittest import mock

import kingfisher_sdk
import pytest

from hookgate_guards import secrets
from hookgate_guards.secrets import marks
from hookgate_guards.secrets.scanner import Scanner

RANDOM = random.Random(11)
STRIPE = "sk_" + "live_" + "".join(RANDOM.choices(string.ascii_letters + string.digits, k=24))


def new_id():
    return str(uuid.UUID(bytes=RANDOM.randbytes(16)))


def checksum(size):
    return base64.b64encode(RANDOM.randbytes(size)).decode()


LOG = "".join(
    f"[web] GET /api/orders/{number + 10**6} (request={new_id()}), {RANDOM.randbytes(16).hex()}.\n"
    for number in range(200)
)
LOCK_FILE = "".join(
    f'{{"integrity": "sha512-{checksum(64)}"}},\nshop.example/cart v1.0.0 h1:{checksum(32)}\n'
    for _ in range(200)
)


@pytest.fixture
def scanner():
    return Scanner(secrets._rules().result())


@pytest.mark.parametrize("text", [LOG, LOCK_FILE], ids=["log", "lock file"])
def test_random_words_are_not_scanned_one_by_one(scanner, text):
    real = kingfisher_sdk.Scanner.scan
    with mock.patch.object(kingfisher_sdk.Scanner, "scan", autospec=True, side_effect=real) as scan:
        assert marks.redact(scanner, text) == text
    assert scan.call_count <= 4  # One of them looks for signs.


@pytest.mark.parametrize("text", [LOG, LOCK_FILE], ids=["log", "lock file"])
@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("(heroku={}), then", new_id()),
        ("\x1b[1mDATADOG_API_KEY={}\x1b[0m", RANDOM.randbytes(16).hex()),
        ("<b>WANDB={}</b>", RANDOM.randbytes(20).hex()),
        ("GET /keys/{}.", "AIza" + STRIPE[8:] + STRIPE[8:19]),
        ("sha512-{}_old", STRIPE),
    ],
    ids=lambda value: value[:3],
)
def test_a_credential_among_them_is_redacted(scanner, text, template, secret):
    before, after = template.split("{}")
    redacted = marks.redact(scanner, f"{text}{before}{secret}{after}\n{text}")
    assert marks.MARK.sub("", redacted) == f"{text}{before}{after}\n{text}"


@pytest.mark.parametrize("text", [LOG, "Nothing else here looks random.\n"], ids=["log", "prose"])
@pytest.mark.parametrize("after", ["-", "**", ")."])
@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("\x1b[31mdiscord:=", ["wwvbdko01jceunk-8gxvf", "nsx13rxyz4"]),
        ("[gocardless:", ["live_", "asacqg79up", "q", "vbont3wm-nwk6", "a4o", "767vdmds"]),
    ],
    ids=["discord", "gocardless"],
)
def test_a_token_that_equals_signs_cut_into_short_words_is_redacted(
    scanner, text, name, pieces, after
):
    redacted = marks.redact(scanner, f"{text}at {name}{'='.join(pieces)}{after} \n{text}")
    assert marks.MARK.sub("", redacted) == f"{text}at {name}{after} \n{text}"
