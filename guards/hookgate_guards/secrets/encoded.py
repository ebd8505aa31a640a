"""Finds Base64 in a text, and tells encoded text from binary data such as an image."""

import binascii
import functools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

Span = tuple[int, int]

SHORTEST_TOKEN = 14

_ALPHABET = (string.ascii_letters + string.digits + "+/_-").encode()
# With each letter of Base64 turned into "x", a run starts with a literal, which `re` finds quickly.
_TO_OUTLINE = bytes(ord("x") if byte in _ALPHABET else ord(" ") for byte in range(256))
_RUN = re.compile(b"x" * SHORTEST_TOKEN + b"x*+")
# How JSON and forms write a letter of Base64.
_ESCAPED = {b"\\/": b"/", b"%2B": b"+", b"%2b": b"+", b"%2F": b"/", b"%2f": b"/"}
_STAND_INS = (
    (ord("\\"), re.compile(rb"\\n"), b"  "),
    (ord("\\"), re.compile(rb"\\/"), b"//"),
    (ord("%"), re.compile(rb"%2[BbFf]"), b"///"),
)
# The checksums of lock files and web pages.
_CHECKSUM = re.compile(
    rb"(?:(?<![\w+/-])sha(?:512-[A-Za-z0-9+/]{86}==|384-[A-Za-z0-9+/]{64}"
    rb"|256-[A-Za-z0-9+/]{43}=|1-[A-Za-z0-9+/]{27}=)|(?<= h1:)[A-Za-z0-9+/]{43}=)"
    rb"(?![\w+/=-]|\\/|%2[BbFf])"
)
_CHECKSUM_LENGTHS = {93, 71, 50, 32, 43}  # Without the padding.
_STANDARD_SIGN = re.compile(rb"[+/]")
_URL_SAFE_SIGN = re.compile(rb"[_-]")
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_BARE = _ALPHABET + b"\r\n"  # Base64 of only these has no escapes, quotes or line numbers.
_NOT_LETTERS = bytes(set(range(256)) - set(_ALPHABET))
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32), 127])

# The widths at which Base64 is taken to be wrapped.
_NARROWEST = 40
_WIDEST = 1024
_SHORTEST_BLOB = 160
_SAMPLE = 4096
# What parts two lines: a space, or a line break with any quotes, indentation and line number.
_GAP = (
    rb"""(?:["',;\\ +]{0,4}?(?:\r?\n|(?:\\r)?\\n)[\s"',]{0,40}+"""
    rb"""(?:\d{1,7}(?:[\t:|]|\xe2\x86\x92) *+)?(?:b?["'])?| )"""
)
_GAPS = re.compile(_GAP)
_LETTER = rb"(?:[\w+/-]|\\/)"
_NEXT_LINE = re.compile(_GAP + _LETTER)
_LAST_LINE = re.compile(rb"%s(%s++)={0,2}(?![^\s\\\"',;)<\]])" % (_GAP, _LETTER))


class Blob(NamedTuple):
    """A stretch of Base64, on one line or many. `text` is what it encodes, or None if binary."""

    start: int
    end: int
    first_line_end: int
    last_line_start: int
    text: bytes | None

    def explains(self, start: int, end: int) -> bool:
        """Whether a match is only a piece of this data, which looks like a token by chance."""
        if self.text is not None or start < self.start or end > self.end:
            return False
        # A token on the line before or after wrapped data looks like one more line of it.
        is_first_line = (start, end) == (self.start, self.first_line_end)
        is_last_line = (start, end) == (self.last_line_start, self.end)
        # Some credentials are long Base64 themselves.
        is_most = 2 * (end - start) > self.end - self.start
        return not (is_first_line or is_last_line or is_most)


def outline(data: bytes) -> bytes:
    """The data with "x" for each byte that could be part of a token, and spaces for the rest."""
    for first_byte, escape, stand_in in _STAND_INS:
        if first_byte in data:  # This takes a twentieth of the time of a search.
            data = escape.sub(stand_in, data)
    return data.translate(_TO_OUTLINE)


def long_words(data: bytes, shape: bytes) -> list[Span]:
    """The words that are long enough for a token, in order. `shape` is the data's outline.

    A checksum that says what it is counts as no word, so that a lock file is scanned only once.
    """
    return [
        (start, end)
        for start, end in map(re.Match.span, _RUN.finditer(shape))
        if end - start not in _CHECKSUM_LENGTHS or not _CHECKSUM.match(data, start)
    ]


def blobs(data: bytes, words: list[Span]) -> Iterator[Blob]:
    """Encoded text and binary data, in order. `words` are the data's long words."""
    position = 0
    for word_start, word_end in words:
        if word_end - word_start < _NARROWEST or word_end - position < _NARROWEST:
            continue
        if _is_hash_or_path(data, word_start, word_end):
            continue
        start, first_line_end = _in_one_alphabet(data, max(word_start, position), word_end)
        last_line_start, end = _last_line(data, start, first_line_end)
        position = max(end, word_end)
        sample = data[start : min(end, start + _SAMPLE)]
        if _is_text(_decode(sample)):
            padding = data[end : end + 2]
            end += len(padding) - len(padding.lstrip(b"="))
            yield Blob(start, end, first_line_end, last_line_start, _decode(data[start:end]))
        elif end - start >= _SHORTEST_BLOB and not _is_path(sample):
            is_one_line = last_line_start == start
            if is_one_line or not _is_list(sample):
                yield Blob(start, end, first_line_end, last_line_start, None)


def _is_hash_or_path(data: bytes, start: int, end: int) -> bool:
    """Base64 without capitals encodes no credential, and one short line of it is no binary data."""
    is_short = end - start < _SHORTEST_BLOB
    return is_short and data[start:end].islower() and not _NEXT_LINE.match(data, end)


def _in_one_alphabet(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Base64 has "+" and "/", or "-" and "_". Leaves out what is joined to it in the other pair."""
    if not (_URL_SAFE_SIGN.search(data, start, end) and _STANDARD_SIGN.search(data, start, end)):
        return start, end
    run = data[start:end]
    if run.count(b"+") + run.count(b"/") <= run.count(b"-") + run.count(b"_"):
        pieces = run.replace(b"+", b"/").split(b"/")
    else:
        pieces = run.replace(b"-", b"_").split(b"_")
    longest = max(pieces, key=len)
    start += run.find(longest)
    return start, start + len(longest)


def _last_line(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Follows wrapped data from its first line. Returns the start and end of its last."""
    width = end - start - data.count(b"\\", start, end)
    if not _NARROWEST <= width <= _WIDEST or not _NEXT_LINE.match(data, end):
        return start, end
    lines = _full_lines(width).match(data, end)
    if lines:
        start, end = lines.span(1)
    short = _LAST_LINE.match(data, end)
    # After one line, only a usual width suggests that the next word belongs to it.
    if short and len(short[1]) - short[1].count(b"\\") < width and (lines or width in (60, 64, 76)):
        return short.span(1)
    return start, end


@functools.cache
def _full_lines(width: int) -> re.Pattern[bytes]:
    line = rb"[\w+/-]{%d}|%s{%d}" % (width, _LETTER, width)  # The first form is for speed.
    return re.compile(rb"(?:%s(?=(%s)(?![\w+/-]))\1)+" % (_GAP, line))


def _decode(encoded: bytes) -> bytes:
    letters = encoded
    if encoded.translate(None, _BARE):
        letters = _GAPS.sub(b"", letters)
        for escape, letter in _ESCAPED.items():
            letters = letters.replace(escape, letter)
    letters = letters.translate(_TO_STANDARD, _NOT_LETTERS)
    if len(letters) % 4 == 1:  # It was cut short.
        letters = letters[:-1]
    return binascii.a2b_base64(letters + b"==")


def _is_text(decoded: bytes) -> bool:
    readable = decoded.translate(None, _CONTROLS).decode(errors="ignore").encode()
    return len(readable) > 0.93 * len(decoded)


def _is_path(sample: bytes) -> bool:
    """Names are mostly small letters, which are two in five of Base64's."""
    others = sample.translate(None, string.ascii_lowercase.encode())
    return len(sample) < _WIDEST and len(others) < 0.45 * len(sample)


def _is_list(sample: bytes) -> bool:
    """Tokens of one kind, one to a line, all start alike and all differ."""
    lines = _GAPS.split(sample)[:-1]
    return len({line[:3] for line in lines}) == 1 and len(set(lines)) == len(lines) > 1
