"""Keeps credentials out of what the broker writes down: reasons, and its plugins' output.

A reason may quote a call that `secrets` never saw, because an earlier plugin ended the chain or the
tool is exempt, and the quotation may end in the middle of a token. So the broker masks by shape,
and more widely than the scanner. The host, which sent the call, gets the reason as it was.
"""

import functools
import re
from typing import NamedTuple

from hookgate_broker.masking.vendors import PREFIXED, VENDOR

MASK = "[masked]"

_CREDENTIAL_NAME = (
    r"(?:key(?!error)|token(?!iz)|secret|pass|pwd(?!=/[a-z]+/)|auth|cred|login|contribsys)"
    r"[\w.-]{0,24}+"
)
_CREDENTIAL_WORDS = ("key", "token", "secret", "pass", "pwd", "auth", "cred", "login", "contribsys")
_ASSIGNS = r"""[\\"'\]\s]{0,4}+(?:=>|:{1,3}=|\?=|\|\||[:=,>])[\\"'`\s=]{0,6}+"""


class _Lead(NamedTuple):
    """A place in which a credential stands. The pattern's group is kept, and the rest is masked.

    Searching is slow, so it is only done in a text that has one of the lower-case `signs`.
    """

    signs: tuple[str, ...]
    pattern: str


_LEADS = (
    _Lead(("private key",), r"(?s)(PRIVATE KEY(?: BLOCK)?-----).+"),
    # A quotation may be cut before the "@".
    _Lead(
        ("://", "jdbc:"),
        r"(://[^:/\s]{0,128}+:|jdbc:oracle:\w+:\w+/)(?!\d+\b(?!\S*@))"
        r"(?:\S{1,256}(?=@)|[^/@\s]+)",
    ),
    _Lead(("@tcp(",), r"(\w:)[^:/\s]{1,256}(?=@tcp\()"),
    _Lead(
        ("pass", "pwd"),
        r"""(?i)((?:password|pwd(?!=/[a-z]+/)) ?= ?)"""
        r"""(?:\{(?:[^}]|\}\})*\}?|\\?["'][^"']*["']?|[^;\s"']+)""",
    ),
    _Lead(("pass",), rf"""(?i)(password[\w .-]{{0,20}}+{_ASSIGNS})(?<=")[\w=-]{{8,20}}(?=")"""),
    _Lead(
        ("curl",),
        r"""(?s)(curl\b.{0,500}?\s(?:-u|--user)[=\s]*)(?:\\?"[^"]*"?|\\?'[^']*'?|[^\s"'])+""",
    ),
    _Lead(
        ("key", "token", "auth"),
        r"(?i)(authorization:\s*(?:[\w-]+[ \t]+)?"
        r"""|(?:api-?(?:key|token)|["'-](?:token|key)):[ \t]*)"""
        r"""[^\s"']{8,}""",
    ),
    _Lead(("_token", "_secret"), r"""("(?:refresh_token|client_secret)"\s*:\s*")[^"]+"""),
    # A Kubernetes secret.
    _Lead(("kind:",), r"""(?is)\A(?=.*?\bkind:\s*["']?secret\b)(.*?data:).+"""),
    _Lead(
        _CREDENTIAL_WORDS,
        rf"(?i)({_CREDENTIAL_NAME}{_ASSIGNS})(?=[\w+/.:~-]{{0,40}}\d)[\w+/=.:~-]{{12,}}",
    ),
    _Lead(_CREDENTIAL_WORDS, rf"(?is)({_CREDENTIAL_NAME}.{{0,16}}?)\b[\da-f]{{32,}}"),
    # The name of a vendor that is not listed may stand for its key.
    _Lead(
        ("=",),
        r"(?i)((?<![a-z_-])(?!commit|hash|digest|checksum|rev|ref|sha|head|\w*id=)[a-z_]{3,20}+=)"
        r"[\da-f][\da-f:-]{23,}",
    ),
    # These tokens are so short, or so full of separators, that they may look like names.
    _Lead(
        ("gl", "xox", "xapp-", "persona_", "flwseck", "a3-", "zxlk", "webhookb2/", "mid-", "endr+"),
        r"(gl(?:pat|dt|rt|ft|cbt|soat|ffct|imt)-|xox[a-z]-|(?i:xapp-)|persona_production_"
        r"|FLWSECK\w*-|\bA3-(?=[A-Z\d]{6}-)|\bZXlK|webhookb2/|Mid-(?:server|client)-|endr\+)"
        r"[\w.@/+\\-]{7,}",
    ),
    _Lead(("|", "%"), r"(\b\d{15,16}[|%])[\w-]{27,}"),
)
_PATTERNS = {lead: re.compile(lead.pattern) for lead in _LEADS}
_SIGNS = tuple({sign for lead in _LEADS for sign in lead.signs})

# After a vendor's name, these are its key: a value that is assigned, and a long hexadecimal number.
_MAY_BE_A_KEY = re.compile(
    r"""[=:,>|](?=[\\"'`\s=]{0,6}+(?P<assigned>[\w+/=.:~-]{14,256}+))"""
    r"|(?<![\da-f])(?P<number>[\da-f]{32,}+)",
    re.ASCII,
)
_VENDOR_REACH = 72  # How far before an assigned value its vendor's name may begin.
_FAR_VENDOR_REACH = 96
_FAR_VENDOR = re.compile("amplitude|bitly|cloudinary")
_WORD = re.compile(r"[\w+/=.~-]{14,}", re.ASCII)
_LONG_RUN = re.compile(r"[\w+/=.:~-]{14}", re.ASCII)
_MAX_REMEMBERED = 200  # Characters.
_PART = re.compile(r"[A-Za-z\d]+")
# Words in any usual case, perhaps with a small number; or a number or a time.
_PLAIN = re.compile(
    r"(?:[a-z]{1,14}(?![a-z])|[A-Z]{1,14}(?=[A-Z][a-z]{3}|\d|$))?"
    r"(?:[A-Z][a-z]{2,14}(?![a-z]))*+(?:[A-Z]{1,4}|\d{1,4}[a-z]{0,8})?|\d{1,14}|\d+T\d+Z?"
    # A long word that can be spoken, or a name such as OAuth2CallbackHandler.
    r"|(?:[b-df-hj-np-tv-z]{0,2}+[aeiou]{1,2}+){6,}+[b-df-hj-np-tv-z]{0,2}"
    r"|[A-Za-z]{1,5}\d{1,2}(?:[A-Z][a-z]{4,14}+){2,}"
)
# A hash or an id with nothing joined to it. People search logs for these.
_ID = re.compile(r"(?:^|(?<=[/=]))[\da-f]{8,}(?:-[\da-f]+)*(?:\.[a-z]{1,5})?(?=/|\.?$)")
# An id that is joined to a name, such as an instance's or a migration's, and too short for a token.
_SHORT_ID = re.compile(r"[\da-f]{8,17}")
_RANDOM_CHARACTERS = 12  # A word with fewer, such as a temporary folder's name, is left alone.


def masked(text: str) -> str:
    """The text without whatever has the shape or the place of a credential."""
    lower = text.lower()
    has_long_word = _LONG_RUN.search(text) is not None
    if has_long_word:  # First, since a later mask could hide the vendor's name.
        text = _without_vendors_keys(text)
    present = {sign for sign in _SIGNS if sign in lower}
    if present:
        for lead, pattern in _PATTERNS.items():
            if not present.isdisjoint(lead.signs):
                text = pattern.sub(rf"\1{MASK}", text)
    return _WORD.sub(_masked_word, text) if has_long_word else text


def _without_vendors_keys(text: str) -> str:
    """Values may overlap, as in --env=VENDOR=KEY, so all are found before any is masked."""
    kept = []
    done = 0
    for candidate in _MAY_BE_A_KEY.finditer(text):
        start, end = candidate.span(candidate.lastgroup or 0)
        if end <= done:
            continue
        vendors = VENDOR if candidate.lastgroup == "assigned" else _FAR_VENDOR
        reach = _VENDOR_REACH if candidate.lastgroup == "assigned" else _FAR_VENDOR_REACH
        if vendors.search(text[max(start - reach, 0) : start].lower()):
            kept += [text[done:start], MASK]
            done = end
    return "".join([*kept, text[done:]])


def _masked_word(match: re.Match[str]) -> str:
    word = match[0]
    return _remembered(word) if len(word) <= _MAX_REMEMBERED else _without_random_parts(word)


def _without_random_parts(word: str) -> str:
    word = PREFIXED.sub(rf"\1{MASK}", word)
    without_ids = _ID.sub(lambda found: " " * len(found[0]), word)
    parts = [part for part in _PART.finditer(without_ids) if not _PLAIN.fullmatch(part[0])]
    weights = [_weight(part[0]) for part in parts]
    if parts and _SHORT_ID.fullmatch(parts[0][0]):
        weights[0] = _RANDOM_CHARACTERS // 2
    if sum(weights) < _RANDOM_CHARACTERS:
        return word
    # A token's own prefix and last part may look plain, so the mask runs to the nearest slashes.
    start = max(word.rfind(sign, 0, parts[0].start()) for sign in "/=") + 1
    end = word.find("/", parts[-1].end())
    return word[:start] + MASK + (word[end:] if end >= 0 else "")


# The same paths and names come again and again.
_remembered = functools.lru_cache(maxsize=4096)(_without_random_parts)


def _weight(part: str) -> int:
    """Generated names are mostly in one case, and tokens in both."""
    return len(part) if part.islower() or part.isupper() else 2 * len(part)
