"""Makes other people's text safe to show."""

import re

# Control characters, the marks that reorder or break lines, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def json_text(text: str) -> str:
    """The same for JSON, which stays JSON with the same value, on one line."""
    text = re.sub("[\t\n\r]", " ", text)  # These stand between tokens, where no escape may.
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
