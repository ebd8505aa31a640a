"""Copies of a text with spaces in place of the characters that may hide a token from the rules.

A view has the length of its text, so that offsets carry over.
"""

import re

_NAME_LENGTH = 40
_ENDS_A_TOKEN = b" \n\"'"  # Every rule accepts these.
_AFTER_A_TOKEN = b"()[]{}<>,&?!#|*$^\\" + bytes([*range(9), *range(14, 32), *range(127, 256)])
_BLANKED = bytes.maketrans(_AFTER_A_TOKEN, b" " * len(_AFTER_A_TOKEN))
_MAY_HIDE = re.compile(rb"[%s%%]|[.:_]$" % re.escape(_AFTER_A_TOKEN))
# Colours and escapes end in a letter, which would be taken for the token's first.
# One pattern for each first character, since `re` skips to a lone literal many times faster.
_ESCAPES = (
    re.compile(rb"\x1b\[[\d;?]{0,30}\w"),
    re.compile(rb"\\(?:u001b\[[\d;?]{0,30}\w|[nrt]|u00\w\w)"),
    re.compile(rb"%[0-7][\dA-Fa-f]"),
)
_FULL_STOPS = (re.compile(rb"\.(?!_*+[\w/-])"), re.compile(rb":(?!_*+[\w/-])"))
# The rest may also be part of a token, so blanking each takes a look of its own.
_MAYBE_AFTER = re.compile(rb"[/=~@%+.](?<=[\w-]{20}.)")  # TOKEN/path
_OPENING = re.compile(rb"_(?<![\w-].)_*+")  # _TOKEN_
_CLOSING = re.compile(rb"[_/=~@%+-](?![\w/=~@%+-])(?<=\S{20}.)")
_BEFORE_SUFFIX = re.compile(rb"[_.-](?<=[\w/+-]{20}.)-?(?=[^\W_]{1,12}(?![\w-]))")  # TOKEN_old


def of(window: bytes) -> set[bytes]:
    """Every view that differs from the window."""
    plain = _plain(window)
    bare = _blank(_OPENING, plain)
    views = {_blank(_OPENING, window), plain, bare}
    views |= {_MAYBE_AFTER.sub(b" ", bare), _blank(_BEFORE_SUFFIX, bare)}
    for _ in range(3):  # Emphasis has up to three marks, and a token may end in one of its own.
        bare, count = _CLOSING.subn(b" ", bare)
        if not count:
            break
        views.add(bare)
    return views - {window}


def with_spaces_at(data: bytes, ends: list[int]) -> set[bytes]:
    """Views in which words end at these offsets: one with the other punctuation, and one without.

    One that is the same as the data is left out.
    """
    padded = data + b" "
    spaced = bytearray(padded)
    for end in ends:
        if spaced[end] not in _ENDS_A_TOKEN:
            spaced[end] = ord(" ")
    text = bytes(spaced)
    return {_blank(_OPENING, text), _blank(_OPENING, _plain(text))} - {padded}


def stands_alone(data: bytes, start: int, end: int) -> bool:
    """Whether nothing that a view would blank is in the word, beside it or beside its name."""
    if not data[start:end].isalnum():
        return False
    lead = data[max(start - _NAME_LENGTH, 0) : start]
    return data[end : end + 1] in _ENDS_A_TOKEN and _MAY_HIDE.search(lead) is None


def _blank(pattern: re.Pattern[bytes], data: bytes) -> bytes:
    """The data with spaces in place of each match."""
    return pattern.sub(lambda match: b" " * len(match[0]), data)


def _plain(text: bytes) -> bytes:
    """With spaces for the escapes and the punctuation that no token holds."""
    for escape in _ESCAPES:
        text = _blank(escape, text)
    text = text.translate(_BLANKED)
    for stop in _FULL_STOPS:
        text = stop.sub(b" ", text)
    return text
