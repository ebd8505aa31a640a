"""Keeps credentials out of what the broker writes down: reasons, and its plugins' output.

A reason may quote a call that `secrets` never saw, because an earlier plugin ended the chain or the
tool is exempt, and the quotation may end in the middle of a token. So the broker masks by shape,
and more widely than a scanner would. The host, which sent the call, gets the reason as it was.
"""

import re

MASK = "[masked]"

_CREDENTIAL_NAME = (
    r"(?:key(?!error)|token(?!iz)|secret|pass|pwd(?!=/[a-z]+/)|auth|cred|login|contribsys)"
    r"[\w.-]{0,24}+"
)
# In each of these, the group is kept, and what follows it is masked.
_AFTER_A_LEAD = (
    re.compile(r"(?s)(PRIVATE KEY(?: BLOCK)?-----).+"),
    # A quotation may be cut before the "@".
    re.compile(
        r"(://[^:/\s]{0,128}+:|jdbc:oracle:\w+:\w+/)(?!\d+\b(?!\S*@))"
        r"(?:\S{1,256}(?=@)|[^/@\s]+)"
    ),
    re.compile(r"(\w:)[^:/\s]{1,256}(?=@tcp\()"),
    re.compile(
        r"""(?i)((?:password|pwd(?!=/[a-z]+/)) ?= ?)(?:\{[^}]*\}?|\\?["'][^"']*["']?|[^;\s"']+)"""
    ),
    re.compile(r"""(curl\b.{0,500}?\s(?:-u|--user)[= ]*)(?:\\?["'][^"']*["']?|[^\s"']+)"""),
    re.compile(r"""(?i)(authorization: *(?:\w+ +)?|(?:api-?key|-token): *)[^\s"']{8,}"""),
    re.compile(
        rf"""(?i)({_CREDENTIAL_NAME}[\\"'\]\s]{{0,4}}+(?:=>|[:=,])[\\"'\s]{{0,5}}+)"""
        r"(?=[\w+/.:~-]{0,40}\d)[\w+/=.:~-]{12,}"
    ),
    re.compile(rf"(?i)({_CREDENTIAL_NAME}.{{0,16}}?|bitly.{{0,72}}?)\b[\da-f]{{32,}}"),
    # A vendor's name alone may stand for its key, as in WANDB=...
    re.compile(
        r"(?i)((?<![a-z_-])(?!commit|hash|digest|checksum|rev|ref|sha|head|\w*id=)[a-z_]{3,20}+=)"
        r"[\da-f][\da-f:-]{23,}"
    ),
    # These tokens are so short, or so full of separators, that they may look like names.
    re.compile(
        r"(gl(?:pat|dt|rt|ft|cbt|soat|ffct|imt)-|xox[a-z]-|xapp-|persona_production_|FLWSECK\w*-)"
        r"[\w.-]{8,}"
    ),
)
_WORD = re.compile(r"[\w+/=.~-]{14,}", re.ASCII)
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
    for pattern in _AFTER_A_LEAD:
        text = pattern.sub(rf"\1{MASK}", text)
    return _WORD.sub(_without_random_parts, text)


def _without_random_parts(match: re.Match[str]) -> str:
    word = match[0]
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


def _weight(part: str) -> int:
    """Generated names are mostly in one case, and tokens in both."""
    return len(part) if part.islower() or part.isupper() else 2 * len(part)
