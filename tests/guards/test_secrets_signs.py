"""The `secrets` guard tries a pattern only where it sees a sign, so none may be missing."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_guards.secrets import passwords, scanner, surroundings

PATTERNS = [
    ("private-key", scanner._CUT_KEY, r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\n[a-z]{40}"),
    ("login-in-url", passwords._IN_URL, r"://[^:/?,\s'\"`]{0,128}:[^/@\s'\"`]{1,256}@db"),
    ("login-in-url", passwords._IN_URL, r"://user:(password|EXAMPLE|redacted|xxxx|123456789)@db"),
    ("login-in-url", passwords._GO_MYSQL, r" app:[a-z@]{0,3}[a-z]@tcp\(db"),
    ("login-in-url", passwords._ORACLE, r"jdbc:oracle:thin:app/[^@\s]{1,9}@"),
    ("login-in-field", passwords._FIELDS[0], r"(?i)password ?= ?a"),
    ("login-in-field", passwords._FIELDS[1], r"(?i)pwd ?= ?a"),
    ("login-in-field", passwords._SESSION, r"(?i)session_?token'? ?[=:]a{200}"),
    ("short-pieces", surroundings._BEFORE_SHORT_PIECES[0], r"(?i)curl\W? -u "),
    ("short-pieces", surroundings._BEFORE_SHORT_PIECES[1], r"(?i)bundle_gems__contribsys"),
    ("short-pieces", surroundings._BEFORE_SHORT_PIECES[2], r"(?i)airtable=a\.v1\."),
    ("short-pieces", surroundings._BEFORE_SHORT_PIECES[3], r"(?i)sonar[_.-]?(login|token)"),
]
# The library may take the first two for an encoding, and the others for a reason to look away.
AROUND = st.sampled_from([b"\xff\xfe", b"\xef\xbb\xbf", b" kingfisher:ignore ", b" example ", b""])


@pytest.mark.parametrize(("sign", "pattern", "form"), PATTERNS, ids=lambda value: str(value)[-12:])
@settings(max_examples=30)
@given(data=st.data())
def test_a_text_that_a_pattern_matches_has_its_sign(sign, pattern, form, data):
    text = data.draw(st.from_regex(form.encode(), fullmatch=True)).replace(b"\0", b"0")
    text = data.draw(AROUND) + text + data.draw(AROUND)
    is_matched = pattern.search(text) or pattern.search(text.lower())
    assert not is_matched or sign in scanner._signs_in(text, math.inf)
