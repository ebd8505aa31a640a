"""Further looks at a text, for tokens that the characters beside them hide from the rules.

Many of the library's rules want a space or a quote on each side of a token, and so miss one that
ends a sentence, sits in a URL or is joined to a name. Only the text around a word that looks random
gets these looks, so ordinary text is scanned once.

A log has a random id on every line, and looking at each would take long. So the ids of a text
are first tried all together, and only those near a match then get looks of their own.
"""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hookgate_guards.secrets.encoded import blank

_SHORTEST_TOKEN = 14
_LONGEST_TOKEN = 4096
_RUN = re.compile(b"x" * _SHORTEST_TOKEN + b"x*+")  # In an outline.
# The bytes around a word in which a rule may find a name or a host.
_BEFORE = 120
_AFTER = 40
_NAME_LENGTH = 40
# A few kinds of token may hold "=", which can cut them into words that look like names.
_CUT_WORDS = re.compile(rb"=(?:[\w-]*+=)++[\w-]*+")
_SHORTEST_CUT = 32 - _SHORTEST_TOKEN  # Such a token has 32 bytes, and its first word is short.
_LONGEST_WINDOW = 1 << 14

_NAME = rb"(?>[A-Z]{2,14}+(?![a-z])|[A-Z]{2,5}(?=[A-Z][a-z]{3})|[a-z]{0,16}+)"
_NAME += rb"(?:[A-Z][a-z]{2,14}+)*+(?:[A-Z]{1,4}+|\d{1,4}+[a-z]{0,8}+)?+"
_NAMES = re.compile(rb"(?:%s[_/+.-])*+%s" % (_NAME, _NAME))
_LEADING_NAME = re.compile(rb"%s[_/+-]" % _NAME)
_DOTTED = re.compile(rb"(?:\.[\w-]{1,2000}){1,4}")
# These lead to credentials that may have no long random word. They search text in lower case.
_BEFORE_SHORT_PIECES = (
    re.compile(rb"curl\b.{0,500}? (?:-u|--user)\b.*"),
    re.compile(rb"bundle_\w{4,10}__contribsys.{0,200}"),
    re.compile(rb"airtable.{0,40}\.v1\..{0,400}"),
    re.compile(rb"sonar[_.-]?(?:login|token).{0,200}"),
)
# A word that no name is joined to and that does not go on: a hash, a UUID, or a path to an id.
_ID = re.compile(
    rb"(?:[a-z\d-]{0,19}+/)*+(?:[\da-f-]{14,}+(?<!-)|[A-Za-z\d]++)"
    rb"(?![\w+/%\\=@-]|[.:~!|][\w=+/-])"
)
_MANY_IDS = 20
_BYTES_PER_ID = 1000  # With fewer ids than one in this many bytes, each is looked at.
_NEAR = 1000  # Bytes.
_MAX_NAMES = 6  # The most that are taken off each end of a word.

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


Span = tuple[int, int]
Scan = Callable[[bytes], Iterable[Span]]  # Gives the places at which the rules match a text.


class Excerpt(NamedTuple):
    """A piece of a text, perhaps with some bytes blanked, and the offset at which it starts."""

    start: int
    data: bytes


@functools.lru_cache(maxsize=1 << 14)
def _is_short_name(word: bytes) -> bool:
    return _NAMES.fullmatch(word) is not None


def is_name(word: bytes) -> bool:
    """Whether it is made of plain words and small numbers, as identifiers and paths are."""
    return _is_short_name(word) if len(word) < 200 else _NAMES.fullmatch(word) is not None


def excerpts(data: bytes, shape: bytes, scan: Scan) -> Iterator[Excerpt]:
    """What to scan besides the data itself. `shape` is the data's outline."""
    windows: list[list[int]] = []
    for start, position in _random_words(data, shape, scan):
        if not data[start:position].isalnum():
            yield from _without_names(data, start, position)
        elif _stands_alone(data, start, position):
            continue
        first, last = _window(shape, start, position)
        if windows and first <= windows[-1][1] and last - windows[-1][0] < _LONGEST_WINDOW:
            windows[-1][1] = last
        else:
            windows.append([first, last])
    lower = data.lower()
    for pattern in _BEFORE_SHORT_PIECES:
        windows += (list(match.span()) for match in pattern.finditer(lower))
    for cut in _CUT_WORDS.finditer(data):
        start, end = cut.span()
        if end - start > _SHORTEST_CUT and cut[0].strip(b"=-"):
            windows.append(list(_window(shape, start, end)))
    for first, last in windows:
        for view in _views(data[first:last]):
            yield Excerpt(first, view)


def _window(shape: bytes, start: int, end: int) -> Span:
    """The text around a word. It never cuts a word, since the piece could look like a token."""
    first = shape.rfind(b" ", 0, max(start - _BEFORE, 0)) + 1
    last = shape.find(b" ", end + _AFTER)
    return first, len(shape) if last < 0 else last


def _random_words(data: bytes, shape: bytes, scan: Scan) -> list[Span]:
    """The words that may be tokens, in order."""
    words = []
    ids = []
    for run in _RUN.finditer(shape):
        start, end = run.span()
        if end - start > _LONGEST_TOKEN:
            continue
        if _ID.match(data, start):
            ids.append((start, end))
        elif not is_name(data[start:end]):
            words.append((start, end))
    if len(ids) >= max(_MANY_IDS, len(data) / _BYTES_PER_ID):
        ids = _near_a_match(data, ids, scan)
    words += [(start, end) for start, end in ids if not is_name(data[start:end])]
    return sorted(words)


def _near_a_match(data: bytes, ids: list[Span], scan: Scan) -> list[Span]:
    """Scans the text with a space after each id, both with its punctuation and without."""
    spaced = bytearray(data + b" ")
    ends = [end for _, end in ids]
    for end in ends:
        if spaced[end] not in _ENDS_A_TOKEN:
            spaced[end] = ord(" ")
    text = bytes(spaced)
    near: set[Span] = set()
    views = {blank(_OPENING, text), blank(_OPENING, _plain(text))}
    for view in views - {data + b" "}:
        for start, end in scan(view):
            near.update(ids[bisect.bisect(ends, start - _NEAR) : bisect.bisect(ends, end + _NEAR)])
    return list(near)


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    """Whether nothing that a view would blank is beside the word, or beside its name."""
    lead = data[max(start - _NAME_LENGTH, 0) : start]
    return data[end : end + 1] in _ENDS_A_TOKEN and _MAY_HIDE.search(lead) is None


def _without_names(data: bytes, start: int, end: int) -> Iterator[Excerpt]:
    """What is left of `old_key_TOKEN_backup` with any number of its names taken off."""
    starts = [start]
    ends = [end]
    while len(starts) <= _MAX_NAMES:
        name = _LEADING_NAME.match(data, starts[-1], end)
        if name is None:
            break
        starts.append(name.end())
    while len(ends) <= _MAX_NAMES:
        cut = max(data.rfind(sign, starts[-1], ends[-1]) for sign in (b"_", b"-"))
        if cut < 0 or not is_name(data[cut + 1 : ends[-1]]):
            break
        ends.append(cut)
    for first in starts:
        # A slash already parts two words for the rules.
        if first > start and data[first - 1] not in b"_-" and len(ends) == 1:
            continue
        for last in ends:
            if (first, last) != (start, end) and last - first >= _SHORTEST_TOKEN:
                yield Excerpt(first, data[first:last])
    dotted = _DOTTED.match(data, end)  # Some tokens have dots in them.
    if dotted:
        for first in starts[1:]:
            yield Excerpt(first, data[first : dotted.end()])


def _plain(text: bytes) -> bytes:
    """With spaces for the escapes and the punctuation that no token holds."""
    for escape in _ESCAPES:
        text = blank(escape, text)
    text = text.translate(_BLANKED)
    for stop in _FULL_STOPS:
        text = stop.sub(b" ", text)
    return text


def _views(window: bytes) -> set[bytes]:
    """Each has the window's length, so that offsets carry over."""
    plain = _plain(window)
    bare = blank(_OPENING, plain)
    views = {blank(_OPENING, window), plain, bare}
    views |= {_MAYBE_AFTER.sub(b" ", bare), blank(_BEFORE_SUFFIX, bare)}
    for _ in range(3):  # Emphasis has up to three marks, and a token may end in one of its own.
        bare, count = _CLOSING.subn(b" ", bare)
        if not count:
            break
        views.add(bare)
    return views - {window}
