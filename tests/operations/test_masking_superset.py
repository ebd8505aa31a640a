"""Whatever the `secrets` guard can find, the broker's masking hides."""

import random

import kingfisher_sdk
import pytest

from from_pattern import generate, parse
from hookgate.v1 import event_pb2
from hookgate_broker.masking import MASK, masked
from hookgate_broker.summary import MAX_CHARACTERS, summarize
from hookgate_guards.secrets.scanner import Scanner

PLACES = ["{}", "run {} now", "export X='{}'", "https://corp.io/a/{}/b", "--flag={}"]
# For these the scanner reports a whole URL or document, of which only a part is secret.
WHOLE = ("azure-servicebus-", "gcp-application-", "gcp-service-", "mongodb-", "generic-credential-")


@pytest.fixture(scope="module")
def findings():
    """Texts made from each of the scanner's rules, with each credential that it finds there."""
    rules = kingfisher_sdk.Rules()
    scanner = Scanner(rules)
    found = []
    for rule in rules.metadata():
        pattern, _ = parse(rules.detail(rule["id"])["pattern"])
        chance = random.Random(rule["id"])
        for place in PLACES * 2:
            text = place.replace("{}", generate(pattern, chance))
            found += [(text, text[f.start : f.end], f.kind) for f in scanner.find(text.encode())]
    assert len({kind for _, _, kind in found}) > 350
    return found


def is_left(secret, text):
    """Whether most of it can be read. A token's prefix, which is no secret, may stay."""
    pieces = [secret[start : start + 6] for start in range(max(1, len(secret) - 5))]
    return sum(piece in text for piece in pieces) > 0.6 * len(pieces)


def test_each_generated_credential_is_masked(findings):
    left = [
        (kind, text)
        for text, secret, kind in findings
        if (MASK not in masked(text) if kind.startswith(WHOLE) else is_left(secret, masked(text)))
    ]
    assert left == []


def test_a_summary_shows_none_wherever_it_is_cut(findings):
    chance = random.Random(0)
    for text, secret, kind in findings:
        # A long mask makes room, so that text from near the cut comes into view.
        padding = f"{chance.randbytes(90).hex().upper()}zQ " + "a " * chance.randrange(55)
        summary = summarize(event_pb2.Event(tool=event_pb2.Tool(command=padding + text)))
        assert len(summary) <= MAX_CHARACTERS
        assert kind.startswith(WHOLE) or not is_left(secret, summary), (kind, summary)


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"command": "git  push --force"}, "git  push --force"),
        ({"command": "cd /srv\n\trm -rf build\n"}, "cd /srv ↵ rm -rf build ↵"),
        ({"command": "echo \x1b[2J \u202egnp.exe"}, "echo \\x1b[2J \\u202egnp.exe"),
        ({"command": "ls " + "word " * 10**6}, ("ls " + "word " * 40)[:199] + "…"),
        ({"paths": ["a.py", "docs/说明.md"]}, "a.py docs/说明.md"),
        ({"urls": ["https://app:h8!kQ2@corp.io/x"]}, "https://app:[masked]@corp.io/x"),
        ({"kind": "mcp"}, ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_summary_is_one_short_line(tool, expected):
    assert summarize(event_pb2.Event(tool=event_pb2.Tool(**tool))) == expected
