"""Further looks at a text, for tokens that the characters beside them hide from the rules.

Many of the library's rules want a space or a quote on each side of a token, and so miss one that
ends a sentence, sits in a URL or is joined to a name. Only the text around a word that looks random
gets these looks, so ordinary text is scanned once.

A log has a random id on every line, and looking at each would take long. So the ids of a text
are first tried all together, and only those near a match then get looks of their own.
"""

import bisect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hookgate_guards.secrets import views
from hookgate_guards.secrets.encoded import SHORTEST_TOKEN, Span

# Far enough that no rule reads one piece of text as the context of the next.
BETWEEN = b"\n" * 8

_LONGEST_TOKEN = 4096
# The bytes around a word in which a rule may find a name or a host.
_BEFORE = 120
_AFTER = 40
# A few kinds of token may hold "=", which can cut them into words that look like names.
_CUT_WORDS = re.compile(rb"=(?:[A-Za-z0-9_-]*+=)++[A-Za-z0-9_-]*+")
_SHORTEST_CUT = 32 - SHORTEST_TOKEN  # Such a token has 32 bytes, and its first word is short.
_LONGEST_WINDOW = 1 << 14

_NAME = rb"(?>[A-Z]{2,14}+(?![a-z])|[A-Z]{2,5}(?=[A-Z][a-z]{3})|[a-z]{0,16}+)"
_NAME += rb"(?:[A-Z][a-z]{2,14}+)*+(?:[A-Z]{1,4}+|\d{1,4}+[a-z]{0,8}+)?+"
# Plain words and small numbers, as identifiers and paths are made of. The first form is for speed.
_NAMES = re.compile(
    rb"(?:[a-z]{0,16}+[_/-])*+[a-z]{0,16}+[0-9]{0,4}+|%s(?:[_/+.-]%s)*+" % (_NAME, _NAME)
)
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
    rb"(?:[a-z0-9-]{0,19}+/)*+(?:[0-9a-f-]{14,}+(?<!-)|[A-Za-z0-9]++)"
    rb"(?![\w+/%\\=@-]|[.:~!|][\w=+/-])"
)
_MANY_IDS = 20
_BYTES_PER_ID = 1000  # With fewer ids than one in this many bytes, each is looked at.
_NEAR = 1000  # Bytes.
_MAX_NAMES = 6  # The most that are taken off each end of a word.
_MAX_STOPS = 6  # The most places in a word that are tried as the end of a token.
_BATCH = 100  # Pieces of words that are tried in one scan.
_ASSIGNED = re.compile(rb"""[=:]>?["' ]{0,4}+[\w.+-]*+\Z""")
# Base64 has slashes too, so what follows one must look like a path. Two last characters do not:
# they are what a key's fingerprint has beyond the 40 of an AWS key.
_PATH = rb"/(?=(?:[a-z0-9_-]*+|(?:[A-Z][a-z]{2,14}+)++)(?![\w+=%-]))(?![^v]\w(?![\w/.-]))"
_MAY_END = re.compile(rb"""[^\w\s"'/+%\\-]|\\(?!/)|%(?!2[BbFf])|""" + _PATH)

Scan = Callable[[bytes], Iterable[Span]]  # Gives the places at which the rules match a text.


class Excerpt(NamedTuple):
    """A piece of a text, perhaps with some bytes blanked, and the offset at which it starts."""

    start: int
    data: bytes


def around_words(data: bytes, shape: bytes, words: list[Span], scan: Scan) -> Iterator[Excerpt]:
    """What to scan besides the data itself. `shape` is its outline, and `words` its long words."""
    random_words = _random_words(data, words, scan)
    yield from _promising(_pieces(data, shape, random_words), scan)
    for window in _windows(data, shape, random_words):
        yield from _views_of(data, *window)


def around_short_pieces(data: bytes) -> Iterator[Excerpt]:
    """What to scan for the few credentials that may have no long word."""
    lower = data.lower()
    for pattern in _BEFORE_SHORT_PIECES:
        for match in pattern.finditer(lower):
            yield from _views_of(data, *match.span())


def _views_of(data: bytes, first: int, last: int) -> Iterator[Excerpt]:
    for view in views.of(data[first:last]):
        yield Excerpt(first, view)


def _windows(data: bytes, shape: bytes, random_words: list[Span]) -> list[Span]:
    """The stretches of text in which a character may hide a token. Neighbours share one."""
    windows: list[Span] = []
    for start, end in random_words:
        if views.stands_alone(data, start, end):
            continue
        first, last = _window(shape, start, end)
        if windows and first <= windows[-1][1] and last - windows[-1][0] < _LONGEST_WINDOW:
            first, _ = windows.pop()
        windows.append((first, last))
    for cut in _CUT_WORDS.finditer(data):
        start, end = cut.span()
        if end - start > _SHORTEST_CUT and cut[0].strip(b"=-"):
            windows.append(_window(shape, start, end))
    return windows


def _window(shape: bytes, start: int, end: int) -> Span:
    """The text around a word. It never cuts a word, since the piece could look like a token."""
    first = shape.rfind(b" ", 0, max(start - _BEFORE, 0)) + 1
    last = shape.find(b" ", end + _AFTER)
    return first, len(shape) if last < 0 else last


def _random_words(data: bytes, words: list[Span], scan: Scan) -> list[Span]:
    """The words that may be tokens, in order."""
    names = set()  # A text uses the same ones again and again.
    ids = []
    others = []
    for span in words:
        start, end = span
        word = data[start:end]
        if end - start > _LONGEST_TOKEN or word in names:
            continue
        # A word of letters alone has an id's form too, but is mostly the name of a class.
        if _ID.match(data, start) and not (word.isalpha() and _NAMES.fullmatch(word)):
            ids.append(span)
        elif _NAMES.fullmatch(word):
            names.add(word)
        else:
            others.append(span)
    if len(ids) >= max(_MANY_IDS, len(data) / _BYTES_PER_ID):
        ids = _near_a_match(data, ids, scan)
    others += [span for span in ids if not _NAMES.fullmatch(data, *span)]
    return sorted(others)


def _near_a_match(data: bytes, ids: list[Span], scan: Scan) -> list[Span]:
    """The ids near which a rule matches, once every id has a space after it."""
    ends = [end for _, end in ids]
    near: set[Span] = set()
    for view in views.with_spaces_at(data, ends):
        for start, end in scan(view):
            near.update(ids[bisect.bisect(ends, start - _NEAR) : bisect.bisect(ends, end + _NEAR)])
    return list(near)


def _promising(pieces: Iterator[Excerpt], scan: Scan) -> Iterator[Excerpt]:
    """Leaves out each batch of pieces in which nothing matches, since a scan is slow to start."""
    while batch := list(itertools.islice(pieces, _BATCH)):
        if any(scan(BETWEEN.join(piece.data for piece in batch))):
            yield from batch


def _pieces(data: bytes, shape: bytes, random_words: list[Span]) -> Iterator[Excerpt]:
    """The parts of these words that may be tokens."""
    for start, end in random_words:
        if not data[start:end].isalnum():
            yield from _without_names(data, start, end)
        yield from _assigned_values(data, shape, start, end)


def _assigned_values(data: bytes, shape: bytes, start: int, end: int) -> Iterator[Excerpt]:
    """`NAME=TOKEN/path` or `(NAME: TOKEN)`, up to each character at which the token may end.

    A view would also blank the ":", the "=" after a long name, and a "/" in the token.
    """
    stops = list(_MAY_END.finditer(data, start + SHORTEST_TOKEN, end + 1))
    if stops and _ASSIGNED.search(data, max(start - _BEFORE, 0), start):
        first, _ = _window(shape, start, end)
        for stop in stops[:_MAX_STOPS]:
            yield Excerpt(first, data[first : stop.start()])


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
        cut = max(data.rfind(b"_", starts[-1], ends[-1]), data.rfind(b"-", starts[-1], ends[-1]))
        if cut < 0 or not _NAMES.fullmatch(data, cut + 1, ends[-1]):
            break
        ends.append(cut)
    for first in starts:
        # A slash already parts two words for the rules.
        if first > start and data[first - 1] not in b"_-" and len(ends) == 1:
            continue
        for last in ends:
            if (first, last) != (start, end) and last - first >= SHORTEST_TOKEN:
                yield Excerpt(first, data[first:last])
    dotted = _DOTTED.match(data, end)  # Some tokens have dots in them.
    for first in starts[1:]:
        if dotted:
            yield Excerpt(first, data[first : dotted.end()])
        path = data.find(b"/", first + SHORTEST_TOKEN, end)  # old_key_TOKEN/path
        if path >= 0 and data[first - 1] in b"_-":
            yield Excerpt(first, data[first:path])
