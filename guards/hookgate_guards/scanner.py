"""Finds and redacts credentials in JSON values, offline."""

import bisect
import itertools
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import kingfisher_sdk

# Many of the library's rules want a space or a quote after a token, and so miss one that ends a
# sentence or sits in a URL. A second look, with such characters blanked, finds those.
_AFTER_A_TOKEN = b"()[]{}<>,&?!#|*$^\\" + bytes([*range(9), *range(14, 32), *range(127, 256)])
_BLANKED = bytes.maketrans(_AFTER_A_TOKEN, b" " * len(_AFTER_A_TOKEN))
_FULL_STOP = re.compile(rb"[.:](?!_*+[\w/-])")
# They want no letter before it either, and colours and escapes end in one.
# One pattern for each first character, since `re` skips to a lone literal many times faster.
_ESCAPES = (
    re.compile(rb"\x1b\[[\d;?]{0,30}\w"),
    re.compile(rb"\\(?:u001b\[[\d;?]{0,30}\w|[nrt]|u00\w\w)"),
    re.compile(rb"%[0-7][\dA-Fa-f]"),
)
# The rest may also be part of a token, so blanking each takes a look of its own.
_MAYBE_AFTER = re.compile(rb"[/=~@%+.](?<=[\w-]{20}.)")  # TOKEN/path
_OPENING = re.compile(rb"_(?<![\w-].)_*+")  # _TOKEN_
_CLOSING = re.compile(rb"[_/=~@%+-](?![\w/=~@%+-])(?<=\S{20}.)")
_BEFORE_SUFFIX = re.compile(rb"[_.-](?<=[\w/+-]{20}.)-?(?=[^\W_]{1,12}(?![\w-]))")  # TOKEN_old
# The library wants a key's last line too, which `head` cuts off.
_CUT_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\[nr]){1,20}+[A-Za-z0-9+/=]{40,}+)++"
)
# The library reports these only beside their other half, but each is a secret alone.
_SECRET_HALVES = {"aws-secret-access-key", "exoscale-api-secret", "polymarket-api-secret"}
_PLACEHOLDER = re.compile(
    r"(?i:admin|changeme|example|guest|mysql|pass(word)?|postgres|rabbitmq|redis|root|secret|test)"
    r"|(?i:your([_-][a-z]{2,12}){1,4})|%\(\w+\)s|\S*EXAMPLEKEY"
)
# Far enough that no rule reads one string as the context of the next.
_BETWEEN = b"\n" * 8
_CHUNK, _OVERLAP = 1 << 16, 1 << 14
_MAX_SECONDS = 10  # The broker has given up by then, and the thread should too.


class Found(NamedTuple):
    start: int  # In bytes.
    end: int
    kind: str


def kind_of(rule_id: str) -> str:
    return re.sub(r"^(betterleaks\.|veles\.secrets/)|\.\d+$", "", rule_id)


class Scanner:
    def __init__(self, rules: kingfisher_sdk.Rules, ignore: Iterable[str] = ()) -> None:
        self._scanner = kingfisher_sdk.Scanner(rules)
        self._ignore = frozenset(ignore)

    def kinds(self, value: Any) -> list[str]:
        """The kinds of credential in a value, its keys included."""
        return sorted({found.kind for spans in self._search(value).values() for found in spans})

    def redact(self, value: Any) -> Any:
        """A copy with each credential replaced, or the value itself if it holds none."""
        found = self._search(value)
        clean = {text: _cut_out(text, spans) for text, spans in found.items()}
        return _replace(value, clean) if clean else value

    def _search(self, value: Any) -> dict[str, list[Found]]:
        """Scans all strings in one pass, each after its key, which some rules need to see."""
        strings = list(dict.fromkeys(_strings(value)))
        pieces = [piece for label, text in strings for piece in (_bytes(label), _bytes(text))]
        pieces[::2] = [_BETWEEN + label for label in pieces[::2]]
        ends = list(itertools.accumulate(map(len, pieces)))
        result: dict[str, list[Found]] = {}
        for start, end, kind in self._scan(b"".join(pieces)):
            # A key that is split over a list of lines spans several strings.
            for n in range(bisect.bisect_right(ends, start) | 1, len(pieces), 2):
                if (offset := ends[n - 1]) >= end:
                    break
                span = Found(max(start - offset, 0), end - offset, kind)
                result.setdefault(strings[n // 2][1], []).append(span)
        return result

    def _scan(self, data: bytes) -> Iterator[Found]:
        # In pieces, so that time stays linear and other calls get their turn.
        deadline = time.monotonic() + _MAX_SECONDS
        for at in range(0, len(data), _CHUNK):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the scan took over {_MAX_SECONDS} s")
            chunk = data[at : at + _CHUNK + _OVERLAP].replace(b"\0", b" ")  # Or it reads as UTF-16.
            for view in _views(chunk):
                for finding in self._scanner.scan(view):
                    kind, where = kind_of(finding.rule_id), finding.location
                    if (
                        (finding.visible or kind in _SECRET_HALVES)
                        and kind not in self._ignore
                        and not _PLACEHOLDER.fullmatch(finding.secret)
                    ):
                        yield Found(at + where["start_offset"], at + where["end_offset"], kind)
            if "private-key" not in self._ignore:
                for match in _CUT_KEY.finditer(chunk):
                    yield Found(at + match.start(), at + match.end(), "private-key")


def _views(chunk: bytes) -> set[bytes]:
    """Each has the same length, so that offsets carry over."""
    plain = chunk
    for escape in _ESCAPES:
        plain = _blank(escape, plain)
    plain = _FULL_STOP.sub(b" ", plain.translate(_BLANKED))
    bare = _blank(_OPENING, plain)
    views = {chunk, _blank(_OPENING, chunk), plain, bare}
    views |= {_MAYBE_AFTER.sub(b" ", bare), _blank(_BEFORE_SUFFIX, bare)}
    for _ in range(3):  # Emphasis has up to three marks, and a token may end in one of its own.
        bare, count = _CLOSING.subn(b" ", bare)
        if not count:
            break
        views.add(bare)
    return views


def _blank(pattern: re.Pattern[bytes], data: bytes) -> bytes:
    return pattern.sub(lambda match: b" " * len(match[0]), data)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _strings(value: Any, label: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield label, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, label)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield "", key
            yield from _strings(item, f"{key[-64:]}=")


def _cut_out(text: str, spans: list[Found]) -> str:
    data, parts, done = _bytes(text), [], 0
    for start, end, kind in sorted(spans):
        if start >= done:
            parts += [data[done:start], f"[REDACTED {kind}]".encode()]
        done = max(done, end)
    return b"".join([*parts, data[done:]]).decode(errors="replace")


def _replace(value: Any, clean: dict[str, str]) -> Any:
    if isinstance(value, str):
        return clean.get(value, value)
    if isinstance(value, dict):
        result: dict[str, Any] = {}
        for n, (key, item) in enumerate(value.items(), 1):
            name: str = clean.get(key) or key  # Two keys may get the same mark.
            result[f"{name} {n}" if name in result else name] = _replace(item, clean)
        return result
    return [_replace(item, clean) for item in value] if isinstance(value, list) else value
